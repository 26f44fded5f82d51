"""The commands that read sets."""

from datetime import datetime, timedelta
from typing import Any, Unpack

from .. import _replies as replies
from .._arguments import Argument, Data, ListOptions, durations, flags, list_options, options
from .._modes import operation
from .._results import FOREVER, Entry, Page, Snapshot, Text
from .base import Base


class Reads(Base[Text]):
    @operation
    async def members(self, key: Data, **given: Unpack[ListOptions]) -> list[Text]:
        """The live members, due soonest first."""
        return self._texts(await self._send("MEMBERS", key, *list_options(**given)))

    @operation
    async def entries(
        self,
        key: Data,
        *,
        with_ttl: bool = False,
        with_time: bool = False,
        with_values: bool = True,
        **given: Unpack[ListOptions],
    ) -> list[Entry[Text]]:
        """Like `members`, with values, and with either ttls or times if asked."""
        details = flags(withpttl=with_ttl, withptime=with_time, withvalues=with_values)
        reply = await self._send("MEMBERS", key, *list_options(**given), *details)
        return self._entries(reply, ttl=with_ttl, time=with_time, values=with_values)

    @operation
    async def card(self, key: Data, *, within: timedelta | None = None) -> int:
        """The exact number of live members."""
        return int(await self._send("CARD", key, *durations(within=within)))

    @operation
    async def sum(self, key: Data, *, within: timedelta | None = None) -> int:
        """The total weight of the live calls in a rate limit."""
        return int(await self._send("SUM", key, *durations(within=within)))

    @operation
    async def ismember(self, key: Data, member: Data) -> bool:
        return bool(await self._send("ISMEMBER", key, member))

    @operation
    async def mismember(self, key: Data, *members: Data) -> list[bool]:
        return [bool(live) for live in await self._send("MISMEMBER", key, *members)]

    @operation
    async def get(self, key: Data, member: Data) -> Text | None:
        """The member's value, or None if it has none or is not live."""
        return self._optional(await self._send("GET", key, member))

    @operation
    async def mget(self, key: Data, *members: Data) -> list[Text | None]:
        return [self._optional(value) for value in await self._send("MGET", key, *members)]

    @operation
    async def ttl(self, key: Data, member: Data) -> timedelta | None:
        """Like `pttl`, in whole seconds."""
        left = await self._send("TTL", key, member)
        if left == replies.NOT_LIVE:
            return None
        return FOREVER if left == replies.NEVER_EXPIRES else timedelta(seconds=left)

    @operation
    async def pttl(self, key: Data, member: Data) -> timedelta | None:
        """The time left, which may be FOREVER, or None if the member is not live."""
        left = await self._send("PTTL", key, member)
        return None if left == replies.NOT_LIVE else replies.duration(left)

    @operation
    async def pexpiretime(self, key: Data, member: Data) -> datetime | None:
        """The deadline, which may be NEVER, or None if the member is not live."""
        deadline = await self._send("PEXPIRETIME", key, member)
        return None if deadline == replies.NOT_LIVE else replies.time(deadline)

    @operation
    async def holders(self, key: Data, member: Data) -> list[Text]:
        """The member's live holders, due soonest first."""
        return self._texts(await self._send("HOLDERS", key, member))

    @operation
    async def holder_entries(
        self, key: Data, member: Data, *, with_time: bool = False
    ) -> list[Entry[Text]]:
        """Like `holders`, with ttls, or with times instead."""
        reply = await self._send("HOLDERS", key, member, "WITHPTIME" if with_time else "WITHPTTL")
        return self._entries(reply, ttl=not with_time, time=with_time, values=False)

    @operation
    async def randmember(self, key: Data) -> Text | None:
        return self._optional(await self._send("RANDMEMBER", key))

    @operation
    async def random_members(self, key: Data, count: int) -> list[Text]:
        """A negative count allows repeats."""
        return self._texts(await self._send("RANDMEMBER", key, count))

    @operation
    async def random_entries(self, key: Data, count: int) -> list[Entry[Text]]:
        """Like `random_members`, with values."""
        return self._entries(await self._send("RANDMEMBER", key, count, "WITHVALUES"))

    async def _scan(
        self, key: Data, cursor: str | None, match: Data | None, count: int | None, *extra: str
    ) -> Page[Any]:
        filters = options(match=match, count=count)
        following, items = await self._send("SCAN", key, cursor or 0, *filters, *extra)
        return Page(None if following == b"0" else following.decode(), items)

    @operation
    async def scan(
        self,
        key: Data,
        cursor: str | None = None,
        *,
        match: Data | None = None,
        count: int | None = None,
    ) -> Page[Text]:
        """One page of members. Start without a cursor, and stop when the page has none."""
        page = await self._scan(key, cursor, match, count)
        return Page(page.cursor, self._texts(page.items))

    @operation
    async def scan_entries(
        self,
        key: Data,
        cursor: str | None = None,
        *,
        match: Data | None = None,
        count: int | None = None,
    ) -> Page[Entry[Text]]:
        """Like `scan`, with values."""
        page = await self._scan(key, cursor, match, count, "WITHVALUES")
        return Page(page.cursor, self._entries(page.items))

    @operation
    async def inter(self, *keys: Data) -> set[Text]:
        return set(self._texts(await self._send("INTER", len(keys), *keys)))

    @operation
    async def intercard(self, *keys: Data, limit: int | None = None) -> int:
        return int(await self._send("INTERCARD", len(keys), *keys, *options(limit=limit)))

    @operation
    async def union(self, *keys: Data) -> set[Text]:
        return set(self._texts(await self._send("UNION", len(keys), *keys)))

    @operation
    async def diff(self, *keys: Data) -> set[Text]:
        return set(self._texts(await self._send("DIFF", len(keys), *keys)))

    @operation
    async def snapshot(
        self, key: Data, feed: Data, *, with_values: bool = True, with_epoch: bool = False
    ) -> Snapshot[Text]:
        """The set as its feed has told it, and where the feed goes on."""
        details = flags(withvalues=with_values, withepoch=with_epoch)
        position, reply, *epoch = await self._send("SNAPSHOT", key, feed, *details)
        members = {entry.member: entry.value for entry in self._entries(reply, values=with_values)}
        return Snapshot(position.decode(), members, *epoch)

    @operation
    async def feedcheck(self, *feeds: tuple[Data, int, str]) -> list[bool]:
        """For each `(feed, epoch, id)`, whether a reader at that id has missed nothing."""
        names = [feed for feed, _, _ in feeds]
        places: list[Argument] = [part for feed in feeds for part in feed[1:]]
        return [bool(whole) for whole in await self._send("FEEDCHECK", len(feeds), *names, *places)]
