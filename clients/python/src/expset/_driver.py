"""All that differs between redis-py's clients: blocking or asyncio, one server or a cluster."""

from contextlib import suppress
from typing import Any

import redis
import redis.asyncio
from redis.client import NEVER_DECODE

from ._arguments import Argument
from ._errors import explained

Command = tuple[bytes, ...]

Address = tuple[str, int] | None
"""A cluster's node, or None for whichever server the client's settings lead to."""

OLDEST_REDIS_PY = (5, 2)

# A connection that retried by itself would resend behind the package's back.
OWN_SETTINGS: dict[str, Any] = {
    "retry": None,
    "retry_on_error": [],
    "retry_on_timeout": False,
    "health_check_interval": 0,
    "decode_responses": False,
}


class Driver:
    def __init__(self, client: Any, is_async: bool) -> None:
        if redis.VERSION[:2] < OLDEST_REDIS_PY:
            raise RuntimeError(f"expset needs redis-py 5.2 or later, not {redis.__version__}")
        library: Any = redis.asyncio if is_async else redis
        # A pipeline is a subclass of its client, but has no replies to give until it is executed.
        if not isinstance(client, library.Redis | library.RedisCluster) or hasattr(
            client, "execute"
        ):
            raise TypeError(
                "Expset takes a Redis or a RedisCluster, and AsyncExpset their redis.asyncio "
                f"namesakes: got {type(client).__module__}.{type(client).__name__}. "
                "For a pipeline, use Expset(client).on(pipeline)"
            )
        self.client: Any = client
        self.is_async = is_async
        self.is_cluster = isinstance(client, library.RedisCluster)
        self._encoder = client.get_encoder()
        self._database: int | None = None

    def encode(self, argument: Argument) -> bytes:
        if isinstance(argument, str):
            return argument.encode(self._encoder.encoding, "surrogateescape")
        return bytes(self._encoder.encode(argument))

    def decode(self, data: bytes) -> str:
        """Bytes that are not text become surrogates, which `encode` turns back."""
        return data.decode(self._encoder.encoding, "surrogateescape")

    def command(self, *arguments: Argument) -> Command:
        return tuple(map(self.encode, arguments))

    async def result(self, returned: Any) -> Any:
        """The result of a redis-py call, given what the call returned."""
        return await returned if self.is_async else returned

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
        if self.is_async:
            await self.client.initialize()
        return sorted(self.client.get_primaries(), key=lambda node: node.name)

    async def selected_database(self) -> int | None:
        """Only a client with a single connection can have been moved by SELECT."""
        if getattr(self.client, "connection", None):
            # An outage is left to the helper. A refusal is not: a guess could misplace a lock.
            with suppress(redis.ConnectionError, redis.TimeoutError):
                self._database = int((await self.result(self.client.client_info()))["db"])
        return self._database

    async def new_connection(self, address: Address, database: int | None) -> Any:
        """One of redis-py's, with the client's settings. It is not yet connected."""
        client = self.client
        # A thread cannot be cancelled, so only a timeout frees it.
        timeout = None if self.is_async else 5
        own = OWN_SETTINGS | {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        if not self.is_cluster:
            settings = client.connection_pool
            own |= {} if database is None else {"db": database}
        elif address and (nodes := client.get_nodes()):
            node = client.get_node(*address) or nodes[0]
            settings = node if self.is_async else client.get_redis_connection(node).connection_pool
            own |= {"host": address[0], "port": address[1]}
        else:
            await self.primaries()
            raise redis.ConnectionError("the client did not know the cluster's nodes yet")
        return settings.connection_class(**settings.connection_kwargs | own)
