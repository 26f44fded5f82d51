"""What the command methods share."""

from collections.abc import Iterable
from typing import Any, Generic, cast

from .. import _replies as replies
from .._arguments import Argument
from .._driver import Command
from .._inbox import Ask
from .._results import Entry, Text
from .._runtime import now
from .._session import Context


class Base(Generic[Text]):
    def __init__(self, context: Context, binary: bool) -> None:
        self._context, self._driver = context, context.driver
        self._binary = binary

    async def _send(self, name: str, *arguments: Argument, node: Any = None) -> Any:
        return await self._dispatch(self._driver.command(f"EXPSET.{name}", *arguments), node)

    async def _dispatch(self, command: Command, node: Any = None) -> Any:
        return await self._driver.send(command, node)

    async def _send_waiting(self, seconds: float, topic: list[Argument], *call: Argument) -> Any:
        """Waits by inbox, so that it takes no connection, and no socket timeout cuts it short."""
        until, context, command = now() + seconds, self._context, self._driver.command
        session, timeout = await context.session(), context.timeout()
        return await context.ask(Ask(session, command(*topic), command(*call), timeout, until))

    async def _primaries(self) -> list[Any]:
        return await self._driver.primaries()

    def _text(self, data: bytes) -> Text:
        return cast(Text, data if self._binary else self._driver.decode(data))

    def _optional(self, data: bytes | None) -> Text | None:
        return None if data is None else self._text(data)

    def _texts(self, reply: Iterable[bytes]) -> list[Text]:
        return [self._text(data) for data in reply]

    def _entries(
        self, reply: list[Any], *, ttl: bool = False, time: bool = False, values: bool = True
    ) -> list[Entry[Text]]:
        return [
            Entry(
                self._text(row[0]),
                self._optional(row[-1]) if values else None,
                replies.duration(row[1]) if ttl else None,
                replies.time(row[1]) if time else None,
            )
            for row in replies.rows(reply, 1 + (ttl or time) + values)
        ]
