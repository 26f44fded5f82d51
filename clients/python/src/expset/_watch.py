"""A set's members, and then its changes, through gaps and lost connections."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, Generic, Self

from . import _replies as replies
from ._arguments import Data
from ._driver import Command
from ._errors import from_text
from ._inbox import Listener
from ._modes import Awaiting, Blocking, finish, operation
from ._results import Change, Text
from ._retry import Retry, is_retried
from ._runtime import now
from ._session import Context, Session

POLL_SECONDS = 1.0
MOST_UNREAD = 10_000
BYTES_PER_CHANGE = 400
"""A change counts once more for each so many bytes of its value, which bounds the memory."""
LEAVING = (b"expired", b"removed", b"trimmed")


def _difference(
    old: dict[Text, Text | None], new: dict[Text, Text | None]
) -> Iterator[Change[Text]]:
    for member, value in old.items():
        if member not in new:
            yield Change("left", member, value)
    for member, value in new.items():
        if member not in old or old[member] != value:
            yield Change("updated" if member in old else "joined", member, value)


class Subscription(Listener, Generic[Text]):
    """Keeps the set as the server last told it, and the changes that are not yet handed out."""

    def __init__(
        self,
        session: Session,
        key: bytes,
        timeout: float,
        text: Callable[[bytes], Text],
        resynchronized: Callable[[], None],
    ) -> None:
        super().__init__(session, key, self._watching, now() + timeout)
        self.topic = (key,)
        self.members: dict[Text, Text | None] = {}
        self.changes: deque[Change[Text]] = deque()
        self.unread = 0
        """Past MOST_UNREAD, changes are not kept, and the reader gets their net effect."""
        self.unmended: Exception | None = None
        self.wakeup = session.runtime.event()
        self.is_open = False
        self._text: Callable[[bytes], Text] = text
        self._resynchronized = resynchronized

    def _watching(self) -> Command:
        assert self._inbox and self._inbox.name
        return b"EXPSET.WATCH", self.key, self._inbox.name

    def stop(self, error: Exception | None = None) -> None:
        super().stop(error)
        self.wakeup.set()

    def _try(self) -> None:
        # A node that is importing the slot cannot be watched.
        self._asked = None
        super()._try()

    def _succeeded(self, replies: list[Any]) -> None:
        self._stand()

    def _is_final(self, error: Exception) -> bool:
        if self.is_open and not is_retried(error):
            self.unmended = error
            self.wakeup.set()
        return not (self.is_open or is_retried(error))

    def interrupt(self, error: Exception) -> None:
        self.error = error
        super().interrupt(error)

    def receive(self, message: list[Any]) -> None:
        kind = message[0]
        if kind == b"ended":
            self.interrupt(from_text(message[2]))
        elif kind == b"snapshot":
            self._replace({self._text(m): self._value(v) for m, v in replies.rows(message[2], 2)})
        elif self.is_open and (kind in LEAVING or kind in (b"joined", b"updated")):
            member, value = self._text(message[2]), self._value(message[3])
            at = replies.time(message[4])
            if kind in LEAVING:
                self.members.pop(member, None)
                self._queue(Change("left", member, value, kind.decode(), at))
            else:
                self.members[member] = value
                self._queue(Change(kind.decode(), member, value, None, at))

    def _value(self, data: bytes | None) -> Text | None:
        return None if data is None else self._text(data)

    def _replace(self, members: dict[Text, Text | None]) -> None:
        self.error = self.unmended = None
        self._failures, old, self.members = 0, self.members, members
        if self.is_open:
            for change in _difference(old, members):
                self._queue(change)
            self._resynchronized()
        else:
            self.is_open, self.until = True, math.inf
            self.wakeup.set()

    def _queue(self, change: Change[Text]) -> None:
        self.unread += 1 + len(change.value or "") // BYTES_PER_CHANGE
        if self.unread > MOST_UNREAD:
            self.changes.clear()
        else:
            self.changes.append(change)
        self.wakeup.set()

    def take(self, seen: dict[Text, Text | None]) -> deque[Change[Text]]:
        changes = self.changes
        if self.unread > MOST_UNREAD:
            changes = deque(_difference(seen, self.members))
        self.changes, self.unread = deque(), 0
        return changes


class BaseWatch(Generic[Text]):
    members: dict[Text, Text | None]
    """Each member and its value: the snapshot, plus the changes handed out so far."""

    _session: Session

    def __init__(
        self, context: Context, text: Callable[[bytes], Text], key: Data, timeout: timedelta | None
    ) -> None:
        self.members = {}
        self._context, self._key, self._timeout = context, key, context.timeout(timeout)
        self._text: Callable[[bytes], Text] = text
        self._subscription: Subscription[Text] | None = None
        self._pending: deque[Change[Text]] = deque()
        self._is_closed = False

    @property
    def trouble(self) -> Exception | None:
        """Why `members` may be out of date, from a failure until the next snapshot."""
        return self._subscription.error if self._subscription else None

    @operation
    async def poll(self) -> list[Change[Text]]:
        """The next changes. It returns within about a second, even with none."""
        await self._fill(now() + POLL_SECONDS)
        return [self._hand_out() for _ in range(len(self._pending))]

    @operation
    async def close(self) -> None:
        """Ends the iteration. Another thread or task may call it."""
        self._is_closed = True
        if self._subscription and self._session.is_this_process:
            with self._session.lock:
                self._close()

    def _close(self) -> list[Retry]:
        self._is_closed = True
        self._session.handles.pop(self, None)
        if self._subscription:
            self._subscription.stop(self._subscription.error)
        return []

    async def _open(self) -> Subscription[Text]:
        if self._subscription:
            return self._subscription
        context, key = self._context, self._key
        session = self._session = await context.session()
        subscription = self._subscription = Subscription(
            session,
            context.driver.encode(key),
            self._timeout,
            self._text,
            lambda: context.observe("snapshot", "watch", key),
        )
        try:
            with session.lock:
                session.handles[self] = context
                subscription.start()
                if self._is_closed:
                    self._close()
            await session.runtime.wait(subscription.wakeup, min(self._timeout, 1e9))
            with session.lock:
                if not (subscription.is_open or self._is_closed):
                    subscription.give_up()
                    raise (subscription.error or subscription.unavailable()).with_traceback(None)
                # The changes that came meanwhile are part of the first view.
                subscription.take(subscription.members)
                self.members = dict(subscription.members)
        except BaseException:
            with session.lock:
                self._close()
            raise
        return subscription

    async def _fill(self, until: float) -> None:
        while not (self._pending or self._is_closed) and now() < until:
            subscription = await self._open()
            with self._session.lock:
                if subscription.unread:
                    self._pending = subscription.take(self.members)
                    continue
                if error := subscription.unmended:
                    subscription.unmended = None
                    raise error.with_traceback(None)
                if subscription.is_done:
                    return
                subscription.wakeup.clear()
            await self._session.runtime.wait(subscription.wakeup, min(until - now(), 3600))

    def _hand_out(self) -> Change[Text]:
        change = self._pending.popleft()
        if change.event == "left":
            self.members.pop(change.member, None)
        else:
            self.members[change.member] = change.value
        return change

    async def _next(self) -> Change[Text] | None:
        await self._fill(math.inf)
        return None if self._is_closed else self._hand_out()


class Watch(BaseWatch[Text], Blocking):
    """`with` takes the snapshot, and `for` yields the changes."""

    def __enter__(self) -> Self:
        finish(self._open())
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
        await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change[Text]:
        if change := await self._next():
            return change
        raise StopAsyncIteration
