"""Keeps a member alive while a block runs, and says when it no longer can."""

import asyncio
import os
import threading
import uuid
from datetime import timedelta
from typing import Any, Generic, Literal, Self, TypedDict

from ._arguments import Argument, Data, seconds, write_options
from ._driver import Command, Event
from ._errors import HoldLostError, HoldRefusedError, is_transient, is_unknown_command
from ._modes import Awaiting, Blocking, finish, operation
from ._results import FOREVER
from ._session import Session, Sessions
from ._session.errand import CLEANUP_SECONDS, RETRY_SECONDS, Errand
from ._session.heartbeat import RENEWALS_PER_TTL, Pulse, deadline_of
from ._session.job import now

STALE_GRANTS = 3
"""How many grants may run out before their replies arrive, until entering gives up."""


class HoldOptions(TypedDict, total=False):
    nx: bool
    maxcard: int | None
    value: Data | None
    holder: Data | None
    linger: timedelta | None
    rejoin: bool


class BaseHold(Generic[Event]):
    holder: Data
    """The holder's name: a random one, unless one was given."""

    _session: Session

    def __init__(
        self,
        sessions: Sessions,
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
    ) -> None:
        if FOREVER in (ttl, linger):
            raise ValueError("a hold needs a ttl and a linger that end")
        if nx and rejoin:
            raise ValueError("a lease cannot rejoin: another worker may have had it meanwhile")
        self._linger = None if linger is None or linger == timedelta() else seconds(linger)
        if linger and linger < timedelta():
            raise ValueError(f"linger cannot be negative: {linger!r}")
        self.holder = uuid.uuid4().hex if holder is None else holder
        self.member = member
        self._sessions, self._driver = sessions, sessions.driver
        self._key, self._ttl_argument, self._ttl = key, seconds(ttl), ttl.total_seconds()
        self._nx, self._maxcard, self._value, self._rejoin = nx, maxcard, value, rejoin
        self._entered = self._has_left = self._may_be_taken = False
        self._errand: Errand | None = None
        self._pulse: Pulse | None = None
        self._lost: Event | None = None

    @property
    def held(self) -> bool:
        """Whether the block may go on. It reads the clock, so it is right in a busy loop too."""
        if not self._pulse:
            return False
        with self._session.lock:
            return self._pulse.is_held

    @property
    def lost(self) -> Event:
        """Set once the server says that the hold is gone, or no renewal was confirmed for a whole
        ttl. With `rejoin`, it is cleared when the hold has been taken again."""
        # An event is larger than all the rest of a hold, and few holds are asked for theirs.
        with _making_events:
            if not self._lost:
                self._lost = self._new_event()
            return self._lost

    @operation
    async def set_value(self, value: Data) -> None:
        """Changes the member's value. Raises HoldLostError if the hold is lost, unless it rejoins,
        which it will then do with this value."""
        if not self._pulse or self._has_left:
            raise RuntimeError("a value can be set only inside the hold's block")
        value = self._driver.encode(value)
        previous, self._value = self._value, value
        try:
            is_set = await self._send_value(self._pulse)
        except Exception:
            if self._value is value:
                self._value = previous
            raise
        if not (is_set or self._rejoin):
            raise self._loss() from self._pulse.error

    async def _send_value(self, pulse: Pulse) -> bool:
        while self.held or self._rejoin:
            # Each try has the latest value, so a resend cannot undo a later change.
            with self._session.lock:
                errand = self._new_errand(self._add("XX", "VALUE", self._value or b""), 0).start()
            while not await self._driver.wait(errand.done, self._ttl / 10):
                if not self.held:
                    return False
            if errand.error is None:
                if not errand.reply and not self._has_left:
                    with self._session.lock:
                        pulse.lose()
                return bool(errand.reply)
            if not (is_transient(errand.error) or is_unknown_command(errand.error)):
                raise errand.error
            if not self.held:
                break
            await self._driver.sleep(min(self._ttl / 10, 0.1))
        return False

    def _new_event(self) -> Event:
        raise NotImplementedError

    def _is_lost(self) -> bool:
        if not self._pulse:
            return False
        with self._session.lock:
            return self._pulse.is_lost

    def _signal(self, lost: bool) -> None:
        if self._lost and lost:
            self._lost.set()
        elif self._lost:
            self._lost.clear()

    def _add(self, *options: Argument, ttl: str | None = None) -> Command:
        ttl = ttl or self._ttl_argument
        return self._driver.command(
            "EXPSET.ADD", self._key, self.member, ttl, "HOLDER", self.holder, *options
        )

    def _joining(self) -> Command:
        return self._add(*write_options(nx=self._nx, maxcard=self._maxcard, value=self._value))

    def _rejoining(self) -> Command | None:
        return self._joining() if self._rejoin else None

    def _is_grant(self, reply: Any) -> bool:
        return bool(reply) or not (self._nx or self._maxcard is not None)

    def _new_errand(self, command: Command, retry_for: float) -> Errand:
        return Errand(self._session.heartbeat.lanes, command[1], command, retry_for)

    async def _ask(self, command: Command, retry_for: float = RETRY_SECONDS) -> Errand:
        """Sends a command that can take the member, and keeps it on record for `_abandon`."""
        errand = self._errand = self._new_errand(command, retry_for)
        await errand.run()
        self._note_outcome()
        return errand

    def _note_outcome(self) -> None:
        errand, self._errand = self._errand, None
        if errand and (errand.was_resent or (not errand.error and self._is_grant(errand.reply))):
            self._may_be_taken = True

    async def _take(self) -> float:
        """Takes the member, or raises HoldRefusedError. Returns when the write was sent."""
        errand = await self._ask(self._joining())
        if self._is_grant(errand.reply):
            return errand.sent_at
        # NX refuses the holder's own earlier try, too.
        if self._nx and errand.was_resent and (renewal := await self._ask(self._add("XX"))).reply:
            return renewal.sent_at
        raise self._refusal()

    async def _take_afresh(self) -> float:
        """Takes the member with time to spare, however long its grant was on the way."""
        for _ in range(STALE_GRANTS):
            sent_at = await self._take()
            if now() - sent_at > self._ttl / RENEWALS_PER_TTL:
                renewal = await self._ask(self._add("XX"))
                if not renewal.reply:
                    continue
                sent_at = renewal.sent_at
            if now() < deadline_of(sent_at, self._ttl):
                return sent_at
            # If it is still taken, NX would refuse the next try.
            if self._nx:
                await self._ask(self._releasing())
        raise HoldLostError(f"{self._name()} ran out before the server's replies came")

    async def _enter(self) -> None:
        if self._entered:
            raise RuntimeError("a hold can be entered only once: make a new one")
        self._entered = True
        session = self._session = await self._sessions.current()
        with session.lock:
            session.heartbeat.admit(self._ttl)
        try:
            sent_at = await self._take_afresh()
            with session.lock:
                self._pulse = Pulse(session.heartbeat, self, self._add("XX"), self._ttl, sent_at)
        except GeneratorExit:
            raise
        except BaseException:
            await self._driver.wait(self._abandon(), min(self._leaving_time(), CLEANUP_SECONDS))
            raise

    def _abandon(self) -> Any:
        """Gives back what entering may have taken. Returns an event for when that is done."""
        done = self._driver.event()

        def finished() -> None:
            self._session.heartbeat.discharge(self._ttl)
            done.set()

        def release() -> None:
            self._note_outcome()
            if self._may_be_taken:
                self._new_errand(self._releasing(), self._ttl).start().then(finished)
            else:
                finished()

        with self._session.lock:
            if self._pulse:
                self._pulse.stop()
            if errand := self._errand:
                errand.withdraw()
                errand.then(release)
            else:
                release()
        return done

    def _releasing(self) -> Command:
        return self._driver.command("EXPSET.RELEASE", self._key, self.member, self.holder)

    def _leaving_time(self) -> float:
        return max(min(self._ttl * 0.8, RETRY_SECONDS), 0)

    async def _leave(self, block_failed: bool) -> None:
        pulse, heartbeat = self._pulse, self._session.heartbeat
        # A forked process leaves its parent's block when it ends.
        if not pulse or self._has_left or self._session.runtime.process != os.getpid():
            return
        with self._session.lock:
            self._has_left = True
            pulse.stop()
            lingers = self._linger is not None and not pulse.is_lost
            command = self._add("XX", ttl=self._linger) if lingers else self._releasing()
            errand = self._new_errand(command, self._ttl).start()
            errand.then(lambda: heartbeat.discharge(self._ttl))
        try:
            await self._driver.wait(errand.done, self._leaving_time())
        except asyncio.CancelledError:
            # The errand goes on by itself, unless the event loop is about to end.
            await self._driver.wait(errand.done, min(self._leaving_time(), CLEANUP_SECONDS))
            raise
        with self._session.lock:
            # After a resend, "not held" may be the work of the first try.
            if errand.reply == (0 if lingers else -1) and not errand.was_resent:
                pulse.lose()
            error = errand.error
        if block_failed:
            return
        if pulse.is_lost:
            raise self._loss() from pulse.error
        # If the server is out of reach, the ttl does the releasing.
        if error and not (is_transient(error) or is_unknown_command(error)):
            raise error

    def _name(self) -> str:
        return f"the hold on {self.member!r} in {self._key!r}"

    def _loss(self) -> HoldLostError:
        return HoldLostError(f"{self._name()} was lost")

    def _refusal(self) -> HoldRefusedError:
        return HoldRefusedError(f"{self.member!r} in {self._key!r} is taken, or the set is full")


_making_events = threading.Lock()


class _LostEvent(threading.Event):
    """Asking is enough to find out, even if the heartbeat has had no turn since the deadline."""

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
    """`with` takes the hold, has the client's heartbeat renew it, and releases it."""

    def _new_event(self) -> threading.Event:
        return _LostEvent(self)

    def __enter__(self) -> Self:
        finish(self._enter())
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        finish(self._leave(block_failed=error_type is not None))


class AsyncHold(BaseHold[asyncio.Event], Awaiting):
    """The same as `Hold`, for `async with`."""

    def _new_event(self) -> asyncio.Event:
        return _AsyncLostEvent(self)

    async def __aenter__(self) -> Self:
        await self._enter()
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        await self._leave(block_failed=error_type is not None)
