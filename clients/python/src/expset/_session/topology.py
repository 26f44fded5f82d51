"""Which server has a key, and how to reach it with the client's settings."""

import random
from contextlib import suppress
from typing import Any

import redis
from redis.crc import key_slot
from redis.exceptions import AskError, MovedError

from .._errors import is_transient, is_unknown_command, version_needed
from .job import Runtime, log, now
from .link import Address, Link, pack

SURVEY_SECONDS = 0.2
SENTINEL_SECONDS = 1.0

# A connection that retried by itself would resend behind the package's back.
NO_RETRIES: dict[str, Any] = {
    "retry": None,
    "retry_on_error": [],
    "retry_on_timeout": False,
    "health_check_interval": 0,
}


class Topology:
    """Keeps a slot map of its own, since the client mends its map only when the client is used."""

    def __init__(self, runtime: Runtime, database: int | None) -> None:
        self.runtime = runtime
        self._driver = runtime.driver
        self._client = runtime.driver.client
        self._database = {} if database is None else {"db": database}
        self._owners: dict[int, tuple[str, int]] = {}
        self._nodes: set[tuple[str, int]] = set()
        self._next_survey = 0.0
        self._sentinel_says: tuple[float, Any] = (0.0, None)
        self._version = (0, 0)

    def slot_of(self, key: bytes) -> int:
        return key_slot(key) if self._driver.is_cluster else 0

    def address_of(self, slot: int) -> Address:
        if not self._driver.is_cluster:
            return None
        if owner := self._owners.get(slot):
            return owner
        # If nobody is known to have the slot, any node will say so, or redirect.
        nodes = self._client.nodes_manager.slots_cache.get(slot) or self._client.get_nodes()
        return (nodes[0].host, nodes[0].port) if nodes else None

    async def connect(self, address: Address, patience: float) -> Link:
        settings, place = self._settings_for(address)
        connection = settings.connection_class(
            **settings.connection_kwargs
            | NO_RETRIES
            | self._driver.timeouts(patience)
            | self._database
            | place
        )
        link = Link(self._driver, connection)
        await link.open(patience)
        return link

    def _settings_for(self, address: Address) -> tuple[Any, dict[str, Any]]:
        if not self._driver.is_cluster:
            return self._client.connection_pool, {}
        nodes = self._client.get_nodes()
        if not (address and nodes):
            raise redis.ConnectionError("the client knows no node of the cluster")
        host, port = address
        node = self._client.get_node(host, port) or nodes[0]
        return self._driver.settings_of(node), {"host": host, "port": port}

    def follow(self, redirection: AskError, origin: Address) -> Address:
        """Where a MOVED or an ASK leads."""
        if not origin:
            return None
        target = self._remap(redirection.host or origin[0], redirection.port)
        if isinstance(redirection, MovedError):
            self._owners[redirection.slot_id] = target
        return target

    def _remap(self, host: str, port: int) -> tuple[str, int]:
        host, port = self._client.nodes_manager.remap_host_port(host, port)
        return host, port

    async def survey(self, failed: Address, patience: float) -> None:
        """Asks the other nodes who has the slots, after one could not be reached."""
        if not self._driver.is_cluster or now() < self._next_survey:
            return
        self._next_survey = now() + SURVEY_SECONDS
        known = self._nodes | {(node.host, node.port) for node in self._client.get_nodes()}
        others = [address for address in known if address != failed]
        for address in random.sample(others, min(len(others), 3)):
            try:
                link = await self.connect(address, patience)
                try:
                    ranges = await link.ask(pack([b"CLUSTER", b"SLOTS"]), patience)
                finally:
                    await link.close()
            except Exception as error:  # noqa: BLE001 - the next node may answer
                log.debug("%s:%d did not list the slots: %s", *address, error)
            else:
                return self._learn(ranges, address[0])

    def _learn(self, ranges: list[Any], asked_host: str) -> None:
        known = set()
        for first, last, *nodes in ranges:
            addresses = [
                self._remap(host.decode() if host else asked_host, port) for host, port, *_ in nodes
            ]
            known.update(addresses)
            self._owners.update(dict.fromkeys(range(first, last + 1), addresses[0]))
        self._nodes = known

    def is_superseded(self, link: Link) -> bool:
        """Whether Sentinel has named another primary. The old one may not know for a long time."""
        pool = getattr(link.connection, "connection_pool", None)
        if not getattr(pool, "is_master", False):
            return False
        with self.runtime.lock:
            if now() > max(self._next_survey, link.opened_at + SENTINEL_SECONDS):
                self._next_survey = float("inf")
                self._driver.spawn(self._ask_sentinel(pool))
        asked_at, primary = self._sentinel_says
        return asked_at > link.opened_at and primary != (link.connection.host, link.connection.port)

    async def _ask_sentinel(self, pool: Any) -> None:
        asked_at = now()
        try:
            with suppress(redis.RedisError):
                primary = await self._driver.result(pool.get_master_address())
                self._sentinel_says = asked_at, tuple(primary)
        finally:
            self._next_survey = now() + SENTINEL_SECONDS

    def answered(self, name: bytes) -> None:
        self._version = max(self._version, version_needed(name))

    def is_worth_retrying(self, name: bytes, error: Exception) -> bool:
        """A command that the server knew a moment ago is missing only while the module reloads."""
        if is_unknown_command(error):
            return self._version >= version_needed(name)
        return is_transient(error)
