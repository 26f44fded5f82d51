"""The one heartbeat for all holds, which also knows which are lost."""

import heapq
import math
from collections import Counter
from typing import TYPE_CHECKING, Any, Protocol

from ._connection import PATIENCE
from ._driver import Command
from ._retry import LONGEST_PAUSE, Retry
from ._runtime import Runtime, now

if TYPE_CHECKING:
    from ._session import Session

RENEWALS_PER_TTL = 3
ROUNDING = 0.002
"""The server rounds both its clock and the ttl to milliseconds."""
SHORTEST_PATIENCE = 0.25


class Renewer:
    """Keeps renewals in buckets by when they are due, so that those due together share a batch."""

    def __init__(self, runtime: Runtime) -> None:
        self.ttls: Counter[float] = Counter()
        self._runtime = runtime
        self._buckets: dict[float, set[Renewal]] = {}
        self._times: list[float] = []
        self._rings_at = math.inf

    def patience(self) -> float:
        """A silent connection is replaced while the shortest ttl still has time for a retry."""
        return min(max(min(self.ttls, default=math.inf) / 4, SHORTEST_PATIENCE), PATIENCE)

    def schedule(self, renewal: "Renewal", due: float | None) -> None:
        if bucket := self._buckets.get(renewal.due):
            bucket.discard(renewal)
        if due is not None:
            if due not in self._buckets:
                self._buckets[due] = set()
                heapq.heappush(self._times, due)
                self._set_timer()
            self._buckets[due].add(renewal)
            renewal.due = due

    def _set_timer(self) -> None:
        # At least once a second, since a timer does not count the time of a suspension.
        if self._times and (at := min(self._times[0], now() + 1)) < self._rings_at:
            self._rings_at = at
            self._runtime.later(at - now(), lambda: self._ring(at))

    def _ring(self, at: float) -> None:
        if at != self._rings_at:
            return
        limit = now()
        while self._times and (self._times[0] <= limit or not self._buckets[self._times[0]]):
            for renewal in self._buckets.pop(heapq.heappop(self._times)):
                renewal.ring()
        self._rings_at = math.inf
        self._set_timer()


class Owner(Protocol):
    def _renewing(self) -> Command: ...

    def _joining(self) -> Command: ...

    def _is_grant(self, reply: Any) -> bool: ...

    def _signal(self, lost: bool) -> None: ...


class Renewal(Retry):
    """One hold's renewals and, once it is lost, its tries to rejoin."""

    __slots__ = ("_deadline", "_end", "_is_busy", "_is_lost", "_owner", "_rejoins", "_ttl", "due")

    def __init__(
        self, session: "Session", key: bytes, owner: Owner, ttl: float, end: float, rejoins: bool
    ) -> None:
        super().__init__(session, key, owner._renewing, math.inf)
        self.due = self._deadline = 0.0
        self._owner, self._ttl, self._end, self._rejoins = owner, ttl, end, rejoins
        self._is_lost = self._is_busy = False

    def is_lost(self) -> bool:
        """Reads the clock, so it is right even if no timer has had a turn."""
        if not (self._is_lost or self.is_done) and now() >= self._deadline:
            self.lose()
        return self._is_lost

    def confirm(self, sent_at: float) -> None:
        """The ttl counts from before the write was sent, so it never outlasts the server's."""
        self.error, self._asked, self._failures, self._is_busy = None, None, 0, False
        self._deadline = min(sent_at + self._ttl, self._end) - ROUNDING
        due, grid = sent_at + self._ttl / RENEWALS_PER_TTL, min(self._ttl / 30, 0.1)
        is_last = sent_at + self._ttl >= self._end
        self._session.renewer.schedule(self, self._deadline if is_last else due // grid * grid)

    def lose(self) -> None:
        if not self._is_lost:
            self._is_lost = True
            self._owner._signal(True)
            if not self._rejoins:
                self.stop(self.error)
            elif not self.is_done:
                self._session.renewer.schedule(self, now())

    def stop(self, error: Exception | None = None) -> None:
        self._session.renewer.schedule(self, None)
        super().stop(error)

    def ring(self) -> None:
        if not self.is_lost():
            self._session.renewer.schedule(self, math.ceil(self._deadline * 100) / 100)
        if not self._is_busy:
            self._is_busy = True
            self._try()

    def _send(self) -> None:
        self._session.router.connection(self._node).send(self, is_renewal=True)

    def _commands(self) -> list[Command]:
        self._build = self._owner._joining if self._is_lost else self._owner._renewing
        return [self._build()]

    def _succeeded(self, replies: list[Any]) -> None:
        if self._build == self._owner._renewing:
            if not self.is_lost() and replies[-1]:
                return self.confirm(self.sent_at)
            self.lose()
        elif self._owner._is_grant(replies[-1]) and now() < self.sent_at + self._ttl - ROUNDING:
            self._is_lost = False
            self.confirm(self.sent_at)
            return self._owner._signal(False)
        self._asked = None
        self._try_later()

    def _is_final(self, error: Exception) -> bool:
        if str(error).startswith("WRONGTYPE"):
            self.lose()
        return False

    def _longest_pause(self) -> float:
        return min(self._ttl / 10, LONGEST_PAUSE)
