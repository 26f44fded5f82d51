"""Keeps a member alive while a block runs, and says when it no longer can."""

import asyncio
import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Generic, Literal, Self, TypedDict, TypeVar

from ._arguments import Data, options, positive_seconds, waiting_time
from ._connection import Repeated
from ._driver import Command
from ._errors import HoldLostError, HoldRefusedError, UnavailableError
from ._inbox import Ask
from ._modes import Awaiting, Blocking, finish, operation
from ._renewer import RENEWALS_PER_TTL, ROUNDING, Renewal
from ._results import FOREVER
from ._retry import Retry, see_through, stay_after
from ._runtime import log, now
from ._session import Context, Session

Event = TypeVar("Event", threading.Event, asyncio.Event)

STALE_GRANTS = 3
"""How many grants may run out before their replies arrive, until entering gives up."""


class HoldOptions(TypedDict, total=False):
    nx: bool
    maxcard: int | None
    value: Data | None
    holder: Data | None
    linger: timedelta | None
    rejoin: bool
    timeout: timedelta | None


def new_holder() -> str:
    asked_at = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return f"{socket.gethostname()}:{os.getpid()}:{asked_at}:{secrets.token_hex(8)}"


class BaseHold(Generic[Event]):
    holder: Data
    """The holder's name. Unless one was given, it says who asked and when."""

    _helper = "hold"
    _session: Session
    _new_event: Callable[[Any], Event]
    _wait, _at_least, _at_most = 0.0, 0.0, math.inf
    _taken_until, _end = 0.0, math.inf
    """When `at_least` and `at_most` run out."""
    _repeated: Repeated | None = None
    _is_dismissed = False
    """Whether its Expset was closed. The block is told of a loss, but there is none to log."""

    def __init__(
        self,
        context: Context,
        key: Data,
        member: Data,
        ttl: timedelta,
        *,
        nx: bool = False,
        maxcard: int | None = None,
        value: Data | None = None,
        holder: Data | None = None,
        linger: timedelta | None = None,
        rejoin: bool = False,
        timeout: timedelta | None = None,
    ) -> None:
        if FOREVER in (ttl, linger):
            raise ValueError("a hold needs a ttl and a linger that end")
        if nx and rejoin:
            raise ValueError("a lease cannot rejoin: another worker may have had it meanwhile")
        self.holder, self.member = new_holder() if holder is None else holder, member
        self._context, self._key = context, key
        self._ttl, self._linger = positive_seconds("ttl", ttl), waiting_time(linger, "linger")
        self._nx, self._maxcard, self._value, self._rejoin = nx, maxcard, value, rejoin
        self._timeout = context.timeout(timeout)
        self._is_entered = self._is_closed = self._was_granted = self._stays = False
        self._step: Retry | None = None
        """What entering is waiting for."""
        self._renewal: Renewal | None = None
        self._lost: Event | None = None

    @property
    def held(self) -> bool:
        """Whether the block may go on. It reads the clock, so it is right in a busy loop too."""
        return bool(self._renewal) and not (self._is_closed or self._is_lost())

    @property
    def lost(self) -> Event:
        """Set once the server says that the hold is gone, or no renewal was confirmed for a whole
        ttl. With `rejoin`, it is cleared when the hold has been taken again."""
        # An event is larger than all the rest of a hold, and few holds are asked for theirs.
        with _making_events:
            if not self._lost:
                self._lost = type(self)._new_event(self)
            return self._lost

    @operation
    async def set_value(self, value: Data) -> None:
        """Changes the member's value. Raises HoldLostError if the hold is lost, unless it rejoins,
        which it will then do with this value."""
        renewal = self._renewal
        if not renewal or self._is_closed:
            raise RuntimeError("a value can be set only inside the hold's block")
        value = self._context.driver.encode(value)
        previous, self._value = self._value, value

        def setting() -> Command:
            # A resend must undo neither a later value nor the linger of a block that has ended.
            stays = max(self._linger, self._taken_until - now()) if self._stays else 0
            adding = self._adding(max(stays, ROUNDING), b"XX") if stays > 0 else self._renewing()
            return adding + self._context.driver.command(*options(value=self._value))

        try:
            if (self.held or self._rejoin) and not await self._retry(setting).result():
                with self._session.lock:
                    renewal.lose()
        except Exception as error:
            if self.held or not isinstance(error, UnavailableError):
                self._value = previous if self._value is value else self._value
                raise
        if self._is_lost() and not self._rejoin:
            raise self._loss()

    def _is_lost(self) -> bool:
        if not self._renewal:
            return False
        with self._session.lock:
            return self._renewal.is_lost()

    def _signal(self, lost: bool) -> None:
        if self._lost:
            (self._lost.set if lost else self._lost.clear)()
        if lost and not self._is_dismissed:
            log.warning("%s", loss := self._loss())
            self._observe("lost", error=loss.__cause__)

    def _observe(self, kind: str, **details: Any) -> None:
        self._context.observe(kind, self._helper, self._key, self.member, **details)

    def _name(self) -> str:
        return f"{self.member!r} in {self._key!r}"

    def _loss(self) -> HoldLostError:
        error = HoldLostError(f"the hold on {self._name()} was lost")
        error.__cause__ = self._renewal.error if self._renewal else None
        return error

    def _adding(self, ttl: float, *conditions: bytes) -> Command:
        key, member, holder = self._names
        return b"EXPSET.ADD", key, member, b"%.6f" % ttl, b"HOLDER", holder, *conditions

    def _renewing(self) -> Command:
        if self._taken_until:
            ttl = max(min(self._ttl, self._end - now()), self._taken_until - now(), ROUNDING)
            return self._adding(ttl, b"XX")
        self._repeated = self._repeated or Repeated(self._adding(self._ttl, b"XX"))
        return self._repeated

    def _joining(self) -> Command:
        extras: Command = self._context.driver.command(
            *options(maxcard=self._maxcard, value=self._value)
        )
        if not self._nx:
            return self._adding(self._ttl, *extras)
        key, member, holder = self._names
        ttl = b"%.6f" % max(self._ttl, self._at_least)
        return b"EXPSET.ACQUIRE", key, member, ttl, holder, *extras

    def _is_grant(self, reply: Any) -> bool:
        return bool(reply) or not (self._nx or self._maxcard is not None)

    def _retry(self, build: Callable[[], Command]) -> Retry:
        return Retry(self._session, self._names[0], build, now() + self._timeout)

    async def _take_step(self, step: Retry) -> Any:
        self._step = step
        if self._is_closed:
            raise self._closed()
        return await step.result()

    def _closed(self) -> RuntimeError:
        return RuntimeError(f"the Expset was closed while it asked for {self._name()}")

    async def _confirm(self, ask: Ask) -> float | None:
        """When the grant counts from, or None if it was refused."""
        return ask.granted_at if self._is_grant(ask.reply) else None

    def _rename(self) -> None:
        """Prepares to ask again, after a grant that came too late."""

    async def _take(self, wait_until: float) -> float:
        """Takes the member with time to spare, and returns when its ttl counts from."""
        for _ in range(STALE_GRANTS):
            topic, timeout = (b"acquire", *self._names), self._timeout
            ask = Ask(self._session, topic, self._joining(), timeout, wait_until)
            await self._take_step(ask)
            self._was_granted |= self._is_grant(ask.reply)
            if (start := await self._confirm(ask)) is None:
                raise HoldRefusedError(f"{self._name()} is taken, or the set is full")
            if self._at_least or self._at_most < math.inf:
                self._taken_until, self._end = now() + self._at_least, start + self._at_most
            if now() - start > self._ttl / RENEWALS_PER_TTL:
                renewal = self._retry(self._renewing)
                start = renewal.sent_at if await self._take_step(renewal) else -math.inf
            if now() < min(start + self._ttl, self._end) - ROUNDING:
                return start
            self._rename()
        raise HoldLostError(f"the hold on {self._name()} ran out before the server's replies came")

    async def _enter(self) -> None:
        if self._is_entered:
            raise RuntimeError("a hold can be entered only once: make a new one")
        self._is_entered, asked_at = True, now()
        self._names = self._context.driver.command(self._key, self.member, self.holder)
        session = self._session = await self._context.session()
        with session.lock:
            session.handles[self] = self._context
            session.renewer.ttls[self._ttl] += 1
        try:
            start = await self._take(asked_at + self._wait)
            with session.lock:
                if self._is_closed:
                    raise self._closed()
                renewal = Renewal(session, self._names[0], self, self._ttl, self._end, self._rejoin)
                self._step, self._renewal = None, renewal
                renewal.confirm(start)
            self._observe("granted", waited=timedelta(seconds=now() - asked_at))
        except BaseException as error:
            with session.lock:
                releases = self._end_hold()
            waited = timedelta(seconds=now() - asked_at)
            if isinstance(error, HoldRefusedError):
                self._observe("refused", waited=waited)
            elif isinstance(error, UnavailableError):
                self._observe("unavailable", waited=waited, error=error)
            await see_through(releases, stay_after(error))
            raise

    def _leaving(self) -> Command:
        if self._stays and (ttl := max(self._linger, self._taken_until - now())) > 0:
            return self._adding(max(ttl, ROUNDING), b"XX")
        self._stays = False
        return b"EXPSET.RELEASE", *self._names

    def _end_hold(self) -> list[Retry]:
        if self._is_closed:
            return []
        self._is_closed, session, step = True, self._session, self._step
        del session.handles[self]
        session.renewer.ttls[self._ttl] -= 1
        if not session.renewer.ttls[self._ttl]:
            del session.renewer.ttls[self._ttl]
        if self._renewal:
            self._stays = not self._renewal.is_lost()
            self._renewal.stop(self._renewal.error)
        elif step:
            was_granted = step.is_done and not step.error and self._is_grant(step.reply)
            self._was_granted |= was_granted or step.is_uncertain
            step.stop(self._closed())
        if not self._was_granted:
            return []
        until = now() + max(self._ttl, self._at_least)
        release = Retry(session, self._names[0], self._leaving, until)
        if step:
            step.before(release)
        else:
            release.start()
        return [release]

    def _close(self) -> list[Retry]:
        releases, self._is_dismissed = self._end_hold(), True
        if self._renewal:
            self._renewal.lose()
        return releases

    async def _leave(self, block_failed: bool) -> None:
        if not self._renewal or not self._session.is_this_process:
            return
        with self._session.lock:
            releases = self._end_hold()
        await see_through(releases, min(self._timeout, self._ttl * 0.75))
        error = None
        with self._session.lock:
            for release in releases:
                # After a resend, "not held" may be the work of the first try.
                if release.reply == (0 if self._stays else -1) and not release.is_uncertain:
                    self._renewal.lose()
                error = release.error if release.is_done else None
        if block_failed:
            return
        if self._is_lost():
            raise self._loss()
        # If the server is out of reach, the ttl does the releasing.
        if error and not isinstance(error, UnavailableError):
            raise error


_making_events = threading.Lock()


class _LostEvent(threading.Event):
    """Asking is enough to find out, even if the renewer has had no turn since the deadline."""

    def __init__(self, hold: BaseHold[Any]) -> None:
        super().__init__()
        self._hold = hold

    def is_set(self) -> bool:
        return super().is_set() or self._hold._is_lost()

    def wait(self, timeout: float | None = None) -> bool:
        return self.is_set() or super().wait(timeout) or self.is_set()


class _AsyncLostEvent(asyncio.Event):
    def __init__(self, hold: BaseHold[Any]) -> None:
        super().__init__()
        self._hold = hold

    def is_set(self) -> bool:
        return super().is_set() or self._hold._is_lost()

    async def wait(self) -> Literal[True]:
        return True if self.is_set() else await super().wait()


class Hold(BaseHold[threading.Event], Blocking):
    """`with` takes the hold, has it renewed, and releases it."""

    _new_event = _LostEvent

    def __enter__(self) -> Self:
        finish(self._enter())
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        finish(self._leave(block_failed=error_type is not None))


class AsyncHold(BaseHold[asyncio.Event], Awaiting):
    """The same as `Hold`, for `async with`."""

    _new_event = _AsyncLostEvent

    async def __aenter__(self) -> Self:
        await self._enter()
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        await self._leave(block_failed=error_type is not None)
