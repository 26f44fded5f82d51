"""Sends the commands of many callers down one connection for each node."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import redis
from redis.exceptions import AskError, MovedError

from .clock import Clock
from .job import Job, log, now
from .link import PATIENCE, Address, Link, Patience, pack
from .topology import Topology

BATCH = 1000
MAX_REDIRECTIONS = 3
ASKING = pack([b"ASKING"])


@dataclass(slots=True)
class Call:
    """One try at a command."""

    slot: int
    payload: bytes
    answer: Callable[[Any, float | None], None]
    """Gets the reply or the error, and when the command was sent, if it was."""
    asking: bool = False
    redirections: int = 0
    withdrawn: bool = False


class Lanes:
    """A lane for each node, made when it is first needed."""

    def __init__(
        self, topology: Topology, clock: Clock, patience: Callable[[], float] = lambda: PATIENCE
    ) -> None:
        self.topology = topology
        self.clock = clock
        self.patience = patience
        self._lanes: dict[Address, Lane] = {}

    def submit(self, call: Call, address: Address = None) -> None:
        """The caller holds the lock."""
        address = address or self.topology.address_of(call.slot)
        if address not in self._lanes:
            self._lanes[address] = Lane(self, address)
        self._lanes[address].submit(call)


class Lane(Job):
    def __init__(self, lanes: Lanes, address: Address) -> None:
        super().__init__(lanes.topology.runtime)
        self._lanes = lanes
        self._topology = lanes.topology
        self._address = address
        self._queue: deque[Call] = deque()
        self._link: Link | None = None
        self._patience = Patience()
        self._failures = 0

    def submit(self, call: Call) -> None:
        self._queue.append(call)
        if len(self._queue) == 1 or self._runtime.is_ending:
            self.wake()

    def has_work(self) -> bool:
        return bool(self._queue)

    async def _step(self) -> float:
        if self._runtime.is_ending:
            self._drop_withdrawn()
        if not self._queue:
            return 0
        with self._lock:
            usual = self._lanes.patience()
        patience = self._patience.stretch(usual)
        try:
            link = await self._connected(patience)
            started = now()
            await self._exchange(link, patience)
        except Exception as error:  # noqa: BLE001 - the callers have been given it
            await self._recover_from(error, patience)
        else:
            self._failures = 0
            self._patience.succeeded(now() - started, usual)
        return 0

    async def _connected(self, patience: float) -> Link:
        if self._link and self._topology.is_superseded(self._link):
            await self._rest()
        if not self._link:
            try:
                self._link = await self._topology.connect(self._address, patience)
            except Exception as error:
                with self._lock:
                    self._fail_queue(error)
                raise
        return self._link

    async def _exchange(self, link: Link, patience: float) -> None:
        with self._lock:
            batch = [self._queue.popleft() for _ in range(min(len(self._queue), BATCH))]
        payloads = [ASKING + call.payload if call.asking else call.payload for call in batch]
        replies: list[Any] = []
        failure: Exception = redis.ConnectionError("the connection's task was cancelled")
        sent_at = now()
        try:
            await link.send(b"".join(payloads), patience)
            await link.read(len(batch) + sum(call.asking for call in batch), patience, replies)
        except Exception as error:
            failure = error
            raise
        finally:
            with self._lock:
                self._deliver(batch, replies, failure, sent_at)
        if any(isinstance(reply, redis.ReadOnlyError) for reply in replies):
            # The server was demoted, and its name may lead to the new primary by now.
            await self._rest()

    def _deliver(
        self, batch: list[Call], replies: list[Any], failure: Exception, sent_at: float
    ) -> None:
        remaining = iter(replies)
        for call in batch:
            if call.asking:
                next(remaining, None)
            reply = next(remaining, failure)
            if isinstance(reply, AskError) and call.redirections < MAX_REDIRECTIONS:
                call.redirections += 1
                call.asking = not isinstance(reply, MovedError)
                self._lanes.submit(call, self._topology.follow(reply, self._address))
            else:
                call.answer(reply, sent_at)

    async def _recover_from(self, error: Exception, patience: float) -> None:
        await self._rest()
        self._patience.failed(error)
        self._failures += 1
        if self._failures == 2:
            log.warning("cannot reach the server, and will try again: %s", error)
        await self._topology.survey(self._address, patience)
        with self._lock:
            for call in self._take_queue():
                self._lanes.submit(call)
        if self._failures > 1 and not isinstance(error, redis.TimeoutError):
            await self._driver.sleep(min(0.02 * self._failures, 0.1))

    def _take_queue(self) -> deque[Call]:
        calls, self._queue = self._queue, deque()
        return calls

    def _drop_withdrawn(self) -> None:
        """An event loop that is ending would not wait for their replies."""
        with self._lock:
            calls = self._take_queue()
            self._queue.extend(call for call in calls if not call.withdrawn)
            for call in calls:
                if call.withdrawn:
                    call.answer(redis.ConnectionError("the call was withdrawn"), None)

    def _fail_queue(self, error: Exception) -> None:
        for call in self._take_queue():
            call.answer(error, None)

    async def _rest(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()

    def _interrupted(self) -> None:
        if self._queue:
            self.wake()
