"""Holds that wait their turn and have a fencing token: locks and semaphores."""

import asyncio
import math
import threading
from datetime import timedelta
from typing import Any, TypedDict

from ._arguments import Data, positive_seconds, waiting_time
from ._driver import Command
from ._errors import NotReplicatedError, UnavailableError
from ._hold import AsyncHold, BaseHold, Event, Hold, new_holder
from ._inbox import Ask
from ._retry import Retry
from ._runtime import now
from ._session import Context


class _Replication(Retry):
    """The server's WAIT covers only its own connection's writes, so the grant is repeated there."""

    needed = copies = 0
    _release: Retry | None = None

    def before(self, release: Retry) -> None:
        # The release takes another connection, so a try that is under way could come after it.
        if self._in_flight:
            self._release = release
        else:
            release.start()

    def _send(self) -> None:
        self._session.router.connection(self._node, "replicas").send(self)

    def _commands(self) -> list[Command]:
        return [self._build(), (b"WAIT", b"%d" % self.needed, b"100")]

    def answered(self, replies: list[Any]) -> None:
        super().answered(replies)
        if self._release:
            self._release.start()

    def _succeeded(self, replies: list[Any]) -> None:
        self.reply, self.copies = replies[-2:]
        if self.copies >= self.needed or not self.reply:
            self.stop()
        else:
            self._try()


class SemaphoreOptions(TypedDict, total=False):
    wait: timedelta | None
    value: Data | None
    replicas: int
    timeout: timedelta | None


class LockOptions(SemaphoreOptions, total=False):
    at_least: timedelta | None
    at_most: timedelta | None


class BaseLease(BaseHold[Event]):
    token: int
    """Higher than that of any earlier grant. Give it to the resource, which refuses lower ones."""

    def __init__(
        self,
        context: Context,
        key: Data,
        name: Data | None,
        slots: int | None,
        ttl: timedelta,
        *,
        wait: timedelta | None = None,
        value: Data | None = None,
        replicas: int = 0,
        at_least: timedelta | None = None,
        at_most: timedelta | None = None,
        timeout: timedelta | None = None,
    ) -> None:
        if name is None and slots is None:
            raise TypeError("a lock needs a name, and a semaphore a number of slots")
        if not isinstance(replicas, int) or replicas < 0:
            raise ValueError(f"replicas must be a whole number, 0 or more: {replicas!r}")
        super().__init__(
            context, key, name or "", ttl, nx=True, maxcard=slots, value=value, timeout=timeout
        )
        self._helper = "lock" if slots is None else "semaphore"
        self.member = self.holder if name is None else name
        self._wait, self._replicas = waiting_time(wait), replicas
        self._at_least = waiting_time(at_least, "at_least")
        if at_most is not None:
            self._at_most = positive_seconds("at_most", at_most)
            self._ttl = min(self._ttl, self._at_most)
        if self._at_least > self._at_most or self._at_least == math.inf:
            raise ValueError("at_least must end, and cannot be longer than at_most")

    async def _confirm(self, ask: Ask) -> float | None:
        self.token = ask.reply
        if not (ask.reply and self._replicas):
            return await super()._confirm(ask)
        until = now() + min(self._ttl / 2, 5)
        step = _Replication(self._session, ask.key, self._joining, until)
        step.needed = self._replicas
        try:
            self.token = await self._take_step(step)
        except UnavailableError as error:
            raise NotReplicatedError(
                f"the grant of {self._name()} reached {step.copies} of {step.needed} replicas"
            ) from (None if step.reply else error.__cause__)
        return step.sent_at if self.token else None

    def _rename(self) -> None:
        """A message about the old grant may still come, and must not be taken for a new one."""
        with self._session.lock:
            self._session.send(self._names[0], self._leaving(), self._ttl)
            self.holder, self._repeated = new_holder(), None
            self._names = self._context.driver.command(self._key, self.member, self.holder)


class Lease(BaseLease[threading.Event], Hold):
    """A `Hold` with a `token`."""


class AsyncLease(BaseLease[asyncio.Event], AsyncHold):
    """An `AsyncHold` with a `token`."""
