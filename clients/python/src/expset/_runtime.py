"""Background work and timers, on threads or on an event loop."""

import asyncio
import contextvars
import heapq
import itertools
import logging
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from ._modes import finish

log = logging.getLogger("expset")

Action = Callable[[], object]
Job = Coroutine[Any, Any, None]

if sys.platform == "linux":
    # A lease runs out while the machine is suspended, too. CLOCK_MONOTONIC stands still then.
    def now() -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME)
elif sys.platform == "darwin":

    def now() -> float:
        return time.clock_gettime(time.CLOCK_MONOTONIC)
else:
    now = time.monotonic


class Runtime(ABC):
    """One lock guards all of a session's state. Callbacks run under it, and no `await` does."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._ending_until = 0.0

    @property
    def is_ending(self) -> bool:
        """Whether a job was just cancelled from outside, as all are when an event loop ends."""
        return now() < self._ending_until

    @abstractmethod
    def event(self) -> Any: ...

    @abstractmethod
    async def wait(self, event: Any, seconds: float) -> bool:
        """Waits at most that long, and says whether the event is set."""

    @abstractmethod
    def later(self, seconds: float, action: Action) -> None: ...

    @abstractmethod
    def spawn(self, job: Job, cancelled: Action) -> Action:
        """Runs a job in the background. Returns what stops it, if anything can."""

    @abstractmethod
    async def join_stopped(self) -> None: ...


class Threads(Runtime):
    def __init__(self) -> None:
        super().__init__()
        self._timers: list[tuple[float, int, Action]] = []
        self._numbers = itertools.count()
        self._timers_changed = threading.Condition(self.lock)
        self._is_ticking = False

    def event(self) -> threading.Event:
        return threading.Event()

    async def wait(self, event: threading.Event, seconds: float) -> bool:
        return event.wait(seconds)

    def later(self, seconds: float, action: Action) -> None:
        timer = now() + seconds, next(self._numbers), action
        heapq.heappush(self._timers, timer)
        if not self._is_ticking:
            threading.Thread(target=self._tick, name="expset", daemon=True).start()
            self._is_ticking = True
        elif self._timers[0] is timer:
            self._timers_changed.notify()

    def _tick(self) -> None:
        while True:
            with self.lock:
                if not self._timers_changed.wait_for(lambda: self._timers, 1):
                    self._is_ticking = False
                    return
                if (left := self._timers[0][0] - now()) > 0:
                    self._timers_changed.wait(left)
                    continue
                try:
                    heapq.heappop(self._timers)[2]()
                except Exception:
                    log.exception("a timer failed")

    def spawn(self, job: Job, cancelled: Action) -> Action:
        threading.Thread(target=finish, args=[job], name="expset", daemon=True).start()
        return lambda: None

    async def join_stopped(self) -> None:
        """They are daemons, and end by themselves."""


class Tasks(Runtime):
    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._running: set[asyncio.Task[None]] = set()
        self._stopped: set[asyncio.Task[None]] = set()

    def event(self) -> asyncio.Event:
        return asyncio.Event()

    async def wait(self, event: asyncio.Event, seconds: float) -> bool:
        if not event.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()
        return event.is_set()

    def later(self, seconds: float, action: Action) -> None:
        def ring() -> None:
            with self.lock:
                action()

        # Shared work must not keep the context of the request that happened to start it.
        self._loop.call_later(seconds, ring, context=contextvars.Context())

    def spawn(self, job: Job, cancelled: Action) -> Action:
        def ended(_: object) -> None:
            if task.cancelled() and task not in self._stopped:
                self._ending_until = now() + 2
                with self.lock:
                    cancelled()
            self._running.discard(task)
            self._stopped.discard(task)

        def stop() -> None:
            if task.cancel():
                self._stopped.add(task)

        # Not create_task, whose factory may start the job before its owner is ready.
        task = asyncio.Task(job, loop=self._loop, name="expset", context=contextvars.Context())
        task.add_done_callback(ended)
        self._running.add(task)
        return stop

    async def join_stopped(self) -> None:
        if self._stopped:
            await asyncio.wait(self._stopped, timeout=1)
