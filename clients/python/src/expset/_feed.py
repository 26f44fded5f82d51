"""Follows a feed from a snapshot on, for as long as it is sure that it has missed nothing."""

from typing import Any

from redis.exceptions import ResponseError

from . import _replies as replies
from ._driver import Connection

BATCH = 1000
BLOCK_SECONDS = 1.0
"""Bounds how late a deleted feed is noticed, since that wakes no reader."""

StreamId = tuple[int, ...]


def _parse(stream_id: bytes) -> StreamId:
    return tuple(map(int, stream_id.split(b"-")))


class FeedGoneError(Exception):
    """The feed is missing, or is no longer a stream."""


class FeedReader:
    def __init__(self, connection: Connection, key: bytes, feed: bytes) -> None:
        self._connection = connection
        self._key = key
        self._feed = feed
        self._position = b""
        self._birth = b""

    async def snapshot(self) -> dict[bytes, bytes | None]:
        self._position, members = await self._connection.send(
            "EXPSET.SNAPSHOT", self._key, self._feed, "WITHVALUES"
        )
        self._birth = (await self._describe())["max-deleted-entry-id"]
        return {member: value for member, value in replies.rows(members, 2)}

    async def read(self) -> list[dict[str, Any]] | None:
        """Waits briefly for the key's next entries. None means: take a new snapshot."""
        timeout = self._connection.socket_timeout
        block_ms = int(1000 * min(BLOCK_SECONDS, timeout / 2 if timeout else BLOCK_SECONDS)) or 1
        reply = await self._send(
            "XREAD", "COUNT", BATCH, "BLOCK", block_ms, "STREAMS", self._feed, self._position
        )
        if self._may_have_missed_entries(await self._describe()):
            return None
        entries = []
        for entry_id, flat in replies.stream_entries(reply):
            self._position = entry_id
            entry = replies.fields(flat)
            if entry.get("key") == self._key:
                entries.append(entry)
        return None if any(entry["event"] == b"reset" for entry in entries) else entries

    def _may_have_missed_entries(self, feed: dict[str, Any]) -> bool:
        position = _parse(self._position)
        birth, newest = feed["max-deleted-entry-id"], feed["last-generated-id"]
        oldest = feed["first-entry"][0] if feed["length"] else newest
        replaced = birth != self._birth or _parse(birth) > position
        went_back = _parse(newest) < position
        trimmed = feed["entries-added"] > feed["length"] and _parse(oldest) > position
        return bool(replaced or went_back or trimmed)

    async def _describe(self) -> dict[str, Any]:
        return replies.fields(await self._send("XINFO", "STREAM", self._feed))

    async def _send(self, command: str, *arguments: str | bytes | int) -> Any:
        try:
            return await self._connection.send(command, *arguments)
        except ResponseError as error:
            if str(error).startswith(("no such key", "WRONGTYPE")):
                raise FeedGoneError from error
            raise
