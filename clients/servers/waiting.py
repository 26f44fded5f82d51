"""Polling with a deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic

# Only a failure waits this long, so it can be generous.
PATIENCE = 30.0


class Failure(Exception):
    """What was expected did not happen."""


async def until(
    what: str, condition: Callable[[], Awaitable[object]], seconds: float = PATIENCE
) -> None:
    deadline = monotonic() + seconds
    while not await condition():
        if monotonic() > deadline:
            raise Failure(f"timed out waiting for {what}")
        await asyncio.sleep(0.05)
