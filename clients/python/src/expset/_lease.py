"""Holds that wait their turn and have a fencing token: locks and semaphores."""

import asyncio
import threading
from datetime import timedelta
from typing import Any, TypedDict

from ._arguments import Data, options, waiting_time
from ._driver import Command, Event
from ._errors import HoldRefusedError
from ._hold import AsyncHold, BaseHold, Hold
from ._session import Sessions
from ._session.errand import RETRY_SECONDS
from ._session.job import now
from ._session.link import PATIENCE
from ._session.waiter import Waiter


class LeaseOptions(TypedDict, total=False):
    wait: timedelta | None
    value: Data | None
    replicas: int


class BaseLease(BaseHold[Event]):
    token: int
    """Higher than that of any earlier grant. Give it to the resource, which refuses lower ones."""

    def __init__(
        self,
        sessions: Sessions,
        key: Data,
        member: Data,
        ttl: timedelta,
        slots: int | None,
        *,
        wait: timedelta | None = None,
        value: Data | None = None,
        replicas: int = 0,
    ) -> None:
        super().__init__(sessions, key, member, ttl, maxcard=slots, value=value)
        if not isinstance(replicas, int) or replicas < 0:
            raise ValueError(f"replicas must be a whole number, 0 or more: {replicas!r}")
        self._wait, self._replicas = waiting_time(wait), replicas
        self._until = 0.0

    def _is_grant(self, reply: Any) -> bool:
        return bool(reply)

    async def _take(self) -> float:
        self._until = self._until or now() + self._wait
        command = self._driver.command(
            "EXPSET.ACQUIRE",
            *(self._key, self.member, self._ttl_argument, self.holder),
            *options(maxcard=self._maxcard, value=self._value),
        )
        # A lease that is free needs no connection of its own.
        if not self._replicas:
            errand = await self._ask(command, max(self._until - now(), RETRY_SECONDS))
            if errand.reply:
                self.token = errand.reply
                return errand.sent_at
            if now() >= self._until:
                raise self._refusal()
        return await self._wait_for(command)

    async def _wait_for(self, command: Command) -> float:
        waiter = Waiter(
            self._session.heartbeat.lanes,
            command[1],
            command,
            is_final=bool,
            probe_every=min(max(self._ttl / 2, 1), PATIENCE),
        )
        try:
            token, copies = await waiter.run_replicated(
                self._until, self._replicas, min(self._ttl / 2, PATIENCE)
            )
        except BaseException:
            # RELEASE also ends the wait, if the server has not seen its connection close.
            self._may_be_taken |= bool(waiter.sent_at)
            raise
        self._may_be_taken |= bool(token) or waiter.was_resent
        if not token:
            raise self._refusal()
        if copies < self._replicas:
            raise HoldRefusedError(
                f"{self._name()} reached {copies} of {self._replicas} replicas in time"
            )
        self.token = token
        return waiter.sent_at


class Lease(BaseLease[threading.Event], Hold):
    """A `Hold` with a `token`."""


class AsyncLease(BaseLease[asyncio.Event], AsyncHold):
    """An `AsyncHold` with a `token`."""
