"""A set's members, and then its changes, through resets, gaps and lost connections."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, Self

from . import _replies as replies
from ._arguments import Data
from ._driver import Connection, Driver
from ._errors import NoFeedError, is_transient
from ._feed import FeedGoneError, FeedReader
from ._modes import Awaiting, Blocking, finish, operation
from ._results import Change, Text

RETRY_SECONDS = 0.25

log = logging.getLogger("expset")


class BaseWatch(Generic[Text]):
    members: dict[Text, Text | None]
    """Each member and its value: the snapshot, plus the changes handed out so far."""

    def __init__(
        self, driver: Driver[Any], text: Callable[[bytes], Text], key: Data, feed: Data | None
    ) -> None:
        self.members = {}
        self._driver = driver
        self._text: Callable[[bytes], Text] = text
        self._key = driver.encode(key)
        self._feed = None if feed is None else driver.encode(feed)
        self._pending: deque[Change[Text]] = deque()
        self._connection: Connection | None = None
        self._reader: FeedReader | None = None
        self._closed = driver.event()
        self._started = False

    @operation
    async def poll(self) -> list[Change[Text]]:
        """The next changes. While connected, it returns within about a second, even with none."""
        if not self._pending and not self._closed.is_set():
            await self._advance()
        return self._take_all()

    @operation
    async def close(self) -> None:
        """Ends the iteration. Another thread or task may call it."""
        await self._close()

    async def _start(self) -> None:
        try:
            while not self._reader and not self._closed.is_set():
                await self._advance()
        except BaseException:
            await self._close()
            raise
        self._take_all()
        self._started = True

    async def _next(self) -> Change[Text] | None:
        while not self._closed.is_set():
            if self._pending:
                return self._take()
            await self._advance()
        return None

    async def _close(self) -> None:
        self._closed.set()
        await self._disconnect()

    def _take(self) -> Change[Text]:
        change = self._pending.popleft()
        if change.event == "left":
            self.members.pop(change.member, None)
        else:
            self.members[change.member] = change.value
        return change

    def _take_all(self) -> list[Change[Text]]:
        return [self._take() for _ in range(len(self._pending))]

    async def _advance(self) -> None:
        """Takes one step: reads the feed, or takes a snapshot, or waits after a failure."""
        try:
            await (self._read(self._reader) if self._reader else self._resynchronize())
        except FeedGoneError:
            self._reader = None
        except BaseException as error:
            # Also for a cancelled task, whose reply may still arrive.
            await self._disconnect()
            if not isinstance(error, Exception):
                raise
            if not self._closed.is_set():
                await self._recover_from(error)
        if self._closed.is_set():
            await self._disconnect()

    async def _read(self, reader: FeedReader) -> None:
        entries = await reader.read()
        if entries is None:
            self._reader = None
            return
        # Native writes are not in the feed, so an entry can contradict what the caller was told.
        present: dict[Text, bool] = {}
        for change in map(self._change, entries):
            was_present = present.get(change.member, change.member in self.members)
            present[change.member] = change.event != "left"
            if change.event != "left":
                self._pending.append(replace(change, event="updated" if was_present else "joined"))
            elif was_present:
                self._pending.append(change)

    async def _resynchronize(self) -> None:
        feed = await self._find_feed()
        connection = self._connection
        if not connection:
            self._connection = connection = await self._driver.connection_for(self._key)
            await connection.open()
        reader = FeedReader(connection, self._key, feed)
        snapshot = await reader.snapshot()
        self._queue_difference({self._text(m): self._value(v) for m, v in snapshot.items()})
        self._reader = reader

    async def _find_feed(self) -> bytes:
        if self._feed is not None:
            return self._feed
        rule = await self._driver.send("EXPSET.RULE", self._key)
        feed: bytes | None = rule and replies.fields(rule)["feed"]
        if feed is None:
            raise NoFeedError(f"no rule in expset.rules gives {self._key!r} a FEED")
        return feed

    async def _recover_from(self, error: Exception) -> None:
        if not is_transient(error):
            raise error
        log.info("the watch of %r will take a new snapshot: %r", self._key, error)
        try:
            # A write through the client makes it find the key's current primary.
            await self._driver.send("EXPSET.SNAPSHOT", self._key, await self._find_feed())
        except Exception as failure:
            # Before the first snapshot the address may be wrong, and waiting would hide that.
            if not (self._started and is_transient(failure)):
                raise
        await self._driver.wait(self._closed, RETRY_SECONDS)

    async def _disconnect(self) -> None:
        connection, self._connection, self._reader = self._connection, None, None
        if connection:
            await connection.close()

    def _queue_difference(self, current: dict[Text, Text | None]) -> None:
        for member, value in self.members.items():
            if member not in current:
                self._pending.append(Change("left", member, value))
        for member, value in current.items():
            if member not in self.members:
                self._pending.append(Change("joined", member, value))
            elif value != self.members[member]:
                self._pending.append(Change("updated", member, value))

    def _change(self, entry: dict[str, Any]) -> Change[Text]:
        member, value = self._text(entry["member"]), self._value(entry.get("value"))
        event, at = entry["event"].decode(), replies.time(int(entry["at"]))
        if event in ("joined", "updated"):
            return Change(event, member, value, at=at)
        return Change("left", member, value, event, at)

    def _value(self, data: bytes | None) -> Text | None:
        return None if data is None else self._text(data)


class Watch(BaseWatch[Text], Blocking):
    """`with` takes the snapshot, and `for` yields the changes."""

    def __enter__(self) -> Self:
        finish(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change[Text]:
        if change := finish(self._next()):
            return change
        raise StopIteration


class AsyncWatch(BaseWatch[Text], Awaiting):
    """`async with` takes the snapshot, and `async for` yields the changes."""

    async def __aenter__(self) -> Self:
        await self._start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change[Text]:
        if change := await self._next():
            return change
        raise StopAsyncIteration
