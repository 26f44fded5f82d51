"""Measures one flavour as a chat gateway would use it. It reads a process's clock as Linux does."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from statistics import median, quantiles
from typing import Any

from servers.resp import ServerError
from servers.server import Server, Settings
from servers.topology import Topology, running
from servers.waiting import Failure, until

from .driver import Driver, driving

TTL_SECONDS = 30
# The packages renew three times in a ttl, so this covers each hold once.
ROUND_SECONDS = TTL_SECONDS / 3
BULK_PATIENCE = 300
FEW_WATCHES = 50
CHANGES = 1000
LOCKS = 100
# One garbage collection can double a delay or a round's CPU, so each is the median of so many.
ROUNDS = 3

_POPULATE = """
for i = 0, ARGV[1] - 1 do
    redis.call('EXPSET.ADD', 'room:' .. i % ARGV[2], 'u' .. i, 600, 'HOLDER', ARGV[3])
end"""
_COUNT_LASTING_PAST = """
local count = 0
for room = 0, ARGV[1] - 1 do
    local rows = redis.call('EXPSET.MEMBERS', 'room:' .. room, 'WITHPTIME')
    for i = 2, #rows, 2 do
        if rows[i] > tonumber(ARGV[2]) then count = count + 1 end
    end
end
return count"""


@dataclass
class Figures:
    """Times are in seconds, and CPU is for one renewal."""

    delay_few: float = 0
    delay_many: float = 0
    cpu_by_hand: float = 0
    cpu: float = 0
    connections: int = 0
    cluster_connections: int = 0
    lost: int = 0
    false_events: int = 0
    keys_left: int = 0


@dataclass
class Gateway:
    language: str
    flavour: str
    holds: int
    figures: Figures

    @property
    def rooms(self) -> int:
        return self.holds // 10

    @property
    def waiters(self) -> int:
        return self.holds // 5

    def _items(self) -> dict[str, Any]:
        ttl = TTL_SECONDS * 1000
        return {"prefix": "room:", "rooms": self.rooms, "count": self.holds, "ttl": ttl}

    async def measure_alone(self) -> None:
        """The figures that need a quiet machine."""
        async with (
            running("single", Settings()) as single,
            driving(self.language, self.flavour, "bench") as driver,
        ):
            server = single.primary
            client = await driver.make("connect", topology="single", port=server.port)
            watched: dict[int, list[str]] = {}

            async def watch(prefix: str, rooms: int) -> None:
                made = await _open(driver, "watches", of=client, prefix=prefix, rooms=rooms)
                watched[made] = [f"{prefix}{room}" for room in range(rooms)]

            async def delay() -> float:
                return median([await _delay(driver, server, watched, 0.001) for _ in range(ROUNDS)])

            await watch("few:", FEW_WATCHES)
            for _ in range(5):  # A driver that is still cold would flatter the ratio.
                await _delay(driver, server, watched, gap=0)
            self.figures.delay_few = await delay()
            await watch("many:", self.rooms - FEW_WATCHES)
            await asyncio.sleep(0.5)  # What opening them left to do is not part of the delay.
            self.figures.delay_many = await delay()

    async def measure_beside_others(self) -> None:
        async with running("sentinel", Settings()) as pair:
            async with driving(self.language, self.flavour, "bench") as driver:
                await self._renew_by_hand(driver)
                await self._run_under_sentinel(driver, pair)
            expired_at = time.monotonic() + TTL_SECONDS
            async with (
                running("cluster", Settings()) as cluster,
                driving(self.language, self.flavour, "bench") as driver,
            ):
                *_, self.figures.cluster_connections = await self._load(driver, cluster)
            await pair.primary.admin.send("DEL", *_lock_keys())
            await asyncio.sleep(expired_at + 1 - time.monotonic())
            self.figures.keys_left = await pair.primary.admin.send("DBSIZE")

    async def _renew_by_hand(self, driver: Driver) -> None:
        holder = "web-1:4242:20300101T093000Z:9f2c41d7a0b3c5e8"
        async with running("single", Settings()) as single:
            client = await driver.make("connect", topology="single", port=single.entry.port)
            await single.primary.admin.send("EVAL", _POPULATE, 0, self.holds, self.rooms, holder)
            rounds = []
            for _ in range(ROUNDS):
                before = _cpu_seconds(driver)
                request = driver.send("renew", of=client, holder=holder, **self._items())
                renewed = await request.ok(BULK_PATIENCE)
                rounds.append((_cpu_seconds(driver) - before) / renewed)
            self.figures.cpu_by_hand = median(rounds)
            await driver.make("close", of=client)

    async def _load(self, driver: Driver, topology: Topology) -> tuple[int, int, int]:
        """Gives the holds, the watches, and the most connections that all this adds to a node."""
        nodes = [topology.primary, *([topology.other] if topology.kind == "cluster" else [])]
        for node in nodes:
            for key in _lock_keys():
                with suppress(ServerError):  # The other node has that key.
                    await node.admin.send("EXPSET.ADD", key, "job", "inf")
        client = await driver.make("connect", topology=topology.kind, port=topology.entry.port)
        before = {node: await _clients(node) for node in nodes}
        holds = await _open(driver, "holds", of=client, **self._items())
        watches = await _open(driver, "watches", of=client, prefix="room:", rooms=self.rooms)
        locks = {"prefix": "lock:", "rooms": LOCKS, "count": self.waiters, "ttl": 30_000}
        await _open(driver, "waiters", of=client, **locks)
        await self._await_waiters(nodes)
        return holds, watches, max([len(await _clients(node) - before[node]) for node in nodes])

    async def _await_waiters(self, nodes: list[Server]) -> None:
        async def in_line() -> bool:
            counts = [int((await node.info("expset"))["expset_waiting"]) for node in nodes]
            return sum(counts) == self.waiters

        await until("every waiter to be in line", in_line, BULK_PATIENCE / 3)

    async def _run_under_sentinel(self, driver: Driver, pair: Topology) -> None:
        figures = self.figures
        holds, watches, figures.connections = await self._load(driver, pair)
        # Like the pipeline by hand, it is measured once it is warm.
        await until("a round of renewals", lambda: self._has_renewed(pair.primary))
        figures.cpu = median([await _renewal_cpu(driver, pair.primary) for _ in range(ROUNDS)])

        await driver.pause(3)
        await pair.fail_over()
        unrenewed = self.holds - await self._count_renewed(pair.primary)
        figures.lost = max(unrenewed, (await driver.send("tally", of=holds).ok())["lost"])
        await self._await_waiters([pair.primary])

        async def untroubled() -> bool:
            tally = await driver.send("tally", of=watches).ok()
            figures.false_events = tally["events"]
            return bool(tally["troubled"] == 0 and (figures.lost or tally["members"] == self.holds))

        await until("every watch to be right again", untroubled)

    async def _has_renewed(self, server: Server) -> bool:
        return await _adds(server) >= 1.5 * self.holds

    async def _count_renewed(self, server: Server) -> int:
        """How many holds are renewed within a ttl from now. The rest have expired by then."""
        deadline = time.time() + TTL_SECONDS
        while True:
            await asyncio.sleep(2)
            arguments = (self.rooms, int(deadline * 1000))
            renewed: int = await server.admin.send("EVAL", _COUNT_LASTING_PAST, 0, *arguments)
            if renewed == self.holds or time.time() > deadline:
                return renewed


def _lock_keys() -> list[str]:
    return [f"lock:{number}" for number in range(LOCKS)]


async def _open(driver: Driver, op: str, **fields: Any) -> int:
    request = driver.send(op, **fields)
    await request.ok(BULK_PATIENCE)
    return request.id


async def _delay(
    driver: Driver, server: Server, watched: dict[int, list[str]], gap: float
) -> float:
    """The p99, from just before a change is sent until the application has it."""
    keys = [key for some in watched.values() for key in some]
    for number in range(CHANGES):
        key = keys[number * len(keys) // CHANGES if len(keys) > CHANGES else number % len(keys)]
        await server.admin.send("EXPSET.ADD", key, "m", 600, "VALUE", f"@{time.time_ns() // 1000}")
        await asyncio.sleep(gap)
    delays: list[float] = []

    async def complete() -> bool:
        for watches in watched:
            delays.extend(await driver.send("delays", of=watches).ok())
        return len(delays) >= CHANGES

    await until("every change to arrive", complete)
    if len(delays) > CHANGES:
        raise Failure(f"{CHANGES} changes were reported as {len(delays)}")
    return quantiles(delays, n=100)[-1] / 1e6


async def _renewal_cpu(driver: Driver, server: Server) -> float:
    cpu, adds = _cpu_seconds(driver), await _adds(server)
    await asyncio.sleep(ROUND_SECONDS)
    return (_cpu_seconds(driver) - cpu) / (await _adds(server) - adds)


async def _adds(server: Server) -> int:
    stats = {name.lower(): line for name, line in (await server.info("commandstats")).items()}
    return int(re.findall(r"\d+", stats["cmdstat_expset.add"])[0])


async def _clients(server: Server) -> set[str]:
    lines = (await server.admin.send("CLIENT", "LIST", "TYPE", "normal")).splitlines()
    return {line.split()[0] for line in lines if "name=sentinel-" not in line}


def _cpu_seconds(driver: Driver) -> float:
    # The clock that clock_getcpuclockid() gives. /proc counts only in ticks of 10 ms.
    return time.clock_gettime(~driver.process.pid << 3 | 2)
