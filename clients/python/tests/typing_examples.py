"""What a user's type checker must infer. mypy checks this file, and nothing runs it."""

from datetime import timedelta
from typing import assert_type

import redis
import redis.asyncio

from expset import AsyncExpset, Budget, Expset, Lease, Pending

TTL = timedelta(seconds=30)


def blocking(client: redis.Redis) -> None:
    sets = Expset(client)
    assert_type(sets.acquire("k", "m", TTL, "h"), int | None)
    assert_type(sets.on(client.pipeline()).add("k", "m", TTL), Pending[bool])
    assert_type(sets.reserve([Budget("k", (1, TTL))]).settle("k", 0), bool)
    with sets.lock("k", "m", TTL) as lease:
        assert_type(lease.token, int)
        assert_type(lease.lost.wait(1), bool)
    with sets.try_lock("k", "m", TTL) as maybe:
        assert_type(maybe, Lease | None)


async def awaiting(client: redis.asyncio.Redis) -> None:
    sets = AsyncExpset(client)
    assert_type(sets.on(client.pipeline()).card("k").result, int)
    reservation = await sets.reserve([Budget("k", (1, TTL))])
    assert_type(await reservation.settle("k", 0), bool)
    async with sets.semaphore("k", 2, TTL) as slot:
        assert_type(slot.token, int)
        await slot.set_value("v")
