"""A set's members, and then its changes, through resets, gaps and lost connections."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, Self

from redis.exceptions import MaxClientsReachedError

from . import _replies as replies
from ._arguments import Argument, Data
from ._errors import NoFeedError, is_transient, is_unknown_command
from ._modes import Awaiting, Blocking, finish, operation
from ._results import Change, Text
from ._session import Session, Sessions
from ._session.errand import RETRY_SECONDS, Errand
from ._session.feed import Subscription
from ._session.job import Outcome, log, now
from ._session.reader import Reader

POLL_SECONDS = 1.0
LONGEST_PAUSE = 1.0


class _Closed(Exception):
    """The watch was closed while it waited."""


class BaseWatch(Generic[Text]):
    members: dict[Text, Text | None]
    """Each member and its value: the snapshot, plus the changes handed out so far."""

    _session: Session

    def __init__(
        self, sessions: Sessions, text: Callable[[bytes], Text], key: Data, feed: Data | None
    ) -> None:
        self.members = {}
        self._sessions, self._driver = sessions, sessions.driver
        self._text: Callable[[bytes], Text] = text
        self._key = self._driver.encode(key)
        self._feed = None if feed is None else self._driver.encode(feed)
        self._pending: deque[Change[Text]] = deque()
        self._reader: Reader | None = None
        self._subscription: Subscription | None = None
        self._wakeup = self._driver.event()
        self._closed = self._started = False
        self._trouble: Exception | None = None
        self._failures = 0

    @property
    def trouble(self) -> Exception | None:
        """Why `members` may be out of date, from a failure until the feed is followed again."""
        subscription = self._subscription
        if subscription and (subscription.error or subscription.is_confirmed):
            return subscription.error
        return self._trouble

    @operation
    async def poll(self) -> list[Change[Text]]:
        """The next changes. While connected, it returns within about a second, even with none."""
        if not self._pending and not self._closed:
            await self._advance(POLL_SECONDS)
        return self._take_all()

    @operation
    async def close(self) -> None:
        """Ends the iteration. Another thread or task may call it."""
        self._close()

    async def _start(self) -> None:
        failing_since = 0.0
        try:
            while not self._subscription and not self._closed:
                await self._advance(0)
                if self._trouble and not self._subscription:
                    # The address may be wrong, and waiting for ever would hide that.
                    failing_since = failing_since or now()
                    is_full = isinstance(self._trouble, MaxClientsReachedError)
                    if is_full or now() - failing_since > RETRY_SECONDS:
                        raise self._trouble
        except BaseException:
            self._close()
            raise
        self._take_all()
        self._started, self._trouble = True, None

    async def _next(self) -> Change[Text] | None:
        while not self._closed:
            if self._pending:
                return self._take()
            await self._advance(3600)
        return None

    def _close(self) -> None:
        self._closed = True
        self._wakeup.set()
        if self._reader:
            with self._session.lock:
                reader, self._reader = self._reader, None
                if self._subscription:
                    self._subscription.end()
                if reader:
                    reader.detach()

    def _take(self) -> Change[Text]:
        change = self._pending.popleft()
        if change.event == "left":
            self.members.pop(change.member, None)
        else:
            self.members[change.member] = change.value
        return change

    def _take_all(self) -> list[Change[Text]]:
        return [self._take() for _ in range(len(self._pending))]

    async def _advance(self, seconds: float) -> None:
        """Takes one step: waits for the feed's entries, or takes a snapshot."""
        try:
            if self._reader and self._subscription:
                await self._follow(self._reader, self._subscription, seconds)
            else:
                await self._resynchronize()
        except _Closed:
            pass
        except Exception as error:
            self._trouble = error
            # Once the module has answered, it can be missing only while it reloads.
            if not (is_transient(error) or (self._started and is_unknown_command(error))):
                raise
            log.info("the watch of %r will take a new snapshot: %s", self._key, error)

    async def _follow(self, reader: Reader, subscription: Subscription, seconds: float) -> None:
        try:
            await reader.wait(subscription, seconds)
        except asyncio.CancelledError:
            # Most likely nobody will read again, so the reader keeps nothing more for this watch.
            with self._session.lock:
                subscription.end()
            raise
        with self._session.lock:
            entries, has_ended = subscription.take(), not subscription.feed
        if subscription.is_confirmed:
            self._trouble, self._failures = None, 0
        if entries:
            self._queue_entries(entries)
        elif has_ended:
            self._subscription = None
            if subscription.error:
                raise subscription.error.with_traceback(None)

    async def _resynchronize(self) -> None:
        reader = self._reader or await self._attach()
        await self._pause()
        if opening := reader.opening():
            await self._result_of(opening)
        feed = await self._find_feed()
        start, members, epoch = await self._ask(
            "EXPSET.SNAPSHOT", self._key, feed, "WITHVALUES", "WITHEPOCH"
        )
        with self._session.lock:
            if self._closed:
                return
            self._subscription = Subscription(self._key, start, self._wakeup)
            reader.subscribe(self._subscription, feed, epoch, start)
        self._queue_difference({self._text(m): self._value(v) for m, v in replies.rows(members, 2)})

    async def _attach(self) -> Reader:
        self._session = await self._sessions.current()
        with self._session.lock:
            reader = self._reader = self._session.reader_for(self._key)
            reader.attach()
        if self._closed:
            self._close()
            raise _Closed
        return reader

    async def _pause(self) -> None:
        """Spaces out the snapshots that fail, or after which the feed cannot be followed."""
        self._wakeup.clear()
        if self._failures and not self._closed:
            await self._driver.wait(self._wakeup, min(0.1 * self._failures, LONGEST_PAUSE))
        self._failures += 1
        if self._closed:
            raise _Closed

    async def _find_feed(self) -> bytes:
        if self._feed is not None:
            return self._feed
        rule = await self._ask("EXPSET.RULE", self._key)
        feed: bytes | None = rule and replies.fields(rule)["feed"]
        if feed is None:
            raise NoFeedError(f"no rule in expset.rules gives {self._key!r} a FEED")
        return feed

    async def _ask(self, name: str, *arguments: Argument) -> Any:
        command = self._driver.command(name, *arguments)
        retry_for = 0 if self._started else RETRY_SECONDS
        errand = Errand(self._session.snapshots, self._key, command, retry_for)
        try:
            return await self._result_of(errand.start())
        finally:
            errand.withdraw()

    async def _result_of(self, outcome: Outcome) -> Any:
        while not await self._driver.wait(outcome.done, 0.5):
            if self._closed:
                raise _Closed
        return outcome.result()

    def _queue_entries(self, entries: list[dict[str, Any]]) -> None:
        # Native writes are not in the feed, so an entry can contradict what the caller was told.
        present: dict[Text, bool] = {}
        for change in map(self._change, entries):
            was_present = present.get(change.member, change.member in self.members)
            present[change.member] = change.event != "left"
            if change.event != "left":
                self._pending.append(replace(change, event="updated" if was_present else "joined"))
            elif was_present:
                self._pending.append(change)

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
