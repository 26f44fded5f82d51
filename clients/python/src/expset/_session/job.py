"""Background work that starts when it is needed, and ends when it has been idle for a while."""

import logging
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from .._driver import Driver

IDLE_SECONDS = 10.0

log = logging.getLogger("expset")

# A lease runs out while the machine is suspended, too. On Linux, `monotonic` stands still then.
now: Callable[[], float] = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME)
    if hasattr(time, "CLOCK_BOOTTIME")
    else time.monotonic
)


class Runtime:
    """What the jobs of one session have in common."""

    def __init__(self, driver: Driver[Any]) -> None:
        self.driver = driver
        self.process = os.getpid()
        self.lock = threading.RLock()
        self.running: set[Job] = set()
        self.is_ending = False
        """Whether a job was cancelled, as all tasks are when their event loop ends."""

    async def dismiss(self) -> None:
        """Ends the jobs that have nothing to do."""
        with self.lock:
            idle = [job for job in self.running if not job.has_work()]
            for job in idle:
                job.dismiss()
        limit = now() + 1
        while not self.running.isdisjoint(idle) and now() < limit:
            await self.driver.sleep(0.001)


class Outcome:
    """A reply or an error that a job will deliver."""

    def __init__(self, driver: Driver[Any]) -> None:
        self.done = driver.event()
        self.reply: Any = None
        self.error: Exception | None = None

    def result(self) -> Any:
        if self.error:
            # Many callers can get one error, whose traceback would grow with each.
            raise self.error.with_traceback(None)
        return self.reply


class Job(ABC):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._driver = runtime.driver
        self._lock = runtime.lock
        self._wakeup = self._driver.event()
        self._is_alive: Callable[[], bool] | None = None
        self._dismissed = False

    @abstractmethod
    def has_work(self) -> bool: ...

    @abstractmethod
    async def _step(self) -> float:
        """Does some work, and returns how long to pause unless woken."""

    @abstractmethod
    async def _rest(self) -> None:
        """Gives up what an idle job does not need."""

    @abstractmethod
    def _interrupted(self) -> None:
        """Lets down whoever waits for a job that was cancelled."""

    def wake(self) -> None:
        """The caller holds the lock."""
        self._wakeup.set()
        if not (self._is_alive and self._is_alive()):
            self._dismissed = False
            self._runtime.running.add(self)
            self._is_alive = self._driver.spawn(self._run())

    def dismiss(self) -> None:
        self._dismissed = True
        self._wakeup.set()

    async def _run(self) -> None:
        try:
            while await self._turn():
                pass
        except GeneratorExit:
            raise
        except BaseException:
            await self._rest()
            with self._lock:
                self._runtime.is_ending = True
                self._retire()
                self._interrupted()
            raise

    async def _turn(self) -> bool:
        with self._lock:
            self._wakeup.clear()
        pause = await self._step()
        if self.has_work():
            if pause > 0:
                await self._driver.wait(self._wakeup, pause)
            return True
        hurried = self._dismissed or self._runtime.is_ending
        if not hurried and await self._driver.wait(self._wakeup, IDLE_SECONDS):
            return True
        await self._rest()
        with self._lock:
            if self.has_work():
                return True
            self._retire()
            return False

    def _retire(self) -> None:
        self._is_alive = None
        self._runtime.running.discard(self)
