"""Measures one flavour as a chat gateway would use it. It reads /proc, so it needs Linux."""

import asyncio
import re
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from .driver import Driver, driving
from servers.server import Server
from servers.topology import Topology, running
from servers.waiting import until

TTL_SECONDS = 30
# The packages renew three times in a ttl, so this covers each hold once.
RENEWAL_SECONDS = TTL_SECONDS / 3
BULK_PATIENCE = 300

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
    holds: int
    rooms: int
    connections: int = 0
    threads: int = 0
    idle_commands: float = 0
    idle_commands_shared: float = 0
    cpu_by_hand: float = 0
    cpu: float = 0
    cpu_with_watches: float = 0
    """These three are in seconds for each renewal."""
    bytes_per_hold: float = 0
    lost: int = 0
    false_events: int = 0

    def bulk(self) -> dict[str, Any]:
        ttl = TTL_SECONDS * 1000
        return {"prefix": "room:", "rooms": self.rooms, "count": self.holds, "ttl": ttl}


async def measure(language: str, flavour: str, holds: int, rooms: int) -> Figures:
    figures = Figures(holds, rooms)
    async with running("single") as single, driving(language, flavour, "bench") as driver:
        client = await driver.make("connect", topology="single", port=single.entry.port)
        figures.cpu_by_hand = await _renew_by_hand(driver, client, single.primary, figures)
        await _open(driver, "watches", of=client, prefix="hall:{all}:", rooms=rooms)
        figures.idle_commands_shared = (await _observe(driver, single.primary, 3)).other_rate
    async with running("sentinel") as pair, driving(language, flavour, "bench") as driver:
        await _run_gateway(driver, pair, figures)
    return figures


async def _run_gateway(driver: Driver, pair: Topology, figures: Figures) -> None:
    client = await driver.make("connect", topology="sentinel", port=pair.entry.port)
    memory, threads = await _memory(driver), _status(driver, "Threads")
    holds = await _open(driver, "holds", of=client, **figures.bulk())
    figures.cpu = (await _observe(driver, pair.primary, RENEWAL_SECONDS)).cpu_per_renewal
    figures.threads = _status(driver, "Threads") - threads
    figures.bytes_per_hold = (await _memory(driver) - memory) / figures.holds

    watches = await _open(driver, "watches", of=client, prefix="room:", rooms=figures.rooms)
    idle = await _observe(driver, pair.primary, RENEWAL_SECONDS)
    figures.cpu_with_watches, figures.idle_commands = idle.cpu_per_renewal, idle.other_rate
    figures.connections = await _connections(pair.primary)

    await driver.pause(3)
    await pair.fail_over()
    await pair.primary.unload()
    await asyncio.sleep(1)
    await pair.primary.load()
    unrenewed = figures.holds - await _await_renewals(pair.primary, figures)
    figures.lost = max(unrenewed, (await driver.send("tally", of=holds).ok())["lost"])

    async def untroubled() -> bool:
        tally = await driver.send("tally", of=watches).ok()
        figures.false_events = tally["events"]
        return bool(tally["troubled"] == 0 and (figures.lost or tally["members"] == figures.holds))

    await until("every watch to be right again", untroubled)
    figures.connections = max(figures.connections, await _connections(pair.primary))


async def _open(driver: Driver, op: str, **fields: Any) -> int:
    request = driver.send(op, **fields)
    await request.ok(BULK_PATIENCE)
    # What the opening left to do is not part of the steady state.
    await asyncio.sleep(1)
    return request.id


async def _renew_by_hand(driver: Driver, client: int, server: Server, figures: Figures) -> float:
    holder = "0123456789abcdef" * 2
    await server.admin.send("EVAL", _POPULATE, 0, figures.holds, figures.rooms, holder)
    rounds = []
    for _ in range(3):
        before = _cpu_seconds(driver)
        renewed = await driver.send("renew", of=client, holder=holder, **figures.bulk()).ok()
        rounds.append((_cpu_seconds(driver) - before) / renewed)
    return float(median(rounds))


@dataclass
class _Observation:
    cpu_per_renewal: float
    other_rate: float
    """Commands a second, apart from renewals, and what the runner, Sentinel and a replica send."""


async def _observe(driver: Driver, server: Server, seconds: float) -> _Observation:
    await server.admin.send("CONFIG", "RESETSTAT")
    cpu, began = _cpu_seconds(driver), time.monotonic()
    await asyncio.sleep(seconds)
    stats = await server.info("commandstats")
    cpu, elapsed = _cpu_seconds(driver) - cpu, time.monotonic() - began
    calls = {
        name.removeprefix("cmdstat_").lower(): int(re.findall(r"\d+", line)[0])
        for name, line in stats.items()
    }
    renewals = calls.pop("expset.add", 0)
    # The module runs XINFO itself, for each feed in a FEEDCHECK.
    not_ours = ("config|resetstat", "info", "publish", "replconf", "xinfo|stream")
    others = sum(count for name, count in calls.items() if name not in not_ours)
    return _Observation(cpu / max(renewals, 1), others / elapsed)


async def _await_renewals(server: Server, figures: Figures) -> int:
    """How many holds are renewed within a ttl from now. The rest have expired by then."""
    deadline = time.time() + TTL_SECONDS
    while True:
        await asyncio.sleep(1)
        arguments = (figures.rooms, int(deadline * 1000))
        renewed: int = await server.admin.send("EVAL", _COUNT_LASTING_PAST, 0, *arguments)
        if renewed == figures.holds or time.time() > deadline:
            return renewed


async def _connections(server: Server) -> int:
    lines = (await server.admin.send("CLIENT", "LIST", "TYPE", "normal")).splitlines()
    return sum("name=sentinel-" not in line and "cmd=client|list" not in line for line in lines)


async def _memory(driver: Driver) -> int:
    heap: int | None = await driver.send("memory").ok()
    return _status(driver, "VmRSS") * 1024 if heap is None else heap


def _status(driver: Driver, field: str) -> int:
    status = Path(f"/proc/{driver.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0])


def _cpu_seconds(driver: Driver) -> float:
    # The clock that clock_getcpuclockid() gives. /proc counts only in ticks of 10 ms.
    return time.clock_gettime(~driver.process.pid << 3 | 2)
