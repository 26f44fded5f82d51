"""Runs a command that waits, on a connection of its own."""

from collections.abc import Callable
from typing import Any

import redis
from redis.exceptions import AskError, MovedError

from .._driver import Command
from .._errors import explained
from .errand import RETRY_SECONDS, Errand
from .job import now
from .lane import ASKING, Lanes
from .link import PATIENCE, Address, Link, pack

SHORTEST_WAIT = 0.002
LONGEST_WAIT = 1e8


class Waiter:
    """Sends it again after a failure, and after a refusal that came early, as in an upgrade."""

    def __init__(
        self,
        lanes: Lanes,
        key: bytes,
        command: Command,
        *,
        is_final: Callable[[Any], bool],
        wait_at: int | None = None,
        probe_every: float | None = PATIENCE,
    ) -> None:
        """`wait_at` is where WAIT goes, if not last. Only what is safe to repeat can be probed."""
        self.sent_at = 0.0
        self.was_resent = False
        self._lanes, self._topology = lanes, lanes.topology
        self._driver = lanes.topology.runtime.driver
        self._key, self._command = key, command
        self._is_final = is_final
        self._wait_at = len(command) if wait_at is None else wait_at
        self._probe_every = probe_every
        self._link: Link | None = None
        self._address: Address = None
        self._asked: Address = None

    async def run(self, until: float) -> Any:
        reply, _ = await self.run_replicated(until, 0, 0)
        return reply

    async def run_replicated(self, until: float, replicas: int, within: float) -> tuple[Any, int]:
        """Also returns how many replicas have the write, which only its own connection can tell."""
        failing_since = 0.0
        try:
            while True:
                try:
                    reply = await self._try(until, must_write=replicas > 0)
                    if self._is_final(reply):
                        return reply, await self._replicate(replicas, within)
                except Exception as error:
                    failing_since = failing_since or now()
                    if now() > max(until, failing_since + RETRY_SECONDS):
                        raise
                    await self._recover_from(error)
                else:
                    failing_since = 0.0
                    if until - now() < SHORTEST_WAIT:
                        return reply, 0
                    await self._driver.sleep(max(min(until - now(), 0.1), 0))
        finally:
            await self._close()

    async def _try(self, until: float, must_write: bool) -> Any:
        link = await self._connected()
        command, left = self._command, until - now()
        if left >= SHORTEST_WAIT:
            seconds = b"inf" if left > LONGEST_WAIT else b"%.3f" % left
            command = (*command[: self._wait_at], b"WAIT", seconds, *command[self._wait_at :])
        if self._asked:
            await link.ask(ASKING, PATIENCE)
        self.sent_at = now()
        overdue = max(until, now()) + PATIENCE
        try:
            await link.send(pack(command), PATIENCE)
            while not (replies := await link.read_if_any(self._probe_every or PATIENCE)):
                if now() > overdue:
                    raise redis.TimeoutError("Timeout: the server did not end the wait")
                if self._probe_every and (probe := await self._probe()):
                    if must_write:
                        raise redis.TimeoutError("Timeout: the grant's reply did not come")
                    self.sent_at = probe.sent_at
                    return probe.reply
        except BaseException:
            self.was_resent = True
            raise
        if isinstance(replies[0], Exception):
            raise explained(replies[0], command[0])
        self._topology.answered(command[0])
        return replies[0]

    async def _probe(self) -> Errand | None:
        """A connection that went silent looks like a long wait. Asking on another tells them apart,
        and keeps the place in the queue."""
        probe = Errand(self._lanes, self._key, self._command, retry_for=0)
        try:
            return probe if self._is_final(await probe.run()) else None
        except redis.RedisError:
            return None
        finally:
            self.was_resent |= probe.was_resent

    async def _replicate(self, replicas: int, within: float) -> int:
        if not (replicas and self._link):
            return 0
        command = self._driver.command("WAIT", replicas, max(round(within * 1000), 1))
        try:
            return int(await self._link.ask(pack(command), within + self._patience()))
        except redis.RedisError as error:
            self.was_resent = True
            raise explained(error, command[0])  # noqa: B904 - a new error has its cause already

    def _patience(self) -> float:
        return self._probe_every or PATIENCE

    async def _connected(self) -> Link:
        if not self._link:
            slot = self._topology.slot_of(self._key)
            self._address = self._asked or self._topology.address_of(slot)
            self._link = await self._topology.connect(self._address, self._patience())
        return self._link

    async def _recover_from(self, error: Exception) -> None:
        await self._close()
        if not self._topology.is_worth_retrying(self._command[0], error):
            raise error
        self._asked = None
        if isinstance(error, AskError):
            target = self._topology.follow(error, self._address)
            self._asked = None if isinstance(error, MovedError) else target
        else:
            await self._topology.survey(self._address, PATIENCE)
        await self._driver.sleep(0.05)

    async def _close(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()
