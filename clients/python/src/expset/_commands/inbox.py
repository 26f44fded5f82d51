"""The inbox's commands, for a client with a single connection. The helpers need none of them."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal

from .. import _replies as replies
from .._arguments import Data, durations, options, seconds
from .._budgets import Budget, admission, mallow_arguments
from .._inbox import WAITING
from .._modes import operation
from .._results import Admission, Message, Text
from .base import Base


class InboxCommands(Base[Text]):
    @operation
    async def inbox(self) -> str:
        """Opens an inbox for the connection, and returns its name."""
        return str((await self._send("INBOX")).decode())

    @operation
    async def receive(self, inbox: str, *, wait: timedelta | None = None) -> list[Message[Text]]:
        """The messages so far, oldest first. Keep `wait` below the client's socket timeout."""
        messages = await self._send("RECEIVE", inbox, *durations(wait=wait or None))
        return [
            self._message(kind.decode(), self._text(key), rest) for kind, key, *rest in messages
        ]

    def _message(self, kind: str, key: Text, rest: list[Any]) -> Message[Text]:
        fields: dict[str, Any] = {}
        parts: list[Any] = [kind, *rest]
        match parts:
            case "snapshot", members:
                fields = {"members": {each.member: each.value for each in self._entries(members)}}
            case "joined" | "updated" | "removed" | "expired" | "trimmed", member, value, at:
                fields = {"member": self._text(member), "value": self._optional(value)}
                fields["at"] = replies.time(at)
            case "ended", error:
                fields = {"error": self._driver.decode(error)}
            case "acquire", member, holder, _, _:
                fields = {"member": self._text(member), "holder": self._text(holder)}
            case "mallow", id, _, _:
                fields = {"id": self._text(id)}
        if kind in ("acquire", "mallow"):
            reply, fields["waited"] = rest[-2], replies.duration(rest[-1])
            if isinstance(reply, bytes):
                fields["error"] = self._driver.decode(reply)
            elif isinstance(reply, list):
                fields |= {"allowed": bool(reply[0]), "retry_after": replies.duration(reply[1])}
            else:
                fields["token"] = reply
        return Message(kind, key, **fields)

    @operation
    async def watch_key(self, key: Data, inbox: str) -> None:
        """WATCH: the inbox gets the key's snapshot, and then its changes."""
        await self._send("WATCH", key, inbox)

    @operation
    async def unwatch_key(self, key: Data, inbox: str) -> bool:
        return bool(await self._send("UNWATCH", key, inbox))

    @operation
    async def acquire_with_inbox(
        self,
        key: Data,
        member: Data,
        ttl: timedelta,
        holder: Data,
        *,
        wait: timedelta,
        inbox: str,
        maxcard: int | None = None,
        value: Data | None = None,
    ) -> int | Literal["waiting"] | None:
        """Like `acquire`. If it has to wait, its outcome comes as a message."""
        given = options(maxcard=maxcard, value=value, wait=seconds(wait), inbox=inbox)
        reply = await self._send("ACQUIRE", key, member, seconds(ttl), holder, *given)
        return "waiting" if reply == WAITING else None if reply is None else int(reply)

    @operation
    async def mallow_with_inbox(
        self, budgets: Iterable[Budget], *, id: Data, wait: timedelta, inbox: str
    ) -> Admission | Literal["waiting"]:
        """Like `mallow`. If it has to wait, its outcome comes as a message."""
        budgets = list(budgets)
        arguments = mallow_arguments(budgets, id=id, wait=seconds(wait), inbox=inbox)
        reply = await self._send("MALLOW", *arguments)
        return "waiting" if reply == WAITING else admission(budgets, reply)
