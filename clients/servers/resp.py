"""The tests' own way to the servers. It depends on no library that is under test."""

import asyncio
from ssl import SSLContext
from typing import Any

HOST = "127.0.0.1"


class ServerError(Exception):
    pass


class Connection:
    def __init__(self, port: int, password: str | None, tls: SSLContext | None) -> None:
        self._port, self._password, self._tls = port, password, tls
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._turn = asyncio.Lock()

    async def send(self, *command: object) -> Any:
        async with self._turn:
            # Sentinel closes the clients of a server whose role it changes.
            if self._streams and self._streams[0].at_eof():
                self.close()
            try:
                if not self._streams:
                    self._streams = await asyncio.open_connection(HOST, self._port, ssl=self._tls)
                    if self._password:
                        await _exchange(*self._streams, ("AUTH", self._password))
                reply = await _exchange(*self._streams, command)
            except BaseException:
                self.close()
                raise
        if isinstance(reply, ServerError):
            raise reply
        return reply

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None


def encode(words: list[bytes]) -> bytes:
    body = b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)
    return b"*%d\r\n%b" % (len(words), body)


async def _exchange(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, command: tuple[object, ...]
) -> Any:
    writer.write(encode([str(word).encode() for word in command]))
    return await _read(reader)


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
