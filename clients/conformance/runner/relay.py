"""A bad network between one client and its servers.

The relay has a port for each server. Where a reply names a server, as those of a cluster and of
Sentinel do, it puts its own port there, so a client cannot find a way round it. TLS ends at the
relay, which has to read the commands.
"""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from ssl import SSLContext

from servers.resp import HOST, encode
from servers.server import Server

# All these ports have five digits, so no length in the reply changes.
_ADDRESS = re.compile(rb"(127\.0\.0\.1|port)(\r\n:|\r\n\$5\r\n|[: ])(\d{5})\b")
_ECHO = b"return cjson.decode(ARGV[1])"

Words = frozenset[bytes]


@dataclass(eq=False)
class Fault:
    """Strikes at the first command, or the first message from an inbox, with all these words."""

    action: str  # drop, delay, silence or answer
    side: str  # request, reply or message
    words: Words
    seconds: float = 0
    answer: str = ""
    """JSON, as a script would return it."""
    lasts: bool = False
    struck: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(eq=False)
class Link:
    node: Server
    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    names: set[bytes] = field(default_factory=set)
    """Of the commands that it has carried."""
    reply_fault: Fault | None = None
    abandoned: bool = False

    def close(self) -> None:
        self.client.close()
        self.server.close()

    def abandon(self) -> None:
        """The server sees it close, and the client does not."""
        self.abandoned = True
        self.server.close()


class Relay:
    def __init__(self) -> None:
        self.ports: dict[int, int] = {}
        self.faults: list[Fault] = []
        self.commands: list[Words] = []
        self.reply_bytes = 0
        self.opened = 0
        self.refusing = False
        self.silent: set[Server] = set()
        """Their traffic is held back, on new connections too, and nothing is closed."""
        self.links: set[Link] = set()
        self._listeners: list[asyncio.Server] = []
        self._sessions: set[asyncio.Task[None]] = set()
        self._healed = asyncio.Event()

    async def listen(self, servers: Iterable[Server], tls: SSLContext | None) -> None:
        for server in servers:
            listener = await asyncio.start_server(partial(self._accept, server), HOST, 0, ssl=tls)
            self._listeners.append(listener)
            self.ports[server.port] = listener.sockets[0].getsockname()[1]

    def cut(self) -> None:
        """Ends every session, linked to its server yet or not. Each closes its own sockets."""
        for session in self._sessions:
            session.cancel()

    def heal(self) -> None:
        """What was held back arrives now, as it would over TCP."""
        self.refusing = False
        self.silent.clear()
        self.faults = [fault for fault in self.faults if not fault.lasts]
        self._healed.set()
        self._healed = asyncio.Event()

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        self.cut()

    def _accept(
        self, node: Server, requests: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        self.opened += 1
        if self.refusing or not node.alive:
            client.close()
            return
        session = asyncio.create_task(self._serve(node, requests, client))
        self._sessions.add(session)
        session.add_done_callback(self._sessions.discard)
        session.add_done_callback(lambda _: client.close())

    async def _serve(
        self, node: Server, requests: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        try:
            replies, upstream = await asyncio.open_connection(HOST, node.port)
        except OSError:
            return
        link = Link(node, client, upstream)
        self.links.add(link)
        try:
            await asyncio.gather(self._send(link, requests), self._answer(link, replies))
        finally:
            self.links.discard(link)
            link.close()

    async def _send(self, link: Link, requests: asyncio.StreamReader) -> None:
        with suppress(OSError, EOFError):
            while True:
                command = await _read_command(requests)
                await self._audible(link)
                words = frozenset(word.upper() for word in command)
                link.names.add(command[0].upper())
                if fault := self._take_fault(words, "request", "reply"):
                    if fault.side == "reply":
                        link.reply_fault = fault
                    elif not await self._survives(fault):
                        break
                    if fault.answer:
                        # The server itself gives it, so it has its place among the replies.
                        command = [b"EVAL", _ECHO, b"0", fault.answer.encode()]
                if not link.server.is_closing():
                    link.server.write(encode(command))
                    self.commands.append(words)
        await self._audible(link)
        link.close()

    async def _answer(self, link: Link, replies: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await replies.read(1 << 18):
                fault, link.reply_fault = link.reply_fault, None
                if not fault and b"EXPSET.RECEIVE" in link.names:
                    fault = self._take_fault(frozenset(data.upper().split(b"\r\n")), "message")
                if fault and not await self._survives(fault):
                    break
                await self._audible(link)
                if link.client.is_closing():
                    break
                self.reply_bytes += len(data)
                link.client.write(_ADDRESS.sub(self._own_address, data))
        await self._audible(link)
        if not link.abandoned:
            link.close()

    async def _audible(self, link: Link) -> None:
        while link.node in self.silent:
            await self._healed.wait()

    def _take_fault(self, words: Words, *sides: str) -> Fault | None:
        for fault in self.faults:
            if fault.side in sides and fault.words <= words:
                if not fault.lasts:
                    self.faults.remove(fault)
                return fault
        return None

    async def _survives(self, fault: Fault) -> bool:
        fault.struck.set()
        if fault.action == "silence":
            await self._healed.wait()
        elif fault.action == "delay":
            await asyncio.sleep(fault.seconds)
        return fault.action != "drop"

    def _own_address(self, found: re.Match[bytes]) -> bytes:
        port = int(found[3])
        return b"%b%b%d" % (found[1], found[2], self.ports.get(port, port))


async def _read_command(requests: asyncio.StreamReader) -> list[bytes]:
    async def length() -> int:
        return int((await requests.readuntil(b"\r\n"))[1:])

    return [(await requests.readexactly(await length() + 2))[:-2] for _ in range(await length())]
