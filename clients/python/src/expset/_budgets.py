"""What MALLOW takes and gives."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from . import _replies as replies
from ._arguments import Argument, Data, flags, limit_arguments, options
from ._results import Admission, Usage


@dataclass(frozen=True, init=False)
class Budget:
    """One key's limits, and what a call takes from them: a `cost`, 1 by default, or a `weight`."""

    key: Data
    limits: tuple[tuple[int, timedelta], ...]
    cost: int | None
    weight: int | None
    name: str | None
    """What the RateLimit headers call it. They never show the key."""

    def __init__(
        self,
        key: Data,
        *limits: tuple[int, timedelta],
        cost: int | None = None,
        weight: int | None = None,
        name: str | None = None,
    ) -> None:
        if not limit_arguments(limits):
            raise ValueError("a budget needs a limit, as in (10, timedelta(seconds=1))")
        if cost is not None and weight is not None:
            raise ValueError("a budget has a cost or a weight, not both")
        if name is not None and not (name and name.isascii() and name.isprintable()):
            raise ValueError(f"a budget's name must be printable ASCII: {name!r}")
        vars(self).update(key=key, limits=limits, cost=cost, weight=weight, name=name)


def mallow_arguments(
    budgets: list[Budget], *, peek: bool = False, force: bool = False, **given: Data | None
) -> list[Argument]:
    if not budgets:
        raise ValueError("at least one budget is needed")
    arguments: list[Argument] = [len(budgets), *(budget.key for budget in budgets)]
    arguments += [*options(**given), *flags(peek=peek, force=force)]
    for budget in budgets:
        arguments += options(cost=budget.cost, weight=budget.weight) or ["COST", 1]
        arguments += limit_arguments(budget.limits)
    return arguments


def admission(budgets: list[Budget], reply: list[Any]) -> Admission:
    allowed, retry_ms, rows = reply
    limits = [(budget.key, *limit) for budget in budgets for limit in budget.limits]
    usages = [
        Usage(key, limit, window, used, *map(replies.duration, times))
        for (key, limit, window), (used, *times) in zip(limits, replies.rows(rows, 4), strict=True)
    ]
    return Admission(bool(allowed), replies.duration(retry_ms), usages)
