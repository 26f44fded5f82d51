"""All that differs between redis-py's clients: blocking or asyncio, one server or a cluster."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, TypeVar

import redis
import redis.asyncio
from redis.client import NEVER_DECODE

from ._arguments import Argument
from ._errors import explaining_missing_module
from ._modes import finish

Event = TypeVar("Event", threading.Event, asyncio.Event)


class Driver(ABC, Generic[Event]):
    def __init__(self, client: Any, accepted: tuple[type, type]) -> None:
        # A pipeline is a subclass of its client, but has no replies to give until it is executed.
        if not isinstance(client, accepted) or hasattr(client, "execute"):
            raise TypeError(
                "Expset takes a Redis or a RedisCluster, and AsyncExpset their redis.asyncio "
                f"namesakes: got {type(client).__module__}.{type(client).__name__}"
            )
        self._client: Any = client
        self._encoding: str = self._client.get_encoder().encoding
        self.is_cluster = isinstance(client, redis.RedisCluster | redis.asyncio.RedisCluster)

    def encode(self, argument: Argument) -> bytes:
        if isinstance(argument, str):
            return argument.encode(self._encoding, "surrogateescape")
        return bytes(self._client.get_encoder().encode(argument))

    def decode(self, data: bytes) -> str:
        """Bytes that are not text become surrogates, which `encode` turns back."""
        return data.decode(self._encoding, "surrogateescape")

    async def send(self, command: str, *arguments: Argument, node: Any = None) -> Any:
        """Sends a command through the user's client, and returns the undecoded reply."""
        options = {NEVER_DECODE: True} | ({"target_nodes": node} if node else {})
        with explaining_missing_module(command):
            return await self.result(
                self._client.execute_command(command, *map(self.encode, arguments), **options)
            )

    async def primaries(self) -> list[Any]:
        """Each `node` that holds keys, in a fixed order."""
        if not self.is_cluster:
            return [None]
        await self._discover_nodes()
        return sorted(self._client.get_primaries(), key=lambda node: node.name)

    async def connection_for(self, key: bytes) -> "Connection":
        """A new connection to the key's primary, with the client's settings but not in its pool."""
        if self.is_cluster:
            await self._discover_nodes()
            settings = self._settings_of(self._client.get_node_from_key(key))
        else:
            settings = self._client.connection_pool
        return Connection(self, settings.connection_class(**settings.connection_kwargs))

    @abstractmethod
    async def _discover_nodes(self) -> None: ...

    @abstractmethod
    def _settings_of(self, node: Any) -> Any:
        """What has the node's `connection_class` and `connection_kwargs`."""

    @abstractmethod
    async def result(self, returned: Any) -> Any:
        """The result of a redis-py call, given what the call returned."""

    @abstractmethod
    def event(self) -> Event: ...

    @abstractmethod
    async def wait(self, event: Event, seconds: float) -> bool:
        """Waits at most that long, and says whether the event is set."""

    @abstractmethod
    def spawn(self, job: Coroutine[Any, Any, None]) -> Callable[[], object]:
        """Runs a job in the background. Returns what interrupts it, where that is possible."""


class BlockingDriver(Driver[threading.Event]):
    def __init__(self, client: redis.Redis | redis.RedisCluster) -> None:
        super().__init__(client, (redis.Redis, redis.RedisCluster))

    async def _discover_nodes(self) -> None:
        """The client's constructor did."""

    def _settings_of(self, node: Any) -> Any:
        return self._client.get_redis_connection(node).connection_pool

    async def result(self, returned: Any) -> Any:
        return returned

    def event(self) -> threading.Event:
        return threading.Event()

    async def wait(self, event: threading.Event, seconds: float) -> bool:
        return event.wait(seconds)

    def spawn(self, job: Coroutine[Any, Any, None]) -> Callable[[], object]:
        threading.Thread(target=finish, args=[job], name="expset", daemon=True).start()
        return lambda: None


class AsyncioDriver(Driver[asyncio.Event]):
    def __init__(self, client: redis.asyncio.Redis | redis.asyncio.RedisCluster) -> None:
        super().__init__(client, (redis.asyncio.Redis, redis.asyncio.RedisCluster))

    async def _discover_nodes(self) -> None:
        await self._client.initialize()

    def _settings_of(self, node: Any) -> Any:
        return node

    async def result(self, returned: Any) -> Any:
        return await returned

    def event(self) -> asyncio.Event:
        return asyncio.Event()

    async def wait(self, event: asyncio.Event, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
        return event.is_set()

    def spawn(self, job: Coroutine[Any, Any, None]) -> Callable[[], object]:
        return asyncio.create_task(job).cancel


class Connection:
    """One connection that reports its loss, where a client would reconnect and say nothing."""

    def __init__(self, driver: Driver[Any], connection: Any) -> None:
        self._result = driver.result
        self._connection = connection
        self.socket_timeout: float | None = connection.socket_timeout

    async def open(self) -> None:
        await self._result(self._connection.connect())

    async def send(self, command: str, *arguments: Argument) -> Any:
        with explaining_missing_module(command):
            # A health check that fails would reconnect.
            await self._result(
                self._connection.send_command(command, *arguments, check_health=False)
            )
            return await self._result(self._connection.read_response(disable_decoding=True))

    async def close(self) -> None:
        await self._result(self._connection.disconnect())
