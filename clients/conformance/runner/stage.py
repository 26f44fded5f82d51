"""The steps of a case that the runner takes itself: on the servers, and on the relay."""

import asyncio
from typing import Any

from .relay import Fault, Relay, Words
from servers.resp import Connection, ServerError
from servers.topology import Topology
from servers.waiting import until


class Stage:
    """Each `do_` method is a step."""

    def __init__(self, topology: Topology, relay: Relay) -> None:
        self.topology, self.relay = topology, relay
        self.faults: list[Fault] = []
        # The case's own, so that SELECT and MULTI reach no other case.
        self._connections: dict[int, Connection] = {}

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    async def _send(self, port: int, *command: object) -> Any:
        return await self._connections.setdefault(port, Connection(port)).send(*command)

    async def do_server(self, *command: object) -> Any:
        try:
            return await self._send(self.topology.primary.port, *command)
        except ServerError as error:
            if not str(error).startswith("MOVED"):
                raise
            return await self._send(int(str(error).rpartition(":")[2]), *command)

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

    async def do_unload(self) -> None:
        await self.topology.primary.unload()

    async def do_load(self) -> None:
        await self.topology.primary.load()

    async def do_restart(self) -> None:
        self.close()
        await self.topology.primary.restart()

    async def do_failover(self) -> None:
        await self.topology.fail_over()

    async def do_reshard(self) -> None:
        await self.topology.move_slot()

    async def do_sleep(self, ms: int) -> None:
        await asyncio.sleep(ms / 1000)

    def _arm(self, action: str, side: str, words: tuple[object, ...], ms: int = 0) -> None:
        fault = Fault(action, side, _as_words(words), ms / 1000)
        self.faults.append(fault)
        self.relay.faults.append(fault)

    async def do_drop(self, side: str, *words: object) -> None:
        self._arm("drop", side, words)

    async def do_delay(self, side: str, *words: object, by: int) -> None:
        self._arm("delay", side, words, by)

    async def do_silence(self, side: str, *words: object) -> None:
        if side == "all":
            self.relay.silence()
        else:
            self._arm("silence", side, words)

    async def do_struck(self) -> None:
        for fault in self.faults:
            await fault.struck.wait()

    async def do_cut(self) -> None:
        self.relay.cut()

    async def do_refuse(self) -> None:
        self.relay.refusing = True
        self.relay.cut()

    async def do_heal(self) -> None:
        self.relay.heal()

    async def do_sent(self, *words: object) -> int:
        wanted = _as_words(words)
        return sum(wanted <= command for command in self.relay.commands)

    async def do_traffic(self) -> dict[str, int]:
        relay = self.relay
        return {"connections": len(relay.links), "bytes": relay.reply_bytes}

    async def do_recount(self) -> None:
        self.relay.commands.clear()
        self.relay.reply_bytes = 0


def _as_words(words: tuple[object, ...]) -> Words:
    return frozenset(str(word).upper().encode() for word in words)
