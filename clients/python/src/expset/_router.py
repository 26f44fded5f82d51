"""Which node has a key, and the package's connections to each node."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

import redis
from redis.crc import key_slot
from redis.exceptions import AskError, MovedError, SlotNotCoveredError

from ._connection import Connection, Retired
from ._driver import Address, Command, Driver
from ._runtime import Runtime, now

Purpose = Literal["commands", "inbox", "replicas"]

# Each lease that counts its replicas can block its connection for a moment.
BATCH_SIZES: dict[Purpose, int] = {"commands": 256, "inbox": 1, "replicas": 8}
REFRESH_SECONDS = 0.1
SENTINEL_SECONDS = 1.0
RECONNECT_SECONDS = 0.05


class Router:
    """Starts from the client's slot table. redis-py has no public way to reload that, and mends it
    only when the client is used, so what has changed since is kept here."""

    def __init__(
        self,
        runtime: Runtime,
        driver: Driver,
        database: int | None,
        patience: Callable[[], float],
        reconnected: Callable[[str], None],
    ) -> None:
        self.connections: dict[tuple[Address, Purpose], Connection] = {}
        self._runtime, self._driver, self._client = runtime, driver, driver.client
        self._database, self._patience, self._reconnected = database, patience, reconnected
        self._owners: dict[int, Address] = {}
        self._nodes: set[Address] = set()
        self._failed: set[tuple[Address, Purpose]] = set()
        self._asked: Address = None
        self._next_refresh = 0.0
        self._is_following_sentinel = False

    def slot(self, key: bytes) -> int:
        return key_slot(key) if self._driver.is_cluster else 0

    def node(self, key: bytes) -> Address:
        if not self._driver.is_cluster:
            return None
        if self._owners and (owner := self._owners.get(key_slot(key))):
            return owner
        try:
            node = self._client.get_node_from_key(key)
        except SlotNotCoveredError:
            # Any node will say so, or redirect.
            node = next(iter(self._client.get_nodes()), None)
        return (node.host, node.port) if node else None

    def connection(
        self,
        node: Address,
        purpose: Purpose = "commands",
        patience: Callable[[], float] | None = None,
    ) -> Connection:
        name = node, purpose
        last = self.connections.get(name)
        if last and not last.error:
            return last
        if last and last.link and not isinstance(last.error, Retired):
            self._failed.add(name)

        async def make() -> Any:
            # Thousands of retries must not become thousands of attempts to connect.
            if last_never_opened:
                await self._runtime.wait(self._runtime.event(), RECONNECT_SECONDS)
            return await self._driver.new_connection(node, self._database)

        def opened(address: str) -> None:
            if name in self._failed:
                self._failed.remove(name)
                self._reconnected(address)
            self._follow_sentinel()

        last_never_opened = bool(last and not last.link)
        self.connections[name] = Connection(
            self._runtime,
            self._driver,
            make,
            opened,
            patience or self._patience,
            BATCH_SIZES[purpose],
        )
        return self.connections[name]

    def follow(self, redirection: AskError, origin: Address) -> Address:
        """Where a MOVED or an ASK leads."""
        target = origin and self._address(redirection.host or origin[0], redirection.port)
        if isinstance(redirection, MovedError):
            self._owners[redirection.slot_id] = target
        return target

    def _address(self, host: str, port: int) -> Address:
        host, port = self._client.nodes_manager.remap_host_port(host, port)
        return host, port

    def refresh(self, failed: Address) -> None:
        """Asks another node who has the slots. Nothing waits for the answer."""
        if not failed or now() < self._next_refresh or self._runtime.is_ending:
            return
        self._next_refresh = now() + REFRESH_SECONDS
        known = self._nodes | {(node.host, node.port) for node in self._client.get_nodes()}
        self._asked = random.choice(list(known - {failed}) or [failed])
        self.connection(self._asked).send(self)

    def commands(self) -> Sequence[Command]:
        return [(b"CLUSTER", b"SLOTS")]

    def answered(self, replies: list[Any]) -> None:
        if isinstance(replies[0], Exception) or not (replies[0] and self._asked):
            return
        self._nodes = set()
        for first, last, *nodes in replies[0]:
            # A node that does not know its own address gives none.
            addresses = [
                self._address(host.decode() if host else self._asked[0], port)
                for host, port, *_ in nodes
            ]
            self._nodes.update(addresses)
            self._owners.update(dict.fromkeys(range(first, last + 1), addresses[0]))

    def _follow_sentinel(self) -> None:
        """A primary that Sentinel has replaced may not learn of it for a long time."""
        pool = getattr(self._client, "connection_pool", None)
        if getattr(pool, "is_master", False) and not self._is_following_sentinel:
            self._is_following_sentinel = True
            self._runtime.later(SENTINEL_SECONDS, self._start_asking_sentinel)

    def _start_asking_sentinel(self) -> None:
        def done() -> None:
            self._is_following_sentinel = False

        async def ask() -> None:
            primary = None
            with suppress(Exception):
                primary = await self._driver.result(
                    self._client.connection_pool.get_master_address()
                )
            with self._runtime.lock:
                for each in opened:
                    if primary and tuple(primary) != (each.link.host, each.link.port):
                        each.close(redis.ConnectionError("Sentinel has named another primary"))
                done()
                self._follow_sentinel()

        if opened := [each for each in self.connections.values() if each.link and not each.error]:
            self._runtime.spawn(ask(), done)
        else:
            done()
