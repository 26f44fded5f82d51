"""Renews every hold, and knows which are lost."""

from collections import Counter
from typing import Any, Protocol

from .._driver import Command
from .._errors import explained, is_verdict_on_key
from .clock import Clock
from .job import now
from .lane import Call, Lanes
from .link import PATIENCE, pack
from .topology import Topology

RENEWALS_PER_TTL = 3
ROUNDING = 0.002
"""The server rounds both its clock and the ttl to milliseconds."""


def deadline_of(sent_at: float, ttl: float) -> float:
    """Counted from before the write was sent, so it is never later than the server's."""
    return sent_at + ttl - ROUNDING


class Heartbeat:
    def __init__(self, topology: Topology, clock: Clock) -> None:
        self.clock = clock
        self.lanes = Lanes(topology, clock, self._patience)
        self._ttls: Counter[float] = Counter()

    def admit(self, ttl: float) -> None:
        self._ttls[ttl] += 1

    def discharge(self, ttl: float) -> None:
        self._ttls[ttl] -= 1
        if not self._ttls[ttl]:
            del self._ttls[ttl]

    def _patience(self) -> float:
        """A silent connection is replaced while the shortest ttl still has time for a retry."""
        return min(max(min(self._ttls, default=PATIENCE * 4) / 4, 0.2), PATIENCE)


class Owner(Protocol):
    def _rejoining(self) -> Command | None:
        """The command that takes a lost hold again, if it is to be."""

    def _is_grant(self, reply: Any) -> bool: ...

    def _signal(self, lost: bool) -> None: ...


class Pulse:
    """One hold's renewals, of which at most one is on its way. Its callers hold the lock."""

    __slots__ = (
        "_deadline",
        "_heartbeat",
        "_in_flight",
        "_lost",
        "_owner",
        "_renewal",
        "_slot",
        "_stopped",
        "_ttl",
        "error",
    )

    def __init__(
        self, heartbeat: Heartbeat, owner: Owner, renewal: Command, ttl: float, sent_at: float
    ) -> None:
        self.error: Exception | None = None
        self._heartbeat = heartbeat
        self._owner = owner
        self._slot = heartbeat.lanes.topology.slot_of(renewal[1])
        self._renewal = pack(renewal)
        self._ttl = ttl
        self._lost = self._stopped = self._in_flight = False
        self._confirm(sent_at)

    @property
    def is_lost(self) -> bool:
        return self._lost or (not self._stopped and now() >= self._deadline)

    @property
    def is_held(self) -> bool:
        return not (self._stopped or self.is_lost)

    def stop(self) -> None:
        if self.is_lost:
            self.lose()
        self._stopped = True
        self._heartbeat.clock.cancel(self)

    def lose(self) -> None:
        if not self._lost:
            self._lost = True
            self._owner._signal(True)
            if not self._stopped:
                self._heartbeat.clock.set(self, now())

    def ring(self) -> None:
        if self.is_lost:
            self.lose()
        else:
            self._heartbeat.clock.set(self, self._deadline)
        if self._in_flight:
            return
        if not self._lost:
            self._send(Call(self._slot, self._renewal, self._renewed))
        elif command := self._owner._rejoining():
            self._send(Call(self._slot, pack(command), self._rejoined))

    def _send(self, call: Call) -> None:
        self._in_flight = True
        self._heartbeat.lanes.submit(call)

    def _renewed(self, reply: Any, sent_at: float | None) -> None:
        self._in_flight = False
        if self._stopped:
            return
        failed = isinstance(reply, Exception)
        if failed:
            self.error = explained(reply, b"EXPSET.ADD")
        if self.is_lost or not reply or (failed and is_verdict_on_key(reply)):
            self.lose()
            self._heartbeat.clock.set(self, now())
        elif failed or sent_at is None:
            self._retry(within=(self._deadline - now()) / 2)
        else:
            self._confirm(sent_at)

    def _rejoined(self, reply: Any, sent_at: float | None) -> None:
        self._in_flight = False
        if self._stopped:
            return
        if isinstance(reply, Exception):
            self.error = explained(reply, b"EXPSET.ADD")
        elif sent_at and now() < deadline_of(sent_at, self._ttl) and self._owner._is_grant(reply):
            self._lost = False
            self._confirm(sent_at)
            return self._owner._signal(False)
        self._retry(within=self._ttl)

    def _retry(self, within: float) -> None:
        self._heartbeat.clock.set(self, now() + min(self._ttl / 10, 1, within))

    def _confirm(self, sent_at: float) -> None:
        self.error = None
        self._deadline = deadline_of(sent_at, self._ttl)
        # A little early, on a grid, so that holds which are due close together share a batch.
        due, grid = sent_at + self._ttl / RENEWALS_PER_TTL, min(self._ttl / 30, 0.1)
        self._heartbeat.clock.set(self, due - due % grid)
