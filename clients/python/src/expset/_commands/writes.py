"""The commands that change a set."""

import uuid
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, Unpack

from .. import _replies as replies
from .._arguments import (
    AddOptions,
    Argument,
    Data,
    TouchOptions,
    flags,
    limit_arguments,
    options,
    seconds,
    unix_ms,
    waiting_time,
    write_options,
)
from .._budgets import Budget, admission, mallow_arguments
from .._modes import operation
from .._results import Admission, Entry, Text, Verdict
from .base import Base


def _unix_seconds(time: datetime) -> str:
    return f"{unix_ms(time) / 1000:.3f}"


def _sighting(window: timedelta, at: datetime | None) -> list[Argument]:
    return [seconds(window), *options(pat=None if at is None else unix_ms(at))]


class Writes(Base[Text]):
    async def _write(self, name: str, *arguments: Argument, given: Mapping[str, Any]) -> bool:
        return bool(await self._send(name, *arguments, *write_options(**given)))

    async def _displace(
        self, name: str, *arguments: Argument, given: Mapping[str, Any]
    ) -> Text | None:
        trimming = write_options(**{**given, "trim": True})
        return self._optional(await self._send(name, *arguments, *trimming, "GET"))

    @operation
    async def add(
        self, key: Data, member: Data, ttl: timedelta, **given: Unpack[AddOptions]
    ) -> bool:
        """Adds or renews a member. True if it joined; with a condition, if the write passed."""
        return await self._write("ADD", key, member, seconds(ttl), given=given)

    @operation
    async def addat(
        self, key: Data, member: Data, deadline: datetime, **given: Unpack[AddOptions]
    ) -> bool:
        """Like `add`, with a deadline. A past one expires the member."""
        return await self._write("ADDAT", key, member, _unix_seconds(deadline), given=given)

    @operation
    async def paddat(
        self, key: Data, member: Data, deadline: datetime, **given: Unpack[AddOptions]
    ) -> bool:
        """The same as `addat`: both keep milliseconds."""
        return await self._write("PADDAT", key, member, unix_ms(deadline), given=given)

    @operation
    async def touch(
        self,
        key: Data,
        member: Data,
        window: timedelta,
        *,
        at: datetime | None = None,
        **given: Unpack[TouchOptions],
    ) -> bool:
        """Records that a member of a window set was seen, now or `at`. Returns as `add` does."""
        return await self._write("TOUCH", key, member, *_sighting(window, at), given=given)

    @operation
    async def add_displacing(
        self, key: Data, member: Data, ttl: timedelta, **given: Unpack[AddOptions]
    ) -> Text | None:
        """ADD with TRIM GET: returns the member that `maxcard` pushed out, if any."""
        return await self._displace("ADD", key, member, seconds(ttl), given=given)

    @operation
    async def addat_displacing(
        self, key: Data, member: Data, deadline: datetime, **given: Unpack[AddOptions]
    ) -> Text | None:
        """Like `add_displacing`, with a deadline."""
        return await self._displace("PADDAT", key, member, unix_ms(deadline), given=given)

    @operation
    async def touch_displacing(
        self,
        key: Data,
        member: Data,
        window: timedelta,
        *,
        at: datetime | None = None,
        **given: Unpack[TouchOptions],
    ) -> Text | None:
        """Like `add_displacing`, in a window set."""
        return await self._displace("TOUCH", key, member, *_sighting(window, at), given=given)

    @operation
    async def madd(
        self, key: Data, ttls: Mapping[str, timedelta] | Mapping[bytes, timedelta]
    ) -> int:
        """Adds several members, all or none. Returns how many joined."""
        pairs = [part for member, ttl in ttls.items() for part in (member, seconds(ttl))]
        return int(await self._send("MADD", key, *pairs))

    @operation
    async def update(self, key: Data, member: Data, value: Data) -> bool:
        """Sets a member's value and keeps its deadline. False if it is not live."""
        return bool(await self._send("UPDATE", key, member, value))

    @operation
    async def acquire(
        self,
        key: Data,
        member: Data,
        ttl: timedelta,
        holder: Data,
        *,
        maxcard: int | None = None,
        value: Data | None = None,
        wait: timedelta | None = None,
    ) -> int | None:
        """Takes a lease, and returns its token or None. `lock` also renews and releases it."""
        arguments: list[Argument] = [key, member, seconds(ttl), holder]
        arguments += options(maxcard=maxcard, value=value)
        if waits := waiting_time(wait):
            topic: list[Argument] = ["acquire", key, member, holder]
            token = await self._send_waiting(waits, topic, "EXPSET.ACQUIRE", *arguments)
        else:
            token = await self._send("ACQUIRE", *arguments)
        return None if token is None else int(token)

    @operation
    async def release(self, key: Data, member: Data, holder: Data) -> int | None:
        """Returns how many holders remain, or None if this one was not live."""
        remaining = await self._send("RELEASE", key, member, holder)
        return None if remaining < 0 else int(remaining)

    @operation
    async def rem(self, key: Data, *members: Data) -> int:
        """Returns how many live members it removed."""
        return int(await self._send("REM", key, *members))

    @operation
    async def pop(self, key: Data) -> Text | None:
        """Removes the member that is due soonest."""
        return self._optional(await self._send("POP", key))

    @operation
    async def pop_members(self, key: Data, count: int) -> list[Text]:
        """Removes the members that are due soonest."""
        return self._texts(await self._send("POP", key, count))

    @operation
    async def pop_entries(self, key: Data, count: int) -> list[Entry[Text]]:
        """Like `pop_members`, with values."""
        return self._entries(await self._send("POP", key, count, "WITHVALUES"))

    @operation
    async def allow(
        self,
        key: Data,
        *limits: tuple[int, timedelta],
        cost: int | None = None,
        weight: int | None = None,
        peek: bool = False,
        force: bool = False,
        id: Data | None = None,
    ) -> Verdict:
        """A sliding-window rate limit. Each limit is a pair, as in `(10, timedelta(seconds=1))`."""
        allowed, remaining, retry_ms, reset_ms = await self._send(
            "ALLOW",
            key,
            *limit_arguments(limits),
            *options(cost=cost, weight=weight, id=id),
            *flags(peek=peek, force=force),
        )
        return Verdict(
            bool(allowed), remaining, replies.duration(retry_ms), replies.duration(reset_ms)
        )

    @operation
    async def mallow(
        self,
        budgets: Iterable[Budget],
        *,
        id: Data | None = None,
        peek: bool = False,
        force: bool = False,
        wait: timedelta | None = None,
    ) -> Admission:
        """Passes all the budgets' limits and records the call in each, or records it in none."""
        budgets = list(budgets)
        if (waits := waiting_time(wait)) and id is None:
            id = uuid.uuid4().hex
        arguments: list[Argument] = mallow_arguments(budgets, id=id, peek=peek, force=force)
        if not waits or id is None:
            return admission(budgets, await self._send("MALLOW", *arguments))
        topic: list[Argument] = ["mallow", budgets[0].key, id]
        reply = await self._send_waiting(waits, topic, "EXPSET.MALLOW", *arguments)
        return admission(budgets, reply)

    @operation
    async def settle(self, key: Data, id: Data, amount: int) -> bool:
        """Replaces the cost or weight of the call with that ID. False if there is none."""
        return bool(await self._send("SETTLE", key, id, amount))
