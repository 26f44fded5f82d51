"""Storages for the `limits` library, and so for Flask-Limiter and slowapi.

Importing this module registers them. The moving window is an expset limit. The other strategies
and all options are those of the Redis storage that each is named after.
"""

import time
import uuid
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from limits.storage import RedisClusterStorage, RedisSentinelStorage, RedisStorage

from ._budgets import Budget
from ._client import Expset

__all__ = ["ExpsetClusterStorage", "ExpsetSentinelStorage", "ExpsetStorage"]

MAX_COST = 10_000

# The Redis storage keeps a list under its own prefix, which may still be there.
PREFIX = "LIMITS-EXPSET"

# A real subclass would get copies of RedisStorage's methods, and hide the cluster storage's own.
if TYPE_CHECKING:
    _Storage = RedisStorage
else:
    _Storage = object


class _MovingWindow(_Storage):
    def __init__(self, uri: str, *, key_prefix: str = PREFIX, **options: Any) -> None:
        super().__init__(uri.removeprefix("expset+"), key_prefix=key_prefix, **options)

    @cached_property
    def _sets(self) -> Expset[str]:
        client: Any = self.get_connection()
        return Expset(client)

    def _budget(self, key: str, limit: int, expiry: int, amount: int) -> list[Budget]:
        # The limit is part of the key, so a key is always counted or always weighted.
        name, window = self.prefixed_key(key), (limit, timedelta(seconds=expiry))
        if limit > MAX_COST:
            return [Budget(name, window, weight=amount)]
        return [Budget(name, window, cost=amount)]

    def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        if amount > limit:
            return False
        # With an ID, a hit that the client resends is counted once.
        budget = self._budget(key, limit, expiry, amount)
        return self._sets.mallow(budget, id=uuid.uuid4().bytes).allowed

    def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        """When the oldest hit in the window was made, and how many there are."""
        # Taken first, so that the reset that `limits` works out is not rounded up a second too far.
        asked_at = time.time()
        [usage] = self._sets.mallow(self._budget(key, limit, expiry, 0), peek=True).limits
        if not usage.used:
            return asked_at, 0
        return asked_at + usage.next_after.total_seconds() - expiry, usage.used


class ExpsetStorage(_MovingWindow, RedisStorage):
    STORAGE_SCHEME = ["expset+redis", "expset+rediss", "expset+redis+unix"]  # noqa: RUF012


class ExpsetClusterStorage(_MovingWindow, RedisClusterStorage):
    STORAGE_SCHEME = ["expset+redis+cluster"]  # noqa: RUF012


class ExpsetSentinelStorage(_MovingWindow, RedisSentinelStorage):
    STORAGE_SCHEME = ["expset+redis+sentinel"]  # noqa: RUF012
