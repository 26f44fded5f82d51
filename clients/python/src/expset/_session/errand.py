"""A command that is sent until it is answered, whether or not anyone still waits for it."""

import asyncio
from collections.abc import Callable
from typing import Any

import redis

from .._driver import Command
from .._errors import explained
from .job import Outcome, now
from .lane import Call, Lanes
from .link import pack

RETRY_SECONDS = 5.0
"""How long a caller is kept waiting by a server that keeps failing."""

CLEANUP_SECONDS = 1.0
"""How long a cancelled caller stays to see its errand done."""


class Errand(Outcome):
    def __init__(
        self,
        lanes: Lanes,
        key: bytes,
        command: Command,
        retry_for: float = RETRY_SECONDS,
    ) -> None:
        runtime = lanes.topology.runtime
        super().__init__(runtime.driver)
        self.sent_at = 0.0
        self.was_resent = False
        """Whether a try may have run whose reply never came."""
        self._driver, self._lock, self._lanes = runtime.driver, runtime.lock, lanes
        self._slot = lanes.topology.slot_of(key)
        self._command = command
        self._retry_for = retry_for
        self._failures = 0
        self._failing_since = 0.0
        self._in_flight: Call | None = None
        self._next: Callable[[], None] | None = None

    def start(self) -> "Errand":
        with self._lock:
            self.ring()
        return self

    async def run(self) -> Any:
        """For a command that is of no use once its caller is cancelled."""
        try:
            return await self.start().finished()
        except asyncio.CancelledError:
            self.withdraw()
            raise

    async def finished(self) -> Any:
        while not await self._driver.wait(self.done, 60):
            pass
        return self.result()

    def then(self, action: Callable[[], None]) -> None:
        """Calls it, under the lock, once the errand is done."""
        with self._lock:
            if self.done.is_set():
                action()
            else:
                self._next = action

    def withdraw(self) -> None:
        """Makes no further try. One that is on its way is still answered."""
        with self._lock:
            self._retry_for = 0
            if self._in_flight:
                self._in_flight.withdrawn = True
            elif not self.done.is_set():
                self._lanes.clock.cancel(self)
                self._finish()

    def ring(self) -> None:
        self._in_flight = Call(self._slot, pack(self._command), self._answer)
        self._lanes.submit(self._in_flight)

    def _answer(self, reply: Any, sent_at: float | None) -> None:
        self._in_flight = None
        topology, name = self._lanes.topology, self._command[0]
        if not isinstance(reply, Exception):
            topology.answered(name)
            self.reply, self.error, self.sent_at = reply, None, sent_at or 0.0
            return self._finish()
        self.error = explained(reply, self._command[0])
        self.was_resent |= sent_at is not None and not isinstance(reply, redis.ResponseError)
        self._failures += 1
        self._failing_since = self._failing_since or now()
        in_time = now() - self._failing_since < self._retry_for
        if not (in_time and topology.is_worth_retrying(name, reply)):
            self._finish()
        elif self._failures == 1:
            self.ring()
        else:
            pause = min(0.02 * self._failures, 0.25)
            self._lanes.clock.set(self, now() + pause)

    def _finish(self) -> None:
        self.done.set()
        action, self._next = self._next, None
        if action:
            action()
