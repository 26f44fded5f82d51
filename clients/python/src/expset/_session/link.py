"""A connection of the package's own."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import redis

from .._driver import Driver
from .job import now

PATIENCE = 5.0
"""How long a server may be silent before its connection is given up."""

Address = tuple[str, int] | None
"""A cluster's node, or None for whichever server the client's settings lead to."""


def bulk(data: bytes) -> bytes:
    return b"$%d\r\n%b\r\n" % (len(data), data)


def pack(command: Iterable[bytes]) -> bytes:
    """A command as it goes on the wire. What is sent again and again is packed only once."""
    parts = [bulk(part) for part in command]
    return b"*%d\r\n%b" % (len(parts), b"".join(parts))


class Link:
    """Reports its loss, where a client would reconnect, resend and say nothing."""

    def __init__(self, driver: Driver[Any], connection: Any) -> None:
        self._driver = driver
        self.connection = connection
        self.opened_at = now()
        self._process = os.getpid()

    async def open(self, patience: float) -> None:
        try:
            await self._driver.bounded(self.connection.connect(), patience)
        except BaseException:
            await self.close()
            raise

    async def send(self, payload: bytes, patience: float) -> None:
        # redis-py would reconnect without a word, or share the socket with a forked process.
        if not self.connection.is_connected or self._process != os.getpid():
            raise redis.ConnectionError("the connection was closed")
        sending = self.connection.send_packed_command([payload], check_health=False)
        await self._driver.bounded(sending, patience)

    async def read(self, count: int, patience: float, into: list[Any]) -> None:
        await self._driver.read(self.connection, count, patience, into)

    async def read_if_any(self, seconds: float) -> list[Any]:
        return await self._driver.read_if_any(self.connection, seconds, PATIENCE)

    async def ask(self, payload: bytes, patience: float) -> Any:
        """Sends one command, and returns its reply or raises its error."""
        replies: list[Any] = []
        await self.send(payload, patience)
        await self.read(1, patience, replies)
        if isinstance(replies[0], Exception):
            raise replies[0]
        return replies[0]

    async def close(self) -> None:
        with suppress(Exception):
            await self._driver.disconnect(self.connection)


class Patience:
    """Grows while the server is too slow for it, so that slowness is not taken for silence."""

    def __init__(self) -> None:
        self._timeouts = 0

    def stretch(self, seconds: float) -> float:
        return seconds * float(2 ** min(max(self._timeouts - 1, 0), 4))

    def failed(self, error: Exception) -> None:
        self._timeouts += isinstance(error, redis.TimeoutError)

    def succeeded(self, took: float, seconds: float) -> None:
        if took < seconds:
            self._timeouts = 0
