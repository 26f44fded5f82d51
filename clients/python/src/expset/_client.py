"""The two classes that users make."""

import uuid
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, Unpack, overload

import redis
import redis.asyncio

from ._arguments import Data
from ._budgets import Budget
from ._driver import AsyncioDriver, BlockingDriver
from ._hold import AsyncHold, Hold, HoldOptions
from ._inspection import Inspection
from ._lease import AsyncLease, Lease, LeaseOptions
from ._modes import Awaiting, Blocking, finish, operation
from ._pipeline import AsyncQueue, Queue
from ._reads import Reads
from ._reserve import AsyncReservation, Reservation
from ._results import Text
from ._session import Sessions
from ._watch import AsyncWatch, Watch
from ._writes import Writes

Client = redis.Redis | redis.RedisCluster
AsyncClient = redis.asyncio.Redis | redis.asyncio.RedisCluster


class BaseExpset(Writes[Text], Reads[Text], Inspection[Text]):
    @operation
    async def close(self) -> None:
        """Closes the package's idle connections now, which would otherwise take ten seconds.

        The client, and the holds and watches that are still open, are left alone.
        """
        if session := self._sessions.latest:
            await session.runtime.dismiss()


def _slots(slots: int) -> int:
    if slots is None:
        raise TypeError("a semaphore needs a number of slots")
    return slots


class Expset(BaseExpset[Text], Blocking):
    """expset's commands on a blocking client. Replies are str, or bytes if `binary` is set."""

    @overload
    def __init__(self: "Expset[str]", client: Client, *, binary: Literal[False] = False): ...
    @overload
    def __init__(self: "Expset[bytes]", client: Client, *, binary: Literal[True]): ...
    def __init__(self, client: Client, *, binary: bool = False) -> None:
        super().__init__(Sessions(BlockingDriver(client)), binary)

    def on(self, pipeline: Any) -> Queue[Text]:
        """The same commands, queued on a pipeline or a transaction of the client's."""
        return Queue(self._sessions, self._binary, pipeline)

    def watch(self, key: Data, *, feed: Data | None = None) -> Watch[Text]:
        """Follows a set that has a FEED rule.

        The feed's name comes from EXPSET.RULE, unless it is given.
        """
        return Watch(self._sessions, self._text, key, feed)

    def hold(self, key: Data, member: Data, ttl: timedelta, **given: Unpack[HoldOptions]) -> Hold:
        """Keeps a member alive inside a `with` block. `nx` makes it a lease.

        Entering raises HoldRefusedError if `nx` or `maxcard` refuses. Leaving raises HoldLostError
        if the hold was lost meanwhile, which its `held` and `lost` say at once.
        """
        return Hold(self._sessions, key, member, ttl, **given)

    def lock(self, key: Data, name: Data, ttl: timedelta, **given: Unpack[LeaseOptions]) -> Lease:
        """A hold that nobody else can have meanwhile, with a fencing `token`. It can `wait`."""
        return Lease(self._sessions, key, name, ttl, None, **given)

    def semaphore(
        self, key: Data, slots: int, ttl: timedelta, **given: Unpack[LeaseOptions]
    ) -> Lease:
        """Like `lock`, for one of several slots."""
        return Lease(self._sessions, key, uuid.uuid4().hex, ttl, _slots(slots), **given)

    def reserve(self, budgets: Iterable[Budget], *, wait: timedelta | None = None) -> Reservation:
        """Charges a call to all the budgets or to none. A refusal is a false result, no error."""
        return finish(Reservation(self._sessions, budgets)._reserve(wait))


class AsyncExpset(BaseExpset[Text], Awaiting):
    """The same as `Expset`, on an asyncio client."""

    @overload
    def __init__(
        self: "AsyncExpset[str]", client: AsyncClient, *, binary: Literal[False] = False
    ): ...
    @overload
    def __init__(self: "AsyncExpset[bytes]", client: AsyncClient, *, binary: Literal[True]): ...
    def __init__(self, client: AsyncClient, *, binary: bool = False) -> None:
        super().__init__(Sessions(AsyncioDriver(client)), binary)

    def on(self, pipeline: Any) -> AsyncQueue[Text]:
        """Like `Expset.on`. The commands are queued without `await`."""
        return AsyncQueue(self._sessions, self._binary, pipeline)

    def watch(self, key: Data, *, feed: Data | None = None) -> AsyncWatch[Text]:
        """Like `Expset.watch`, for `async with` and `async for`."""
        return AsyncWatch(self._sessions, self._text, key, feed)

    def hold(
        self, key: Data, member: Data, ttl: timedelta, **given: Unpack[HoldOptions]
    ) -> AsyncHold:
        """Like `Expset.hold`, for `async with`."""
        return AsyncHold(self._sessions, key, member, ttl, **given)

    def lock(
        self, key: Data, name: Data, ttl: timedelta, **given: Unpack[LeaseOptions]
    ) -> AsyncLease:
        """Like `Expset.lock`, for `async with`."""
        return AsyncLease(self._sessions, key, name, ttl, None, **given)

    def semaphore(
        self, key: Data, slots: int, ttl: timedelta, **given: Unpack[LeaseOptions]
    ) -> AsyncLease:
        """Like `Expset.semaphore`, for `async with`."""
        return AsyncLease(self._sessions, key, uuid.uuid4().hex, ttl, _slots(slots), **given)

    async def reserve(
        self, budgets: Iterable[Budget], *, wait: timedelta | None = None
    ) -> AsyncReservation:
        """Like `Expset.reserve`. If it is cancelled, the call is refunded."""
        return await AsyncReservation(self._sessions, budgets)._reserve(wait)
