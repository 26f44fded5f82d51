"""All that differs between redis-py's clients: blocking or asyncio, one server or a cluster."""

import asyncio
import contextvars
import math
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, TypeVar

import redis
import redis.asyncio
from redis.client import NEVER_DECODE

from ._arguments import Argument
from ._errors import explained
from ._modes import finish

Event = TypeVar("Event", threading.Event, asyncio.Event)

Command = tuple[bytes, ...]


class Driver(ABC, Generic[Event]):
    def __init__(self, client: Any, accepted: tuple[type, type]) -> None:
        # A pipeline is a subclass of its client, but has no replies to give until it is executed.
        if not isinstance(client, accepted) or hasattr(client, "execute"):
            raise TypeError(
                "Expset takes a Redis or a RedisCluster, and AsyncExpset their redis.asyncio "
                f"namesakes: got {type(client).__module__}.{type(client).__name__}. "
                "For a pipeline, use Expset(client).on(pipeline)"
            )
        self.client: Any = client
        self._encoder = self.client.get_encoder()
        self.is_cluster = isinstance(client, redis.RedisCluster | redis.asyncio.RedisCluster)

    def encode(self, argument: Argument) -> bytes:
        if isinstance(argument, str):
            return argument.encode(self._encoder.encoding, "surrogateescape")
        return bytes(self._encoder.encode(argument))

    def decode(self, data: bytes) -> str:
        """Bytes that are not text become surrogates, which `encode` turns back."""
        return data.decode(self._encoder.encoding, "surrogateescape")

    def command(self, name: str, *arguments: Argument) -> Command:
        return (name.encode(), *map(self.encode, arguments))

    async def send(self, command: Command, node: Any = None) -> Any:
        """Sends a command through the user's client, and returns the undecoded reply."""
        options = {NEVER_DECODE: True} | ({"target_nodes": node} if node else {})
        try:
            return await self.result(
                self.client.execute_command(command[0].decode(), *command[1:], **options)
            )
        except redis.RedisError as error:
            raise explained(error, command[0])  # noqa: B904 - a new error has its cause already

    async def primaries(self) -> list[Any]:
        """Each `node` that holds keys, in a fixed order."""
        if not self.is_cluster:
            return [None]
        await self.discover_nodes()
        return sorted(self.client.get_primaries(), key=lambda node: node.name)

    @abstractmethod
    async def discover_nodes(self) -> None: ...

    @abstractmethod
    def settings_of(self, node: Any) -> Any:
        """What has a cluster node's `connection_class` and `connection_kwargs`."""

    @abstractmethod
    async def selected_database(self) -> int | None:
        """Only a client with a single connection can have been moved by SELECT."""

    @abstractmethod
    def home(self) -> Hashable:
        """The process or event loop, outside which connections and jobs are of no use."""

    @abstractmethod
    async def result(self, returned: Any) -> Any:
        """The result of a redis-py call, given what the call returned."""

    @abstractmethod
    def event(self) -> Event: ...

    @abstractmethod
    async def wait(self, event: Event, seconds: float) -> bool:
        """Waits at most that long, and says whether the event is set."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def spawn(self, job: Coroutine[Any, Any, None]) -> Callable[[], bool]:
        """Runs a job in the background. Returns what tells whether it is still running."""

    @abstractmethod
    def timeouts(self, patience: float) -> dict[str, float | None]:
        """The settings for a connection that the methods below will use."""

    @abstractmethod
    async def bounded(self, returned: Any, patience: float) -> Any:
        """Like `result`, for a call on such a connection."""

    @abstractmethod
    async def read(self, connection: Any, count: int, patience: float, into: list[Any]) -> None:
        """Reads replies, with the server's errors among them. Each gets the whole patience."""

    @abstractmethod
    async def read_if_any(self, connection: Any, seconds: float, patience: float) -> list[Any]:
        """One reply if it comes in time, or else none. The connection stays open."""

    @abstractmethod
    async def disconnect(self, connection: Any) -> None: ...


class BlockingDriver(Driver[threading.Event]):
    def __init__(self, client: redis.Redis | redis.RedisCluster) -> None:
        super().__init__(client, (redis.Redis, redis.RedisCluster))

    async def discover_nodes(self) -> None:
        """The client's constructor did."""

    def settings_of(self, node: Any) -> Any:
        return self.client.get_redis_connection(node).connection_pool

    async def selected_database(self) -> int | None:
        if getattr(self.client, "connection", None):
            with suppress(redis.ResponseError):
                return int(self.client.client_info()["db"])
        return None

    def home(self) -> Hashable:
        return os.getpid()

    async def result(self, returned: Any) -> Any:
        return returned

    def event(self) -> threading.Event:
        return threading.Event()

    async def wait(self, event: threading.Event, seconds: float) -> bool:
        return event.wait(seconds)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251 - there is no event loop

    def spawn(self, job: Coroutine[Any, Any, None]) -> Callable[[], bool]:
        thread = threading.Thread(target=finish, args=[job], name="expset", daemon=True)
        thread.start()
        return thread.is_alive

    def timeouts(self, patience: float) -> dict[str, float | None]:
        return {"socket_timeout": patience, "socket_connect_timeout": patience}

    async def bounded(self, returned: Any, patience: float) -> Any:
        return returned

    async def read(self, connection: Any, count: int, patience: float, into: list[Any]) -> None:
        for _ in range(count):
            try:
                into.append(connection.read_response(disable_decoding=True, timeout=patience))
            except redis.ResponseError as error:
                into.append(error.with_traceback(None))

    async def read_if_any(self, connection: Any, seconds: float, patience: float) -> list[Any]:
        replies: list[Any] = []
        if connection.can_read(timeout=seconds):
            await self.read(connection, 1, patience, replies)
        return replies

    async def disconnect(self, connection: Any) -> None:
        connection.disconnect()


@asynccontextmanager
async def _timeout(seconds: float) -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(seconds) as timeout:
            yield timeout
    except TimeoutError:
        raise redis.TimeoutError(f"Timeout: no answer from the server in {seconds:.3g} s") from None


class AsyncioDriver(Driver[asyncio.Event]):
    def __init__(self, client: redis.asyncio.Redis | redis.asyncio.RedisCluster) -> None:
        super().__init__(client, (redis.asyncio.Redis, redis.asyncio.RedisCluster))

    async def discover_nodes(self) -> None:
        await self.client.initialize()

    def settings_of(self, node: Any) -> Any:
        return node

    async def selected_database(self) -> int | None:
        if getattr(self.client, "single_connection_client", False):
            with suppress(redis.ResponseError):
                return int((await self.client.client_info())["db"])
        return None

    def home(self) -> Hashable:
        return asyncio.get_running_loop()

    async def result(self, returned: Any) -> Any:
        return await returned

    def event(self) -> asyncio.Event:
        return asyncio.Event()

    async def wait(self, event: asyncio.Event, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
        return event.is_set()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def spawn(self, job: Coroutine[Any, Any, None]) -> Callable[[], bool]:
        # A shared job must not keep the context of the request that happened to start it.
        task = asyncio.create_task(job, name="expset", context=contextvars.Context())
        return lambda: not task.done()

    def timeouts(self, patience: float) -> dict[str, float | None]:
        return {"socket_timeout": None, "socket_connect_timeout": None}

    async def bounded(self, returned: Any, patience: float) -> Any:
        async with _timeout(patience):
            return await returned

    async def read(self, connection: Any, count: int, patience: float, into: list[Any]) -> None:
        clock = asyncio.get_running_loop().time
        async with _timeout(patience) as timeout:
            started = clock()
            for _ in range(count):
                try:
                    into.append(await connection.read_response(disable_decoding=True))
                except redis.ResponseError as error:
                    into.append(error.with_traceback(None))
                # A new timer for each reply would cost more than the reply.
                if clock() - started > patience / 10 and not timeout.expired():
                    started = clock()
                    timeout.reschedule(started + patience)

    async def read_if_any(self, connection: Any, seconds: float, patience: float) -> list[Any]:
        try:
            async with asyncio.timeout(seconds):
                reply = await connection.read_response(
                    disable_decoding=True, timeout=math.inf, disconnect_on_error=False
                )
        except TimeoutError:
            return []
        except redis.ResponseError as error:
            return [error]
        return [reply]

    async def disconnect(self, connection: Any) -> None:
        await connection.disconnect(nowait=True)
