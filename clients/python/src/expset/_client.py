"""The two classes that users make."""

from datetime import timedelta
from typing import Literal, Unpack, overload

import redis
import redis.asyncio

from ._arguments import Data
from ._driver import AsyncioDriver, BlockingDriver
from ._hold import AsyncHold, Hold, HoldOptions
from ._inspection import Inspection
from ._modes import Awaiting, Blocking
from ._reads import Reads
from ._results import Text
from ._watch import AsyncWatch, Watch
from ._writes import Writes

Client = redis.Redis | redis.RedisCluster
AsyncClient = redis.asyncio.Redis | redis.asyncio.RedisCluster


class Expset(Writes[Text], Reads[Text], Inspection[Text], Blocking):
    """expset's commands on a blocking client. Replies are str, or bytes if `binary` is set."""

    @overload
    def __init__(self: "Expset[str]", client: Client, *, binary: Literal[False] = False): ...
    @overload
    def __init__(self: "Expset[bytes]", client: Client, *, binary: Literal[True]): ...
    def __init__(self, client: Client, *, binary: bool = False) -> None:
        super().__init__(BlockingDriver(client), binary)

    def watch(self, key: Data, *, feed: Data | None = None) -> Watch[Text]:
        """Follows a set that has a FEED rule, on a connection of its own.

        The feed's name comes from EXPSET.RULE, unless it is given.
        """
        return Watch(self._driver, self._text, key, feed)

    def hold(self, key: Data, member: Data, ttl: timedelta, **given: Unpack[HoldOptions]) -> Hold:
        """Keeps a member alive inside a `with` block. `nx` makes it a lease.

        Entering raises HoldRefusedError if `nx` or `maxcard` refuses. Leaving raises HoldLostError
        if the hold was lost meanwhile, which the hold's `lost` event says at once.
        """
        return Hold(self._driver, key, member, ttl, **given)


class AsyncExpset(Writes[Text], Reads[Text], Inspection[Text], Awaiting):
    """The same as `Expset`, on an asyncio client."""

    @overload
    def __init__(
        self: "AsyncExpset[str]", client: AsyncClient, *, binary: Literal[False] = False
    ): ...
    @overload
    def __init__(self: "AsyncExpset[bytes]", client: AsyncClient, *, binary: Literal[True]): ...
    def __init__(self, client: AsyncClient, *, binary: bool = False) -> None:
        super().__init__(AsyncioDriver(client), binary)

    def watch(self, key: Data, *, feed: Data | None = None) -> AsyncWatch[Text]:
        """Like `Expset.watch`, for `async with` and `async for`."""
        return AsyncWatch(self._driver, self._text, key, feed)

    def hold(
        self, key: Data, member: Data, ttl: timedelta, **given: Unpack[HoldOptions]
    ) -> AsyncHold:
        """Like `Expset.hold`, for `async with`."""
        return AsyncHold(self._driver, key, member, ttl, **given)
