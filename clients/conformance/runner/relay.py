"""A bad network between one client and its servers.

The relay has a port for each server. Where a reply names a server, as those of a cluster and of
Sentinel do, it puts its own port there, so a client cannot find a way round it.
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from servers.resp import HOST
from servers.server import Server

_COMMAND = re.compile(rb"(?:^|\r\n)\*\d+\r\n\$\d+\r\n")
# All these ports have five digits, so no length in the reply changes.
_ADDRESS = re.compile(rb"(127\.0\.0\.1|port)(\r\n:|\r\n\$5\r\n|[: ])(\d{5})\b")

Words = frozenset[bytes]


@dataclass
class Fault:
    """Strikes once, at the first command that has all these words."""

    action: str  # drop, delay or silence
    side: str  # request or reply
    words: Words
    seconds: float = 0
    struck: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(eq=False)
class _Link:
    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    reply_fault: Fault | None = None

    def close(self) -> None:
        self.client.close()
        self.server.close()


class Relay:
    def __init__(self) -> None:
        self.ports: dict[int, int] = {}
        self.faults: list[Fault] = []
        self.commands: list[Words] = []
        self.reply_bytes = 0
        self.refusing = False
        self.links: set[_Link] = set()
        self._listeners: list[asyncio.Server] = []
        self._sessions: set[asyncio.Task[None]] = set()
        self._audible = asyncio.Event()
        self._audible.set()
        self._healed = asyncio.Event()

    async def listen(self, servers: list[Server]) -> None:
        for server in servers:
            listener = await asyncio.start_server(partial(self._accept, server), HOST, 0)
            self._listeners.append(listener)
            self.ports[server.port] = listener.sockets[0].getsockname()[1]

    def silence(self) -> None:
        """Holds everything back, on new connections too, and closes nothing."""
        self._audible.clear()

    def cut(self) -> None:
        """Ends every session, linked to its server yet or not. Each closes its own sockets."""
        for session in self._sessions:
            session.cancel()

    def heal(self) -> None:
        """What was held back arrives now, as it would over TCP."""
        self.refusing = False
        self._audible.set()
        self._healed.set()
        self._healed = asyncio.Event()

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        self.cut()

    def _accept(
        self, server: Server, requests: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        if self.refusing or not server.alive:
            client.close()
            return
        session = asyncio.create_task(self._serve(server, requests, client))
        self._sessions.add(session)
        session.add_done_callback(self._sessions.discard)
        session.add_done_callback(lambda _: client.close())

    async def _serve(
        self, server: Server, requests: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        try:
            replies, upstream = await asyncio.open_connection(HOST, server.port)
        except OSError:
            return
        link = _Link(client, upstream)
        self.links.add(link)
        try:
            await asyncio.gather(self._send(link, requests), self._answer(link, replies))
        finally:
            self.links.discard(link)
            link.close()

    async def _send(self, link: _Link, requests: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await requests.read(1 << 16):
                await self._audible.wait()
                commands = [frozenset(c.split(b"\r\n")) for c in _COMMAND.split(data.upper())[1:]]
                if fault := self._take_fault(commands):
                    if fault.side == "reply":
                        link.reply_fault = fault
                    elif not await self._survives(fault):
                        break
                if link.server.is_closing():
                    break
                link.server.write(data)
                self.commands += commands
        await self._audible.wait()
        link.close()

    async def _answer(self, link: _Link, replies: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await replies.read(1 << 18):
                fault, link.reply_fault = link.reply_fault, None
                if fault and not await self._survives(fault):
                    break
                await self._audible.wait()
                if link.client.is_closing():
                    break
                self.reply_bytes += len(data)
                link.client.write(_ADDRESS.sub(self._own_address, data))
        await self._audible.wait()
        link.close()

    def _take_fault(self, commands: list[Words]) -> Fault | None:
        for fault in self.faults:
            if any(fault.words <= command for command in commands):
                self.faults.remove(fault)
                return fault
        return None

    async def _survives(self, fault: Fault) -> bool:
        fault.struck.set()
        if fault.action == "silence":
            await self._healed.wait()
        await asyncio.sleep(fault.seconds)
        return fault.action != "drop"

    def _own_address(self, found: re.Match[bytes]) -> bytes:
        port = int(found[3])
        return b"%b%b%d" % (found[1], found[2], self.ports.get(port, port))
