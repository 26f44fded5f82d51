"""Hands one feed's entries to the watches of its keys."""

from typing import Any

from .. import _replies as replies
from .link import bulk

BACKLOG_BYTES = 4 << 20
ENTRY_BYTES = 400

Entry = dict[str, Any]


def _order(stream_id: bytes) -> tuple[int, int]:
    time, _, sequence = stream_id.partition(b"-")
    return int(time), int(sequence)


class Subscription:
    """The entries that follow one snapshot. Once it has ended, only a new snapshot helps."""

    def __init__(self, key: bytes, position: bytes, wakeup: Any) -> None:
        self.key = key
        self.position = _order(position)
        self.wakeup = wakeup
        self.feed: Feed | None = None
        self.is_confirmed = False
        self.error: Exception | None = None
        self._entries: list[Entry] = []
        self._bytes = 0

    @property
    def has_news(self) -> bool:
        return bool(self._entries) or not self.feed

    def take(self) -> list[Entry]:
        entries, self._entries, self._bytes = self._entries, [], 0
        return entries

    def give(self, entries: list[tuple[tuple[int, int], Entry]]) -> None:
        if self._bytes > BACKLOG_BYTES:
            # Nobody is reading. A snapshot will catch up, when somebody does.
            self.take()
            return self.end()
        for position, entry in entries:
            if position > self.position:
                if entry["event"] == b"reset":
                    return self.end()
                self.position = position
                self._entries.append(entry)
                self._bytes += ENTRY_BYTES + len(entry["member"]) + len(entry.get("value", b""))
                self.wakeup.set()

    def end(self, error: Exception | None = None) -> None:
        if self.feed:
            self.feed.remove(self)
            self.feed, self.error = None, error
        self.wakeup.set()


class Feed:
    """Each subscription has its own position. The cursor is never past what one still needs."""

    def __init__(self, name: bytes, epoch: int, cursor: bytes, feeds: dict[bytes, "Feed"]) -> None:
        self.name, self.epoch = name, epoch
        self.packed_name, self.packed_epoch = bulk(name), bulk(b"%d" % epoch)
        self.unconfirmed: set[Subscription] = set()
        self._move_to(cursor)
        self._subscriptions: dict[bytes, list[Subscription]] = {}
        self._feeds = feeds
        feeds[name] = self

    def _move_to(self, cursor: bytes) -> None:
        self._cursor, self.packed_cursor = _order(cursor), bulk(cursor)

    def add(self, subscription: Subscription) -> None:
        if subscription.position < self._cursor:
            self._move_to(b"%d-%d" % subscription.position)
        subscription.feed = self
        self._subscriptions.setdefault(subscription.key, []).append(subscription)
        self.unconfirmed.add(subscription)

    def remove(self, subscription: Subscription) -> None:
        self.unconfirmed.discard(subscription)
        self._subscriptions[subscription.key].remove(subscription)
        if not self._subscriptions[subscription.key]:
            del self._subscriptions[subscription.key]
        if not self._subscriptions:
            del self._feeds[self.name]

    def end(self, error: Exception | None = None) -> list[Subscription]:
        ended = [each for group in self._subscriptions.values() for each in group]
        for subscription in ended:
            subscription.end(error)
        return ended

    def deliver(self, entries: list[Any]) -> list[Subscription]:
        """Takes entries that are known to follow the cursor. Returns who may have news."""
        while self.unconfirmed:
            self.unconfirmed.pop().is_confirmed = True
        by_key: dict[bytes, list[tuple[tuple[int, int], Entry]]] = {}
        for entry_id, flat in entries:
            entry = replies.fields(flat)
            if entry.get("key") in self._subscriptions and "event" in entry:
                by_key.setdefault(entry["key"], []).append((_order(entry_id), entry))
        if entries:
            self._move_to(entries[-1][0])
        told = [each for key in by_key for each in self._subscriptions[key]]
        for subscription in told:
            subscription.give(by_key[subscription.key])
        return told
