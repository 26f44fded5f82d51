"""The two classes that users make."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from datetime import timedelta
from typing import Any, Literal, TypedDict, Unpack, overload

import redis
import redis.asyncio

from ._arguments import Data
from ._budgets import Budget
from ._commands import Commands
from ._driver import Driver
from ._errors import HoldRefusedError
from ._hold import AsyncHold, Hold, HoldOptions
from ._lease import AsyncLease, Lease, LockOptions, SemaphoreOptions
from ._modes import Awaiting, Blocking, finish, operation
from ._pipeline import AsyncQueue, Queue
from ._reserve import AsyncReservation, Reservation, ReserveOptions
from ._results import Text
from ._session import Context, Observer
from ._watch import AsyncWatch, Watch

Client = redis.Redis | redis.RedisCluster
AsyncClient = redis.asyncio.Redis | redis.asyncio.RedisCluster


class Settings(TypedDict, total=False):
    timeout: timedelta | None
    observer: Observer | None


class BaseExpset(Commands[Text]):
    @operation
    async def close(self) -> None:
        """Ends this object's holds, waits and watches, and closes the package's connections.

        The client is left open.
        """
        await self._context.close()


@contextmanager
def _unless_refused(lease: Lease) -> Iterator[Lease | None]:
    with ExitStack() as stack:
        taken = None
        with suppress(HoldRefusedError):
            taken = stack.enter_context(lease)
        yield taken


@asynccontextmanager
async def _unless_refused_async(lease: AsyncLease) -> AsyncIterator[AsyncLease | None]:
    async with AsyncExitStack() as stack:
        taken = None
        with suppress(HoldRefusedError):
            taken = await stack.enter_async_context(lease)
        yield taken


class Expset(BaseExpset[Text], Blocking):
    """expset's commands on a blocking client. Replies are str, or bytes if `binary` is set."""

    @overload
    def __init__(
        self: "Expset[str]", client: Client, *, binary: Literal[False] = ..., **_: Unpack[Settings]
    ): ...
    @overload
    def __init__(
        self: "Expset[bytes]", client: Client, *, binary: Literal[True], **_: Unpack[Settings]
    ): ...
    def __init__(self, client: Client, *, binary: bool = False, **given: Unpack[Settings]) -> None:
        super().__init__(Context(Driver(client, is_async=False), **given), binary)

    def on(self, pipeline: Any) -> Queue[Text]:
        """The same commands, queued on a pipeline or a transaction of the client's."""
        return Queue(self._context, self._binary, pipeline)

    def watch(self, key: Data, *, timeout: timedelta | None = None) -> Watch[Text]:
        """Follows a set: `with` takes a snapshot, and `for` yields the changes."""
        return Watch(self._context, self._text, key, timeout)

    def hold(self, key: Data, member: Data, ttl: timedelta, **given: Unpack[HoldOptions]) -> Hold:
        """Keeps a member alive inside a `with` block.

        Entering raises HoldRefusedError if `nx` or `maxcard` refuses. Leaving raises HoldLostError
        if the hold was lost meanwhile, which its `held` and `lost` say at once.
        """
        return Hold(self._context, key, member, ttl, **given)

    def lock(self, key: Data, name: Data, ttl: timedelta, **given: Unpack[LockOptions]) -> Lease:
        """A hold that nobody else can have meanwhile, with a fencing `token`. It can `wait`."""
        return Lease(self._context, key, name, None, ttl, **given)

    def semaphore(
        self, key: Data, slots: int, ttl: timedelta, **given: Unpack[SemaphoreOptions]
    ) -> Lease:
        """Like `lock`, for one of several slots."""
        return Lease(self._context, key, None, slots, ttl, **given)

    def try_lock(
        self, key: Data, name: Data, ttl: timedelta, **given: Unpack[LockOptions]
    ) -> AbstractContextManager[Lease | None]:
        """Like `lock`, but after a refusal the block runs with None."""
        return _unless_refused(self.lock(key, name, ttl, **given))

    def try_semaphore(
        self, key: Data, slots: int, ttl: timedelta, **given: Unpack[SemaphoreOptions]
    ) -> AbstractContextManager[Lease | None]:
        """Like `semaphore`, but after a refusal the block runs with None."""
        return _unless_refused(self.semaphore(key, slots, ttl, **given))

    def reserve(self, budgets: Iterable[Budget], **given: Unpack[ReserveOptions]) -> Reservation:
        """Charges a call to all the budgets or to none. A refusal is a false result, no error."""
        return finish(Reservation(self._context, budgets, **given)._reserve())


class AsyncExpset(BaseExpset[Text], Awaiting):
    """The same as `Expset`, on an asyncio client."""

    @overload
    def __init__(
        self: "AsyncExpset[str]",
        client: AsyncClient,
        *,
        binary: Literal[False] = ...,
        **_: Unpack[Settings],
    ): ...
    @overload
    def __init__(
        self: "AsyncExpset[bytes]",
        client: AsyncClient,
        *,
        binary: Literal[True],
        **_: Unpack[Settings],
    ): ...
    def __init__(
        self, client: AsyncClient, *, binary: bool = False, **given: Unpack[Settings]
    ) -> None:
        super().__init__(Context(Driver(client, is_async=True), **given), binary)

    def on(self, pipeline: Any) -> AsyncQueue[Text]:
        """Like `Expset.on`. The commands are queued without `await`."""
        return AsyncQueue(self._context, self._binary, pipeline)

    def watch(self, key: Data, *, timeout: timedelta | None = None) -> AsyncWatch[Text]:
        return AsyncWatch(self._context, self._text, key, timeout)

    def hold(
        self, key: Data, member: Data, ttl: timedelta, **given: Unpack[HoldOptions]
    ) -> AsyncHold:
        return AsyncHold(self._context, key, member, ttl, **given)

    def lock(
        self, key: Data, name: Data, ttl: timedelta, **given: Unpack[LockOptions]
    ) -> AsyncLease:
        return AsyncLease(self._context, key, name, None, ttl, **given)

    def semaphore(
        self, key: Data, slots: int, ttl: timedelta, **given: Unpack[SemaphoreOptions]
    ) -> AsyncLease:
        return AsyncLease(self._context, key, None, slots, ttl, **given)

    def try_lock(
        self, key: Data, name: Data, ttl: timedelta, **given: Unpack[LockOptions]
    ) -> AbstractAsyncContextManager[AsyncLease | None]:
        return _unless_refused_async(self.lock(key, name, ttl, **given))

    def try_semaphore(
        self, key: Data, slots: int, ttl: timedelta, **given: Unpack[SemaphoreOptions]
    ) -> AbstractAsyncContextManager[AsyncLease | None]:
        return _unless_refused_async(self.semaphore(key, slots, ttl, **given))

    async def reserve(
        self, budgets: Iterable[Budget], **given: Unpack[ReserveOptions]
    ) -> AsyncReservation:
        """If it is cancelled, the call is refunded."""
        return await AsyncReservation(self._context, budgets, **given)._reserve()
