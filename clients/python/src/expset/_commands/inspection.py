"""The commands for operators."""

from datetime import timedelta
from typing import Literal

from .. import _replies as replies
from .._arguments import Argument, Data, durations, flags, options
from .._modes import operation
from .._results import Info, Page, Rule, Text, Waiter
from .base import Base


class Inspection(Base[Text]):
    @operation
    async def info(
        self,
        key: Data,
        *,
        adopt: Literal["s", "ms", "us"] | None = None,
        window: timedelta | None = None,
        grace: timedelta | None = None,
    ) -> Info | None:
        """Describes a set. With `adopt`, previews an ADOPT clause: DEADLINE, or else `window`."""
        clause: list[Argument] = [
            *options(adopt=adopt),
            *flags(deadline=adopt is not None and window is None),
            *durations(window=window, grace=grace),
        ]
        reply = await self._send("INFO", key, *clause)
        if reply is None:
            return None
        info = replies.fields(reply)
        return Info(
            source=info["source"].decode(),
            kind=info["kind"].decode(),
            unit=info["unit"].decode(),
            window=replies.duration(info["window_ms"]),
            live=info["live"],
            expired=info["expired"],
            persistent=info["persistent"],
            next_expiry=replies.duration(info["next_expiry_ms"]),
        )

    @operation
    async def rule(self, key: Data) -> Rule[Text] | None:
        """The rule that matches a key, which need not exist."""
        reply = await self._send("RULE", key)
        if reply is None:
            return None
        rule = replies.fields(reply)
        return Rule(
            number=rule["number"],
            rule=self._text(rule["rule"]),
            stream=self._optional(rule["stream"]),
            feed=self._optional(rule["feed"]),
            links=self._texts(rule["links"]),
        )

    @operation
    async def waiters(self, key: Data, *, count: int | None = None) -> list[Waiter[Text]]:
        """Who waits on a key, oldest first."""
        return [
            Waiter(
                command=waiter["command"].decode(),
                member=self._optional(waiter["member"]),
                holder=self._optional(waiter["holder"]),
                value=self._optional(waiter["value"]),
                maxcard=waiter["maxcard"],
                id=self._optional(waiter["id"]),
                amount=waiter["amount"],
                waited=replies.duration(waiter["waited_ms"]),
                remaining=replies.duration(waiter["remaining_ms"]),
            )
            for waiter in map(
                replies.fields, await self._send("WAITERS", key, *options(count=count))
            )
        ]

    @operation
    async def scankeys(
        self, cursor: str | None = None, *, match: Data | None = None, count: int | None = None
    ) -> Page[Text]:
        """One page of the keys that are expiring sets. In a cluster it visits each primary."""
        # The cursor is the primary's index, then that primary's own cursor.
        index, position = map(int, (cursor or "0:0").split(":"))
        nodes = await self._primaries()
        following, keys = await self._send(
            "SCANKEYS", position, *options(match=match, count=count), node=nodes[index]
        )
        if following == b"0":
            index += 1
        return Page(f"{index}:{int(following)}" if index < len(nodes) else None, self._texts(keys))

    @operation
    async def help(self) -> list[str]:
        """A line for each command."""
        [node, *_] = await self._primaries()
        return [line.decode() for line in await self._send("HELP", node=node)]
