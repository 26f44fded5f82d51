"""Charges a call to several budgets, safely on a bad network, and corrects the charge later."""

import asyncio
import math
import uuid
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any, Self

from ._arguments import Data, waiting_time
from ._budgets import Budget, admission, is_decided, mallow_arguments, wait_position
from ._modes import Awaiting, Blocking, operation
from ._results import FOREVER, Admission, Usage
from ._session import Session, Sessions
from ._session.errand import CLEANUP_SECONDS, RETRY_SECONDS, Errand
from ._session.job import now
from ._session.waiter import Waiter

REFUND_SECONDS = 60.0
"""How long a refund is tried in the background."""


def _whole_seconds(duration: timedelta) -> int:
    return math.ceil(duration.total_seconds())


class BaseReservation:
    """The answer to `reserve`. It is true if the call is allowed."""

    id: str
    allowed: bool
    retry_after: timedelta
    """Zero if allowed, and FOREVER if the call can never pass."""
    limits: list[Usage]
    """One for each limit of each budget, in the order given."""

    _session: Session

    def __init__(self, sessions: Sessions, budgets: Iterable[Budget]) -> None:
        self.id = uuid.uuid4().hex
        self._sessions, self._driver = sessions, sessions.driver
        given = list(budgets)
        self._budgets = {self._driver.encode(budget.key): budget for budget in given}
        if not given or len(self._budgets) < len(given):
            raise ValueError("reserve needs at least one budget, and each with a key of its own")
        self._errand: Errand | None = None

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def headers(self) -> dict[str, str]:
        """RateLimit and RateLimit-Policy, and Retry-After for a refusal that can pass later."""
        policies, states = [], []
        for name, usage in zip(self._limit_names(), self.limits, strict=True):
            policies.append(f'"{name}";q={usage.limit};w={_whole_seconds(usage.window)}')
            wait = usage.window if usage.next_after == FOREVER else usage.next_after
            states.append(f'"{name}";r={usage.remaining};t={_whole_seconds(wait)}')
        headers = {"RateLimit-Policy": ", ".join(policies), "RateLimit": ", ".join(states)}
        if not self.allowed and self.retry_after != FOREVER:
            headers["Retry-After"] = str(max(_whole_seconds(self.retry_after), 1))
        return headers

    def _limit_names(self) -> Iterable[str]:
        for number, budget in enumerate(self._budgets.values(), 1):
            name = budget.name or f"budget{number}"
            for index in range(len(budget.limits)):
                yield f"{name}-{index + 1}" if len(budget.limits) > 1 else name

    @operation
    async def settle(self, budget: Budget | Data, amount: int) -> bool:
        """Replaces what the call took from one budget, given as itself or by its key.

        False if the call was refused, was refunded, or has aged out.
        """
        key = self._driver.encode(budget.key if isinstance(budget, Budget) else budget)
        if key not in self._budgets:
            raise ValueError(f"{key!r} is not one of this reservation's budgets")
        if not self.allowed:
            return False
        (errand,) = await self._settle([key], amount)
        # A refund forgets the ID, so its own resend finds nothing.
        return bool(errand.reply) or (amount == 0 and errand.was_resent)

    @operation
    async def refund(self) -> None:
        """Settles every budget at 0."""
        if self.allowed:
            await self._settle(list(self._budgets), 0)

    def _settlement(self, key: bytes, amount: int, retry_for: float) -> Errand:
        command = self._driver.command("EXPSET.SETTLE", key, self.id, amount)
        return Errand(self._session.budgets, key, command, retry_for)

    async def _settle(self, keys: list[bytes], amount: int) -> list[Errand]:
        errands = [self._settlement(key, amount, RETRY_SECONDS).start() for key in keys]
        try:
            for errand in errands:
                await errand.finished()
        except asyncio.CancelledError:
            # The errands go on by themselves, unless the event loop is about to end.
            limit = now() + CLEANUP_SECONDS
            for errand in errands:
                await self._driver.wait(errand.done, limit - now())
            raise
        return errands

    async def _reserve(self, wait: timedelta | None) -> Self:
        until = now() + waiting_time(wait)
        self._session = await self._sessions.current()
        by_slot: dict[int, list[bytes]] = {}
        for key in self._budgets:
            by_slot.setdefault(self._session.slot_of(key), []).append(key)
        answers = await self._charge_in_turn(list(by_slot.values()), until)
        self.allowed = all(answers)
        self.retry_after = max(answer.retry_after for answer in answers)
        usages = [usage for answer in answers for usage in answer.limits]
        order = {key: index for index, key in enumerate(self._budgets)}
        self.limits = sorted(usages, key=lambda usage: order[self._driver.encode(usage.key)])
        return self

    async def _charge_in_turn(self, groups: list[list[bytes]], until: float) -> list[Admission]:
        answers: list[Admission] = []
        charged: list[bytes] = []
        for keys in groups:
            try:
                answer = await self._charge(keys, until)
            except GeneratorExit:
                raise
            except BaseException:
                await self._driver.wait(self._abandon(charged + keys), CLEANUP_SECONDS)
                raise
            if not answer:
                await self._settle(charged, 0)
                return [answer] + [await self._peek(other) for other in groups if other is not keys]
            answers.append(answer)
            charged += keys
        return answers

    async def _charge(self, keys: list[bytes], until: float) -> Admission:
        budgets, lanes = [self._budgets[key] for key in keys], self._session.budgets
        command = self._driver.command("EXPSET.MALLOW", *mallow_arguments(budgets, id=self.id))
        self._errand = Errand(lanes, keys[0], command, max(until - now(), RETRY_SECONDS))
        reply = await self._errand.run()
        self._errand = None
        if not is_decided(reply) and now() < until:
            place = wait_position(budgets)
            waiter = Waiter(lanes, keys[0], command, is_final=is_decided, wait_at=place)
            reply = await waiter.run(until)
        return admission(budgets, reply)

    async def _peek(self, keys: list[bytes]) -> Admission:
        budgets = [self._budgets[key] for key in keys]
        command = self._driver.command("EXPSET.MALLOW", *mallow_arguments(budgets, peek=True))
        return admission(budgets, await Errand(self._session.budgets, keys[0], command).run())

    def _abandon(self, keys: list[bytes]) -> Any:
        """Refunds what may have been charged. Returns an event for when that is done."""
        done, left = self._driver.event(), set(keys)

        def refunded(key: bytes) -> None:
            left.remove(key)
            if not left:
                done.set()

        def refund() -> None:
            for key in keys:
                self._settlement(key, 0, REFUND_SECONDS).start().then(partial(refunded, key))

        if self._errand:
            self._errand.withdraw()
            self._errand.then(refund)
        else:
            refund()
        return done


class Reservation(BaseReservation, Blocking):
    """The answer to `Expset.reserve`. It is true if the call is allowed."""


class AsyncReservation(BaseReservation, Awaiting):
    """The same as `Reservation`, with `await` for `settle` and `refund`."""
