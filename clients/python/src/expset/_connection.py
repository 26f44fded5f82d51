"""One ordered, pipelined connection of the package's own. It never resends."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import redis

from ._driver import Command, Driver
from ._errors import is_demotion
from ._runtime import Runtime

IDLE_SECONDS = 60.0
PATIENCE = 2.5
"""How long a connection may take to open, and the longest that it may owe a reply."""
TICK = 0.125
RENEWALS_PER_BATCH = 1000


class Retired(redis.ConnectionError):
    """The package closed a connection that it no longer needed."""


class Repeated(Command):
    """A command that is sent again and again, and so is packed only once."""

    packed = b""


def _packed(link: Any, command: Command) -> bytes:
    if not isinstance(command, Repeated):
        return b"".join(link.pack_command(*command))
    command.packed = command.packed or b"".join(link.pack_command(*command))
    return command.packed


class Request(Protocol):
    def commands(self) -> Sequence[Command]:
        """What to write now. Nothing, if it has been withdrawn."""

    def answered(self, replies: list[Any]) -> None:
        """One for each command, errors among them. Or only the error that closed the connection."""


class Connection:
    """Writes a batch, reads its replies, and so on: two threads cannot share a TLS socket.

    Once closed, it stays closed.
    """

    def __init__(
        self,
        runtime: Runtime,
        driver: Driver,
        make: Callable[[], Awaitable[Any]],
        opened: Callable[[str], None],
        patience: Callable[[], float],
        batch_size: int,
    ) -> None:
        self.link: Any = None
        """redis-py's connection, once the server has answered on it."""
        self.error: Exception | None = None
        self._runtime, self._driver = runtime, driver
        self._patience, self._batch_size = patience, batch_size
        self._renewals: deque[Request] = deque()
        self._others: deque[Request] = deque()
        self._written: list[tuple[Request, int]] = []
        self._wakeup = runtime.event()
        self._silent_ticks = 0
        self._is_watched = self._is_retiring = False
        self._stop = runtime.spawn(self._run(make, opened), self._cancelled)
        self._watch()

    def send(self, request: Request, is_renewal: bool = False) -> None:
        (self._renewals if is_renewal else self._others).append(request)
        if not (self._written or self._wakeup.is_set()):
            self._wakeup.set()

    def close(self, error: Exception) -> None:
        if not self.error:
            self._stop()
            self._fail(error)

    def retire(self) -> None:
        """Closes it as soon as it has nothing to do."""
        self._is_retiring = True
        if not (self._renewals or self._others or self._written):
            self.close(Retired())

    def _cancelled(self) -> None:
        self._fail(redis.ConnectionError("the connection's task was cancelled"))

    def _fail(self, error: Exception) -> None:
        if self.error:
            return
        self.error = error
        self._wakeup.set()
        requests = [*(request for request, _ in self._written), *self._renewals, *self._others]
        self._written, self._renewals, self._others = [], deque(), deque()
        for request in requests:
            request.answered([error])

    def _watch(self) -> None:
        if not self._is_watched:
            self._is_watched = True
            self._runtime.later(TICK, self._check_silence)

    def _check_silence(self) -> None:
        """Counts ticks and not seconds, so that a pause of the process is no silence."""
        self._is_watched = False
        if self.error or (self.link and not self._written):
            return
        self._silent_ticks += 1
        patience = self._patience() if self.link else PATIENCE
        if self._silent_ticks * TICK > patience:
            self.close(redis.TimeoutError(f"Timeout: the server was silent for {patience:.3g} s"))
        else:
            self._watch()

    async def _run(self, make: Callable[[], Awaitable[Any]], opened: Callable[[str], None]) -> None:
        link, result = None, self._driver.result
        try:
            link = await make()
            await result(link.connect())
            # A server that is frozen accepts connections too, and would run their commands late.
            await self._exchange(link, [(b"PING",)])
            with self._runtime.lock:
                self.link = link
                opened(getattr(link, "path", None) or f"{link.host}:{link.port}")
            while commands := await self._next_batch():
                self._deliver(await self._exchange(link, commands))
        except Exception as error:  # noqa: BLE001 - each request is told
            with self._runtime.lock:
                self._fail(error)
        finally:
            if link:
                with suppress(Exception):
                    await result(link.disconnect(True))

    async def _next_batch(self) -> list[Command]:
        may_wait = True
        while True:
            with self._runtime.lock:
                commands: list[Command] = []
                self._take(self._renewals, RENEWALS_PER_BATCH, commands)
                self._take(self._others, self._batch_size, commands)
                if commands or self.error:
                    self._silent_ticks = 0
                    self._watch()
                    return commands
                if not may_wait or self._is_retiring or self._runtime.is_ending:
                    self._fail(Retired())
                    return []
                self._wakeup.clear()
            may_wait = await self._runtime.wait(self._wakeup, IDLE_SECONDS)

    def _take(self, queue: deque[Request], most: int, into: list[Command]) -> None:
        while queue and most:
            request = queue.popleft()
            if commands := request.commands():
                into += commands
                self._written.append((request, len(commands)))
                most -= 1

    async def _exchange(self, link: Any, commands: list[Command]) -> list[Any]:
        is_async, replies = self._driver.is_async, []
        batch = b"".join([_packed(link, command) for command in commands])
        await self._driver.result(link.send_packed_command([batch], check_health=False))
        # In slices, so that a thread which waits for the server notices `close`.
        while not (is_async or link.can_read(2 * TICK)):
            if self.error:
                raise self.error
        for _ in commands:
            try:
                replies.append(await link.read_response() if is_async else link.read_response())
            except redis.ResponseError as error:
                replies.append(error.with_traceback(None))
            self._silent_ticks = 0
        return replies

    def _deliver(self, replies: list[Any]) -> None:
        with self._runtime.lock:
            written, self._written = self._written, []
            # A new connection may lead to the new primary.
            if demotion := next(filter(is_demotion, replies), None):
                self._fail(redis.ConnectionError(f"the node is not a primary: {demotion}"))
            start = 0
            for request, count in written:
                request.answered(replies[start : start + count])
                start += count
