"""The runner's own way to the servers. It depends on no library that is under test."""

import asyncio
from typing import Any

HOST = "127.0.0.1"


class ServerError(Exception):
    pass


class Connection:
    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._turn = asyncio.Lock()

    async def send(self, *command: object) -> Any:
        words = [str(word).encode() for word in command]
        async with self._turn:
            self._streams = self._streams or await asyncio.open_connection(HOST, self._port)
            reader, writer = self._streams
            body = b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)
            writer.write(b"*%d\r\n%b" % (len(words), body))
            try:
                reply = await _read(reader)
            except BaseException:
                self.close()
                raise
        if isinstance(reply, ServerError):
            raise reply
        return reply

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None


async def _read(reader: asyncio.StreamReader) -> Any:
    line = (await reader.readuntil(b"\r\n"))[:-2].decode()
    kind, rest = line[0], line[1:]
    if kind == "+":
        return rest
    if kind == "-":
        return ServerError(rest)
    number = int(rest)
    if kind == ":":
        return number
    if number < 0:
        return None
    if kind == "$":
        return (await reader.readexactly(number + 2))[:-2].decode(errors="replace")
    return [await _read(reader) for _ in range(number)]
