"""Keeps a member alive while a block runs, and says when it no longer can."""

import asyncio
import threading
import uuid
from collections.abc import Callable
from datetime import timedelta
from time import monotonic
from typing import Any, Generic, Self, TypedDict

from ._arguments import Data, seconds, write_options
from ._driver import Driver, Event
from ._errors import HoldLostError, HoldRefusedError, is_transient
from ._modes import finish
from ._results import FOREVER

RENEWALS_PER_TTL = 3
RETRIES_PER_TTL = 10


class HoldOptions(TypedDict, total=False):
    nx: bool
    maxcard: int | None
    value: Data | None
    holder: Data | None


class BaseHold(Generic[Event]):
    holder: Data
    """The holder's name: a random one, unless one was given."""

    lost: Event
    """Set once the member is no longer held, or no renewal was confirmed for a whole ttl."""

    def __init__(
        self,
        driver: Driver[Event],
        key: Data,
        member: Data,
        ttl: timedelta,
        *,
        nx: bool = False,
        maxcard: int | None = None,
        value: Data | None = None,
        holder: Data | None = None,
    ) -> None:
        if ttl == FOREVER:
            raise ValueError("a hold needs a ttl that ends")
        self.holder = uuid.uuid4().hex if holder is None else holder
        self.lost = driver.event()
        self._driver: Driver[Event] = driver
        self._key, self._member = key, member
        self._add = [key, member, seconds(ttl), "HOLDER", self.holder]
        self._first_options = write_options(nx=nx, maxcard=maxcard, value=value)
        self._conditional = nx or maxcard is not None
        self._ttl = ttl.total_seconds()
        # Counted from before a write is sent, so it is never later than the server's deadline.
        self._deadline = 0.0
        self._over: Event = driver.event()
        self._interrupts: list[Callable[[], object]] = []
        self._last_error: Exception | None = None

    async def _send_add(self, *options: Any) -> Any:
        return await self._driver.send("EXPSET.ADD", *self._add, *options)

    async def _acquire(self) -> None:
        if self._deadline:
            raise RuntimeError("a hold can be entered only once: call hold() again")
        self._deadline = monotonic() + self._ttl
        if not await self._send_add(*self._first_options) and self._conditional:
            raise HoldRefusedError(
                f"{self._member!r} in {self._key!r} is taken, or the set is full"
            )
        # Two jobs, because a renewal can hang for longer than the ttl.
        self._interrupts = [self._driver.spawn(job) for job in (self._renew(), self._guard())]

    async def _renew(self) -> None:
        pause = self._ttl / RENEWALS_PER_TTL
        while not await self._driver.wait(self._over, pause):
            sent = monotonic()
            try:
                if not await self._send_add("XX"):
                    return self._lose()
            except Exception as error:  # noqa: BLE001 - it becomes the cause of HoldLostError
                self._last_error, pause = error, self._ttl / RETRIES_PER_TTL
                if not is_transient(error):
                    return self._lose()
            else:
                self._last_error, pause = None, self._ttl / RENEWALS_PER_TTL
                self._deadline = sent + self._ttl

    async def _guard(self) -> None:
        while (left := self._deadline - monotonic()) > 0:
            if await self._driver.wait(self._over, left):
                return
        self._lose()

    def _lose(self) -> None:
        if not self._over.is_set():
            self._over.set()
            self.lost.set()

    async def _release(self, block_failed: bool) -> None:
        if monotonic() >= self._deadline:
            self._lose()
        self._over.set()
        for interrupt in self._interrupts:
            interrupt()
        try:
            if await self._driver.send("EXPSET.RELEASE", self._key, self._member, self.holder) < 0:
                self.lost.set()
        except Exception as error:
            # If the server is out of reach, the ttl does the releasing.
            if not (is_transient(error) or block_failed or self.lost.is_set()):
                raise
        if self.lost.is_set() and not block_failed:
            message = f"the hold on {self._member!r} in {self._key!r} was lost"
            raise HoldLostError(message) from self._last_error


class Hold(BaseHold[threading.Event]):
    """`with` takes the hold, renews it from a thread, and releases it."""

    def __enter__(self) -> Self:
        finish(self._acquire())
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        finish(self._release(block_failed=error_type is not None))


class AsyncHold(BaseHold[asyncio.Event]):
    """`async with` takes the hold, renews it from a task, and releases it."""

    async def __aenter__(self) -> Self:
        await self._acquire()
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        await self._release(block_failed=error_type is not None)
