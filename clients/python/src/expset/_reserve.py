"""Charges a call to several budgets, safely on a bad network, and corrects the charge later."""

import math
import uuid
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Literal, Self, TypedDict, get_args

from ._arguments import Data, waiting_time
from ._budgets import Budget, admission, mallow_arguments
from ._driver import Command
from ._errors import UnavailableError
from ._inbox import Ask
from ._modes import Awaiting, Blocking, operation
from ._results import FOREVER, Admission, Usage
from ._retry import BACKGROUND_SECONDS, Retry, see_through, stay_after
from ._runtime import now
from ._session import Context, Session

WhenDown = Literal["raise", "allow", "refuse"]
Amounts = Mapping[Budget, int] | Mapping[str, int] | Mapping[bytes, int]

DEFAULT_TIMEOUT = 5.0


class ReserveOptions(TypedDict, total=False):
    wait: timedelta | None
    timeout: timedelta | None
    when_down: WhenDown


def _whole_seconds(duration: timedelta) -> int:
    return math.ceil(duration.total_seconds())


class BaseReservation:
    id: str
    allowed: bool
    checked: bool
    """False if the server could not be reached, and `when_down` gave the answer."""
    retry_after: timedelta
    """Zero if allowed, and FOREVER if the call can never pass."""
    limits: list[Usage]
    """One for each limit of each budget, in the order given."""

    _session: Session

    def __init__(
        self,
        context: Context,
        budgets: Iterable[Budget],
        *,
        wait: timedelta | None = None,
        timeout: timedelta | None = None,
        when_down: WhenDown = "raise",
    ) -> None:
        given = list(budgets)
        self._budgets = {context.driver.encode(budget.key): budget for budget in given}
        if not given or len(self._budgets) < len(given):
            raise ValueError("reserve needs at least one budget, and each with a key of its own")
        if when_down not in get_args(WhenDown):
            raise ValueError(f"when_down must be 'raise', 'allow' or 'refuse': {when_down!r}")
        self.id = uuid.uuid4().hex
        self._context, self._when_down = context, when_down
        self._wait, self._timeout = waiting_time(wait), context.timeout(timeout, DEFAULT_TIMEOUT)
        self._settlements: dict[bytes, Retry] = {}

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def headers(self) -> dict[str, str]:
        """RateLimit and RateLimit-Policy, and Retry-After for a refusal that can pass later."""
        policies, states = [], []
        for number, budget in enumerate(self._budgets.values(), 1):
            name = (budget.name or f"budget{number}").replace("\\", "\\\\").replace('"', '\\"')
            usages = [usage for usage in self.limits if usage.key == budget.key]
            for place, usage in enumerate(usages, 1):
                label = f'"{name}-{place}"' if len(usages) > 1 else f'"{name}"'
                wait = usage.window if usage.next_after == FOREVER else usage.next_after
                policies.append(f"{label};q={usage.limit};w={_whole_seconds(usage.window)}")
                states.append(f"{label};r={usage.remaining};t={_whole_seconds(wait)}")
        headers = {"RateLimit-Policy": ", ".join(policies), "RateLimit": ", ".join(states)}
        if not self.allowed and self.retry_after != FOREVER:
            headers["Retry-After"] = str(max(_whole_seconds(self.retry_after), 1))
        return {name: value for name, value in headers.items() if value}

    @operation
    async def settle(self, budget: Budget | Data | Amounts, amount: int | None = None) -> bool:
        """Replaces what the call took from a budget, which is given as itself or by its key. Give
        several as `{budget: amount, ...}`, and a cancellation cannot come between them.

        False if the call was refused, was refunded, or has aged out.
        """
        if isinstance(budget, Mapping) and amount is None:
            return await self._settle(budget.items())
        if isinstance(budget, Mapping) or amount is None:
            raise TypeError("settle takes a budget and an amount, or a mapping of those")
        return await self._settle([(budget, amount)])

    @operation
    async def refund(self) -> None:
        """Settles every budget at 0."""
        await self._settle((key, 0) for key in self._budgets)

    async def _settle(self, given: Iterable[tuple[Budget | Data, int]]) -> bool:
        amounts = {}
        for budget, amount in given:
            key = self._context.driver.encode(budget.key if isinstance(budget, Budget) else budget)
            if key not in self._budgets:
                raise ValueError(f"{key!r} is not one of this reservation's budgets")
            if not isinstance(amount, int) or amount < 0:
                raise ValueError(f"an amount must be a whole number, 0 or more: {amount!r}")
            amounts[key] = amount
        if not (self.allowed and self.checked):
            return False
        settlements = self._start_settling(amounts)
        await see_through(settlements, self._timeout)
        with self._session.lock:
            for each in settlements:
                if each.is_done and each.error:
                    raise each.error.with_traceback(None)
                if not each.is_done and self._when_down == "raise":
                    raise each.unavailable()
            # A refund forgets the ID, so its own resend finds nothing.
            return all(
                each.is_done and (each.reply or (amounts[each.key] == 0 and each.is_uncertain))
                for each in settlements
            )

    def _start_settling(self, amounts: dict[bytes, int]) -> list[Retry]:
        with self._session.lock:
            for key, amount in amounts.items():
                if earlier := self._settlements.get(key):
                    earlier.stop()
                command = self._context.driver.command("EXPSET.SETTLE", key, self.id, amount)
                self._settlements[key] = self._session.send(key, command, BACKGROUND_SECONDS)
            return [self._settlements[key] for key in amounts]

    async def _reserve(self) -> Self:
        asked_at, self._session = now(), await self._context.session()
        by_slot: dict[int, list[bytes]] = {}
        for key in self._budgets:
            by_slot.setdefault(self._session.router.slot(key), []).append(key)
        failure = None
        try:
            answers = await self._charge_in_turn(list(by_slot.values()), asked_at + self._wait)
        except UnavailableError as error:
            failure, allowed = error, self._when_down == "allow"
            answers = [Admission(allowed, timedelta(seconds=not allowed), [])]
        self.allowed, self.checked = all(answers), not failure
        self.retry_after = max(answer.retry_after for answer in answers)
        keys = [budget.key for budget in self._budgets.values()]
        usages = (usage for answer in answers for usage in answer.limits)
        self.limits = sorted(usages, key=lambda usage: keys.index(usage.key))
        kind = "unavailable" if failure else "granted" if self.allowed else "refused"
        waited = timedelta(seconds=now() - asked_at)
        self._context.observe(kind, "reserve", keys[0], waited=waited, error=failure)
        if failure and self._when_down == "raise":
            raise failure
        return self

    async def _charge_in_turn(self, groups: list[list[bytes]], until: float) -> list[Admission]:
        answers: list[Admission] = []
        charged: dict[bytes, int] = {}
        for keys in groups:
            self._fail_if_down(keys[0])
        for keys in groups:
            try:
                answer = await self._charge(keys, until)
            except BaseException as error:
                await see_through(self._start_settling(charged), stay_after(error))
                raise
            if not answer:
                await see_through(self._start_settling(charged), self._timeout)
                return [answer, *await self._peek([each for each in groups if each is not keys])]
            answers.append(answer)
            charged |= dict.fromkeys(keys, 0)
        return answers

    def _mallow(self, keys: list[bytes], peek: bool = False) -> Command:
        budgets, id = [self._budgets[key] for key in keys], None if peek else self.id
        arguments = mallow_arguments(budgets, id=id, peek=peek)
        return self._context.driver.command("EXPSET.MALLOW", *arguments)

    async def _charge(self, keys: list[bytes], until: float) -> Admission:
        session, topic = self._session, (b"mallow", keys[0], self.id.encode())
        ask = Ask(session, topic, self._mallow(keys), self._timeout, until)
        try:
            reply = await self._context.ask(ask)
        except UnavailableError:
            with session.lock:
                node = session.router.node(keys[0])
                if node not in session.outages:
                    # The same call meets the same errors, which a PING would not.
                    check = session.send(keys[0], self._mallow(keys, True), BACKGROUND_SECONDS)
                    session.outages[node] = check
                    check.then(lambda: session.outages.pop(node))
            raise
        return admission([self._budgets[key] for key in keys], reply)

    def _fail_if_down(self, key: bytes) -> None:
        session = self._session
        with session.lock:
            if session.outages and (check := session.outages.get(session.router.node(key))):
                raise check.unavailable(key)

    async def _peek(self, groups: list[list[bytes]]) -> list[Admission]:
        """The call is refused already, so a node that is down only leaves out its limits."""
        with self._session.lock:
            timeout = self._timeout
            peeks = [self._session.send(k[0], self._mallow(k, True), timeout) for k in groups]
        await see_through(peeks, timeout)
        return [
            admission([self._budgets[key] for key in keys], peek.reply)
            for keys, peek in zip(groups, peeks, strict=True)
            if peek.reply
        ]


class Reservation(BaseReservation, Blocking):
    """The answer to `Expset.reserve`. It is true if the call is allowed."""


class AsyncReservation(BaseReservation, Awaiting):
    """The same as `Reservation`, with `await` for `settle` and `refund`."""
