"""Sends a command until it is answered, by the table in docs/packages.md."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from redis import exceptions

from ._driver import Address, Command
from ._errors import UnavailableError, explained, is_demotion
from ._runtime import now

if TYPE_CHECKING:
    from ._session import Session

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.5
BACKGROUND_SECONDS = 60.0
"""How long a settlement, a refund or the check for an outage's end is tried."""
CANCELLED_STAY = 1.0
"""How long a cancelled caller stays to see its release sent, in case the program is ending."""

PASSING = ("TRYAGAIN", "BUSY ", "NOREPLICAS", "MISCONF", "NOINBOX", "CLUSTERDOWN")


def is_retried(error: BaseException) -> bool:
    """Whether an outage, a failover or a slot migration explains the error."""
    if isinstance(error, exceptions.RedisClusterException):
        return not isinstance(error.__cause__, exceptions.AuthenticationError)
    if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError | OSError):
        return not isinstance(error, exceptions.AuthenticationError)
    return (
        isinstance(
            error,
            exceptions.AskError
            | exceptions.ClusterDownError
            | exceptions.TryAgainError
            | exceptions.OutOfMemoryError,
        )
        or is_demotion(error)
        or str(error).startswith(PASSING)
    )


def _may_have_failed_over(error: Exception) -> bool:
    is_answer = isinstance(error, exceptions.ResponseError)
    return not is_answer or is_demotion(error) or isinstance(error, exceptions.ClusterDownError)


class Retry:
    """At most one try is under way. Everything but `result` is called under the session's lock."""

    __slots__ = (
        "_asked",
        "_build",
        "_failures",
        "_in_flight",
        "_lost_a_reply",
        "_name",
        "_node",
        "_session",
        "_then",
        "error",
        "is_done",
        "key",
        "reply",
        "sent_at",
        "until",
    )

    def __init__(
        self, session: "Session", key: bytes, build: Callable[[], Command], until: float
    ) -> None:
        self.key, self.until = key, until
        self.reply: Any = None
        self.error: Exception | None = None
        """The last failure."""
        self.sent_at = 0.0
        self.is_done = False
        self._session, self._build, self._name = session, build, b""
        self._node: Address = None
        self._asked: Address = None
        self._failures = 0
        self._in_flight = self._lost_a_reply = False
        self._then: Callable[[], object] | None = None

    @property
    def is_uncertain(self) -> bool:
        """Whether a try may have run, although no reply says so."""
        return self._in_flight or self._lost_a_reply

    def start(self) -> Self:
        self._try()
        return self

    def then(self, action: Callable[[], object]) -> None:
        """Calls it once this is done."""
        earlier = self._then
        self._then = (lambda: (earlier(), action())) if earlier else action

    def before(self, release: "Retry") -> None:
        """Sends what undoes it. The connection keeps the order, so no reply need come first."""
        release.start()

    def stop(self, error: Exception | None = None) -> None:
        """Ends it. A try that is not yet written never will be."""
        if not self.is_done:
            self.is_done, self.error = True, error
            # A reply that comes after this is ignored, so it must not end the doubt.
            self._lost_a_reply |= self._in_flight
            if self._then:
                self._then()

    async def wait(self, limit: float) -> bool:
        """Waits until it is done or that time has come, and says whether it is done."""
        runtime = self._session.runtime
        with runtime.lock:
            if self.is_done:
                return True
            event = runtime.event()
            self.then(event.set)
        while (left := limit - now()) > 0 and not await runtime.wait(event, min(left, 3600)):
            pass
        return self.is_done

    async def result(self) -> Any:
        """Sends it and gives its reply. However the caller leaves, no further try is made."""
        try:
            with self._session.lock:
                self.start()
            await self.wait(self._last_deadline())
        finally:
            with self._session.lock:
                self.give_up()
        if self.error:
            # Many callers can get one error, whose traceback would grow with each.
            raise self.error.with_traceback(None)
        return self.reply

    def give_up(self) -> None:
        if not self.is_done:
            self.stop(self.unavailable())

    def unavailable(self, key: bytes | None = None) -> UnavailableError:
        cause = self.error or exceptions.TimeoutError("Timeout: the server has not answered")
        name = self._session.driver.decode(key or self.key)
        error = UnavailableError(f"the server of {name!r} could not be reached in time: {cause}")
        error.__cause__ = cause
        return error

    def _last_deadline(self) -> float:
        return self.until

    def _try(self) -> None:
        if not self.is_done:
            self._node = self._asked or self._session.router.node(self.key)
            self._send()

    def _send(self) -> None:
        self._session.router.connection(self._node).send(self)

    def _commands(self) -> list[Command]:
        return [self._build()]

    def commands(self) -> Sequence[Command]:
        if self.is_done:
            return ()
        self.sent_at, self._in_flight = now(), True
        commands = self._commands()
        self._name = commands[0][0]
        return [(b"ASKING",), *commands] if self._asked else commands

    def answered(self, replies: list[Any]) -> None:
        was_written, self._in_flight = self._in_flight, False
        for reply in replies:
            if isinstance(reply, Exception):
                if was_written and not isinstance(reply, exceptions.ResponseError):
                    self._lost_a_reply = True
                return self._failed(explained(reply, self._name))
        if not self.is_done:
            self._succeeded(replies)

    def _succeeded(self, replies: list[Any]) -> None:
        self.reply = replies[-1]
        self.stop()

    def _is_final(self, error: Exception) -> bool:
        return not is_retried(error)

    def _longest_pause(self) -> float:
        return LONGEST_PAUSE

    def _failed(self, error: Exception) -> None:
        session, self._asked = self._session, None
        if isinstance(error, exceptions.AskError):
            target = session.router.follow(error, self._node)
            self._asked = None if isinstance(error, exceptions.MovedError) else target
        elif _may_have_failed_over(error):
            session.router.refresh(self._node)
        if self.is_done:
            return
        self.error = error
        if self._is_final(error):
            self.stop(error)
        elif now() >= self.until:
            self.give_up()
        else:
            self._try_later()

    def _try_later(self) -> None:
        runtime = self._session.runtime
        self._failures += 1
        if self._failures == 1 and not runtime.is_ending:
            return self._try()
        pause = FIRST_PAUSE * 2 ** min(self._failures - 2, 10)
        runtime.later(min(pause, self._longest_pause()), self._try)


async def see_through(retries: Sequence[Retry], seconds: float) -> None:
    """Waits at most that long for retries that go on by themselves."""
    limit = now() + seconds
    try:
        for retry in retries:
            await retry.wait(limit)
    except asyncio.CancelledError:
        limit = min(limit, now() + CANCELLED_STAY)
        for retry in retries:
            await retry.wait(limit)
        raise


def stay_after(error: BaseException) -> float:
    """How long a call that failed stays to see what it may have taken given back."""
    return 0 if isinstance(error, UnavailableError | GeneratorExit) else CANCELLED_STAY
