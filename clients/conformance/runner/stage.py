"""The steps of a case that the runner takes itself: on the servers, and on the relay."""

import asyncio
import json
from collections import Counter
from typing import Any

from servers.resp import Connection, ServerError
from servers.server import Server
from servers.topology import Topology
from servers.waiting import until

from .relay import Fault, Link, Relay, Words

# Some libraries know an error by more than its code, so these start as the servers' do.
ERRORS = {
    "BUSY": "BUSY Redis is busy running a script.",
    "CLUSTERDOWN": "CLUSTERDOWN The cluster is down",
    "INBOXFULL": "INBOXFULL the inbox is full",
    "LOADING": "LOADING Redis is loading the dataset in memory",
    "MASTERDOWN": "MASTERDOWN Link with MASTER is down",
    "MISCONF": "MISCONF Errors writing to the AOF file",
    "NOINBOX": "NOINBOX no such inbox",
    "NOPERM": "NOPERM this user has no permissions to access one of the keys",
    "NOREPLICAS": "NOREPLICAS Not enough good replicas to write.",
    "OOM": "OOM command not allowed when used memory > 'maxmemory'.",
    "READONLY": "READONLY You can't write against a read only replica.",
    "TRYAGAIN": "TRYAGAIN Multiple keys request during rehashing of slot",
    "UNBLOCKED": "UNBLOCKED force unblock from blocking operation, instance state changed",
    "UNHEARDOF": "UNHEARDOF an error from a later server",
}


class Stage:
    """Each `do_` method is a step."""

    def __init__(self, topology: Topology, relay: Relay) -> None:
        self.topology, self.relay = topology, relay
        self.faults: list[Fault] = []
        # The case's own, so that SELECT and MULTI reach no other case.
        self._connections: dict[Server, Connection] = {}

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    async def _send(self, server: Server, *command: object) -> Any:
        return await self._connections.setdefault(server, server.connect()).send(*command)

    async def do_server(self, *command: object) -> Any:
        try:
            return await self._send(self.topology.primary, *command)
        except ServerError as error:
            if not str(error).startswith(("MOVED", "ASK")):
                raise
        await self._send(self.topology.other, "ASKING")
        return await self._send(self.topology.other, *command)

    async def do_info(self, field: str) -> int:
        return int((await self.topology.primary.info("expset"))[f"expset_{field}"])

    async def do_line(self, key: str) -> int:
        return len(await self.do_server("EXPSET.WAITERS", key, "COUNT", 10_000))

    async def do_renewed(self, key: str, member: str) -> None:
        first = await self.do_server("EXPSET.PEXPIRETIME", key, member)

        async def moved() -> bool:
            deadline = await self.do_server("EXPSET.PEXPIRETIME", key, member)
            if deadline < 0:
                raise ServerError(f"{member} is not live")
            return bool(deadline > first)

        await until("a renewal", moved)

    async def do_fill(self, key: str, count: int, size: int) -> None:
        for number in range(count):
            await self.do_server("EXPSET.ADD", key, f"m{number}", 600, "VALUE", "x" * size)

    async def do_freeze(self) -> None:
        self.topology.primary.freeze()

    async def do_thaw(self) -> None:
        self.topology.primary.thaw()

    async def do_kill(self) -> None:
        self.close()
        self.topology.primary.kill()

    async def do_restart(self) -> None:
        self.close()
        await self.topology.primary.restart()

    async def do_failover(self) -> None:
        await self.topology.fail_over()

    async def do_switchover(self) -> None:
        await self.topology.switch_over()

    async def do_migrating(self) -> None:
        await self.topology.open_slot()

    async def do_reshard(self) -> None:
        await self.topology.move_slot()

    async def do_sleep(self, ms: int) -> None:
        await asyncio.sleep(ms / 1000)

    def _arm(self, fault: Fault) -> None:
        self.faults.append(fault)
        self.relay.faults.append(fault)

    async def do_drop(self, side: str, *words: object) -> None:
        self._arm(Fault("drop", side, _as_words(words)))

    async def do_delay(self, side: str, *words: object, by: int) -> None:
        self._arm(Fault("delay", side, _as_words(words), seconds=by / 1000))

    async def do_silence(self, side: str, *words: object) -> None:
        if side == "all":
            self.relay.silent.update(self.topology.servers)
        elif side == "primary":
            self.relay.silent.add(self.topology.primary)
        else:
            self._arm(Fault("silence", side, _as_words(words)))

    async def do_reject(self, *words: object, errors: str, always: bool = False) -> None:
        for code in errors.split(","):
            await self.do_answer(*words, reply={"err": ERRORS[code]}, always=always)

    async def do_answer(self, *words: object, reply: object, always: bool = False) -> None:
        answer = json.dumps(reply)
        self._arm(Fault("answer", "request", _as_words(words), answer=answer, lasts=always))

    async def do_struck(self) -> None:
        for fault in self.faults:
            await fault.struck.wait()

    async def do_cut(self) -> None:
        self.relay.cut()

    async def do_abandon(self, name: str) -> None:
        for link in self.relay.links:
            if name.encode() in link.names:
                link.abandon()

    async def do_refuse(self) -> None:
        self.relay.refusing = True
        self.relay.cut()

    async def do_heal(self) -> None:
        self.relay.heal()

    async def do_sent(self, *words: object) -> int:
        wanted = _as_words(words)
        return sum(wanted <= command for command in self.relay.commands)

    async def do_traffic(self) -> dict[str, int]:
        def most_to_a_node(links: list[Link]) -> int:
            return max(Counter(link.node for link in links).values(), default=0)

        links = list(self.relay.links)
        ours = [link for link in links if any(n.startswith(b"EXPSET.") for n in link.names)]
        return {
            "connections": most_to_a_node(ours),
            "others": most_to_a_node([link for link in links if link not in ours]),
            "opened": self.relay.opened,
            "bytes": self.relay.reply_bytes,
        }

    async def do_recount(self) -> None:
        self.relay.commands.clear()
        self.relay.reply_bytes = self.relay.opened = 0


def _as_words(words: tuple[object, ...]) -> Words:
    return frozenset(str(word).upper().encode() for word in words)
