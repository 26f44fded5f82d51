"""Lets the driver be written once. In the blocking flavour, its coroutines never suspend."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from types import ModuleType
from typing import Any

import redis
import redis.asyncio

from expset import AsyncExpset, Expset

Work = Coroutine[Any, Any, None]


async def result(returned: Any) -> Any:
    return await returned if inspect.isawaitable(returned) else returned


class Blocking:
    library: ModuleType = redis
    package: Any = Expset
    event: Any = threading.Event

    def spawn(self, work: Work) -> Any:
        def run() -> None:
            with suppress(StopIteration):
                work.send(None)

        threading.Thread(target=run, daemon=True).start()

    def serve(self, handle: Callable[[str], None]) -> None:
        for line in sys.stdin:
            handle(line)

    async def enter(self, manager: Any) -> Any:
        return manager.__enter__()

    async def within(self, manager: Any, block: Callable[[Any], Work]) -> None:
        with manager as entered:
            await block(entered)

    async def each(self, items: Any, visit: Callable[[Any], None]) -> None:
        for item in items:
            visit(item)

    async def in_parallel(self, work: Callable[[], Work]) -> None:
        await work()


class Asyncio(Blocking):
    library = redis.asyncio
    package = AsyncExpset
    event = asyncio.Event

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Work) -> Any:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def serve(self, handle: Callable[[str], None]) -> None:
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        for line in sys.stdin:
            self._loop.call_soon_threadsafe(handle, line)

    async def enter(self, manager: Any) -> Any:
        return await manager.__aenter__()

    async def within(self, manager: Any, block: Callable[[Any], Work]) -> None:
        async with manager as entered:
            await block(entered)

    async def each(self, items: Any, visit: Callable[[Any], None]) -> None:
        async for item in items:
            visit(item)

    async def in_parallel(self, work: Callable[[], Work]) -> None:
        await asyncio.gather(*(work() for _ in range(32)))
