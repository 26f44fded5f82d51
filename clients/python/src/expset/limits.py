"""Storages for the `limits` library, and so for Flask-Limiter and slowapi.

Importing this module registers them. The moving window is an expset limit. The other strategies
and all options are those of the storage whose scheme is the same without `expset+`.
"""

import time
import uuid
from functools import cached_property
from typing import Any

import limits
import limits.aio.storage
import limits.storage
from packaging.version import Version

if Version(limits.__version__) < Version("5.1"):
    raise ImportError(f"expset needs limits 5.1 or later, not {limits.__version__}")

# The library's own storage keeps a list under its own prefix, which may still be there.
PREFIX = "LIMITS-EXPSET"

# A script, because that is what redis-py, valkey-py and coredis all send in the same way.
# It replies with whether the hit is allowed, the window's usage, and the ms until that falls.
SCRIPT = """
local limit, window, amount, id = tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3]), ARGV[4]
local MAX_COST = 10000

local function charge(kind)
  local left, reply = amount
  repeat
    local part = kind == 'COST' and math.min(left, MAX_COST) or left
    left = left - part
    -- Each part leaves room for the rest, so if the first passes they all do.
    local call = {'EXPSET.MALLOW', 1, KEYS[1], 'ID', left > 0 and id .. left or id,
      kind, string.format('%d', part), string.format('%d', limit - left), window}
    if amount == 0 then table.insert(call, 4, 'PEEK') end
    reply = redis.pcall(unpack(call))
  until left == 0 or reply[1] ~= 1
  return reply
end

-- A counted set is smaller for single hits, and a weighted set for large costs. A key stays as its
-- first hit made it, until it is empty.
local weighs = limit > MAX_COST and amount > 1
local reply = charge(weighs and 'WEIGHT' or 'COST')
if reply.err and reply.err:find('weighted set') then
  reply = charge(weighs and 'COST' or 'WEIGHT')
end
if reply.err and reply.err:find('Unknown %a* ?command') then
  return redis.error_reply('ERR the server does not know EXPSET.MALLOW: load expset')
end
return reply.err and reply or {reply[1], reply[3][1][1], reply[3][1][3]}
"""


class _Storage:
    def __init__(self, uri: str, *, key_prefix: str = PREFIX, **options: Any) -> None:
        storage: Any = super()
        storage.__init__(uri.replace("expset+", "", 1), key_prefix=key_prefix, **options)

    @cached_property
    def _script(self) -> Any:
        return self._backend.get_connection().register_script(SCRIPT)

    @property
    def _backend(self) -> Any:
        return getattr(self, "bridge", self)

    def _charge(self, key: str, limit: int, expiry: int, amount: int) -> Any:
        # With an ID, a hit that the client resends is counted once.
        arguments = [limit, expiry, amount, uuid.uuid4().bytes]
        return self._script([self._backend.prefixed_key(key)], arguments)


def _window(asked_at: float, expiry: int, reply: list[int]) -> tuple[float, int]:
    """When the oldest hit in the window was made, and how many there are.

    It counts from before the question, so that `limits` does not round the reset up too far.
    """
    _, used, next_ms = reply
    return asked_at + next_ms / 1000 - expiry if used else asked_at, used


class _Blocking(_Storage):
    def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return amount <= limit and bool(self._charge(key, limit, expiry, amount)[0])

    def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return _window(time.time(), expiry, self._charge(key, limit, expiry, 0))


class _Awaiting(_Storage):
    async def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return amount <= limit and bool((await self._charge(key, limit, expiry, amount))[0])

    async def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return _window(time.time(), expiry, await self._charge(key, limit, expiry, 0))


def _register(moving_window: type, storages: Any) -> None:
    for name in ("RedisStorage", "RedisClusterStorage", "RedisSentinelStorage"):
        base = getattr(storages, name)
        prefix = "async+" if moving_window is _Awaiting else ""
        schemes = [f"{prefix}expset+{each.removeprefix(prefix)}" for each in base.STORAGE_SCHEME]
        type(base)(f"Expset{name}", (moving_window, base), {"STORAGE_SCHEME": schemes})


_register(_Blocking, limits.storage)
_register(_Awaiting, limits.aio.storage)
