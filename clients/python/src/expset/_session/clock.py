"""One timer for everything that a session must do later."""

import heapq
import math
from typing import Protocol

from .job import IDLE_SECONDS, Job, Runtime, now

TICKS_PER_SECOND = 100


class Alarm(Protocol):
    def ring(self) -> None: ...


class Clock(Job):
    """Its callers hold the lock."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._tick_of: dict[Alarm, int] = {}
        self._alarms_at: dict[int, dict[Alarm, None]] = {}
        self._ticks: list[int] = []

    def set(self, alarm: Alarm, time: float) -> None:
        """Replaces the alarm's earlier time, if it had one."""
        self._remove(alarm)
        tick = self._tick_of[alarm] = math.ceil(time * TICKS_PER_SECOND)
        is_first = len(self._tick_of) == 1 or tick < self._ticks[0]
        if tick not in self._alarms_at:
            self._alarms_at[tick] = {}
            heapq.heappush(self._ticks, tick)
        self._alarms_at[tick][alarm] = None
        if is_first or self._runtime.is_ending:
            self.wake()

    def cancel(self, alarm: Alarm) -> None:
        self._remove(alarm)
        if not self._tick_of:
            self._wakeup.set()

    def _remove(self, alarm: Alarm) -> None:
        if (tick := self._tick_of.pop(alarm, None)) is not None:
            alarms = self._alarms_at[tick]
            del alarms[alarm]
            if not alarms:
                # An emptied dict keeps its size until it is cleared.
                alarms.clear()

    def has_work(self) -> bool:
        return bool(self._tick_of)

    async def _step(self) -> float:
        with self._lock:
            current = now() * TICKS_PER_SECOND
            due: list[Alarm] = []
            while self._ticks and (
                self._ticks[0] <= current or not self._alarms_at[self._ticks[0]]
            ):
                due += self._alarms_at.pop(heapq.heappop(self._ticks))
            for alarm in due:
                del self._tick_of[alarm]
            for alarm in due:
                alarm.ring()
            if not self._ticks:
                return 0
            return min(self._ticks[0] / TICKS_PER_SECOND - now(), IDLE_SECONDS)

    async def _rest(self) -> None:
        """It has no connection."""

    def _interrupted(self) -> None:
        """The alarms stay, and the next one that is set starts the clock again."""
