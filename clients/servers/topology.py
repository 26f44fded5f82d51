"""One server, a pair, a pair under Sentinel or a cluster, and what an operator can do to them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial

from .resp import HOST, ServerError
from .server import Server, Settings
from .waiting import until

KINDS = ("single", "pair", "sentinel", "cluster")
SLOT_OF_B = 3300


class Topology:
    """In a cluster `primary` has the slot of the tag {b}, and `other` has that of {a}."""

    primary: Server
    replica: Server
    other: Server
    entry: Server
    """The one whose address a client is given."""

    def __init__(self, kind: str, settings: Settings, cleanup: ExitStack) -> None:
        self.kind, self.settings = kind, settings
        self.servers: list[Server] = []
        self._cleanup = cleanup

    async def _add(self, config: str = "", *, sentinel: bool = False) -> Server:
        server = Server(self.settings, config, sentinel=sentinel)
        self._cleanup.callback(server.close)
        await server.start()
        self.servers.append(server)
        return server

    async def start(self) -> None:
        if self.kind == "cluster":
            await self._start_cluster()
            return
        self.entry = self.primary = await self._add()
        if self.kind != "single":
            self.replica = await self._add(f"replicaof {HOST} {self.primary.port}")
            await self.await_replica()
        if self.kind == "sentinel":
            await self._start_sentinel()

    async def _start_sentinel(self) -> None:
        monitor = f"sentinel monitor expset {HOST} {self.primary.port} 1"
        # Only an order fails it over, however long a test freezes the primary.
        monitor += "\nsentinel down-after-milliseconds expset 600000"
        if self.settings.password:
            monitor += f'\nsentinel auth-pass expset "{self.settings.password}"'
        self.entry = await self._add(monitor, sentinel=True)
        # A busy machine must not send it into TILT mode, where it does nothing for 30 s.
        timing = ("tilt-trigger", 60_000, "info-period", 500)
        await self.entry.admin.send("SENTINEL", "DEBUG", *timing)

    async def _start_cluster(self) -> None:
        config = "cluster-enabled yes\ncluster-node-timeout 60000"
        nodes = [await self._add(config) for _ in range(3)]
        self.primary, self.other, self.replica = nodes
        self.entry = self.other
        # With equal epochs, the replica's claim after a takeover can lose to its dead primary's.
        for epoch, node in enumerate(nodes, 1):
            await node.admin.send("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        await self.primary.admin.send("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
        await self.other.admin.send("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
        for node, peer in zip(nodes, nodes[1:] + nodes[:1], strict=True):
            await node.admin.send("CLUSTER", "MEET", HOST, peer.port, peer.bus_port)
        primary_id = await self.primary.admin.send("CLUSTER", "MYID")
        await _until_says(self.replica, primary_id, "CLUSTER", "NODES")
        await self.replica.admin.send("CLUSTER", "REPLICATE", primary_id)
        for node in nodes:
            await _until_says(node, "cluster_state:ok", "CLUSTER", "INFO")
            # Gossip says that a node is a replica before the node itself says of whom.
            await _until_says(node, f"slave {primary_id}", "CLUSTER", "NODES")
        await self.await_replica()

    async def await_replica(self) -> None:
        await _until_says(self.primary, "state=online", "INFO", "replication")
        for write in ("INCR", "DEL"):
            await self.primary.admin.send(write, "{b}:replicated")
        await until("the replica", partial(self.primary.admin.send, "WAIT", 1, 100))

    async def fail_over(self) -> None:
        """Kills the primary once its replica has caught up, and promotes the replica."""
        await self._await_successor()
        self.primary.kill()
        await self.promote()

    async def switch_over(self) -> None:
        """A planned failover. The primary lives on as a replica, and keeps its connections."""
        await self._await_successor()
        old = self.primary
        if self.kind == "cluster":
            await self.replica.admin.send("CLUSTER", "FAILOVER")
            await _until_says(self.replica, "master", "ROLE")
        elif self.kind == "sentinel":
            await self._demote()
        else:
            await old.admin.send("FAILOVER")
        await _until_says(old, "slave", "ROLE")
        self.primary, self.replica = self.replica, old
        await self._await_known()

    async def _demote(self) -> None:
        # Sentinel would do it too, but only many seconds later.
        await _until_says(self.entry, "OK", "SENTINEL", "FAILOVER", "expset")
        await _until_says(self.replica, "master", "ROLE")
        await _until_says(self.primary, "OK", "REPLICAOF", HOST, self.replica.port)

    async def promote(self) -> None:
        """Promotes the replica of a primary that is frozen or dead."""
        self.primary, self.replica = self.replica, self.primary
        if self.kind == "cluster":
            await self.primary.admin.send("CLUSTER", "FAILOVER", "TAKEOVER")
        elif self.kind == "sentinel":
            await _until_says(self.entry, "OK", "SENTINEL", "FAILOVER", "expset")
        else:
            await self.primary.admin.send("REPLICAOF", "NO", "ONE")
        await self._await_known()

    async def _await_successor(self) -> None:
        await self.await_replica()
        if self.kind == "sentinel":
            await _until_says(self.entry, "'ok'", "SENTINEL", "REPLICAS", "expset")

    async def _await_known(self) -> None:
        """Until a client that asks where the primary is gets the right answer."""
        port = self.primary.port
        if self.kind == "cluster":
            await _until_says(self.other, f"8191, ['{HOST}', {port}", "CLUSTER", "SLOTS")
        elif self.kind == "sentinel":
            await _until_says(self.entry, f"'port', '{port}'", "SENTINEL", "MASTER", "expset")
        else:
            self.entry = self.primary

    async def open_slot(self) -> None:
        """Starts to migrate the slot of {b}, so that its missing keys are answered with ASK."""
        source, target = self.primary.admin, self.other.admin
        source_id, target_id = [await node.send("CLUSTER", "MYID") for node in (source, target)]
        await target.send("CLUSTER", "SETSLOT", SLOT_OF_B, "IMPORTING", source_id)
        await source.send("CLUSTER", "SETSLOT", SLOT_OF_B, "MIGRATING", target_id)

    async def move_slot(self) -> None:
        """Migrates the slot of {b} to the other primary, key by key."""
        await self.open_slot()
        source, target = self.primary.admin, self.other.admin
        target_id = await target.send("CLUSTER", "MYID")
        auth = ("AUTH", self.settings.password) if self.settings.password else ()
        while keys := await source.send("CLUSTER", "GETKEYSINSLOT", SLOT_OF_B, 1):
            await source.send("MIGRATE", HOST, self.other.port, keys[0], 0, 30_000, *auth)
            await asyncio.sleep(0.1)
        for node in (target, source):
            await node.send("CLUSTER", "SETSLOT", SLOT_OF_B, "NODE", target_id)


async def _until_says(server: Server, text: str, *command: object) -> None:
    async def says() -> bool:
        try:
            return text in str(await server.admin.send(*command))
        except (ServerError, OSError, EOFError):
            return False

    await until(f"{text} in the reply to {command}", says)


@asynccontextmanager
async def running(kind: str, settings: Settings) -> AsyncIterator[Topology]:
    with ExitStack() as cleanup:
        topology = Topology(kind, settings, cleanup)
        await topology.start()
        yield topology
