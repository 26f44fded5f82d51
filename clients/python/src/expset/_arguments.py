"""Turns Python values into the arguments of a command."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TypedDict

from ._results import FOREVER

Data = str | bytes
"""A key, member, holder or value."""

Argument = Data | int

EPOCH = datetime.fromtimestamp(0, UTC)


class TouchOptions(TypedDict, total=False):
    nx: bool
    xx: bool
    value: Data | None
    holder: Data | None
    maxcard: int | None
    trim: bool


class AddOptions(TouchOptions, total=False):
    gt: bool
    lt: bool


class ListOptions(TypedDict, total=False):
    rev: bool
    within: timedelta | None
    offset: int
    count: int | None


def seconds(duration: timedelta) -> str:
    if not isinstance(duration, timedelta):
        raise TypeError(
            f"a duration must be a timedelta, as in timedelta(seconds=30): {duration!r}"
        )
    return "inf" if duration == FOREVER else f"{duration.total_seconds():.6f}"


def waiting_time(wait: timedelta | None, name: str = "wait") -> float:
    """In seconds. None is zero."""
    waits = 0.0 if wait is None else float(seconds(wait))
    if waits < 0:
        raise ValueError(f"{name} cannot be negative: {wait!r}")
    return waits


def positive_seconds(name: str, duration: timedelta) -> float:
    if (length := float(seconds(duration))) <= 0:
        raise ValueError(f"{name} must be more than zero: {duration!r}")
    return length


def limit_arguments(limits: Iterable[tuple[int, timedelta]]) -> list[Argument]:
    return [part for limit, window in limits for part in (limit, seconds(window))]


def unix_ms(time: datetime) -> int:
    if not isinstance(time, datetime) or time.utcoffset() is None:
        raise TypeError(f"a time must be a datetime with a time zone: {time!r}")
    return round((time - EPOCH) / timedelta(milliseconds=1))


def flags(**wanted: bool) -> list[Argument]:
    return [name.upper() for name, is_wanted in wanted.items() if is_wanted]


def options(**given: Argument | None) -> list[Argument]:
    pairs = [(name.upper(), value) for name, value in given.items() if value is not None]
    return [argument for pair in pairs for argument in pair]


def durations(**given: timedelta | None) -> list[Argument]:
    return options(**{name: seconds(span) for name, span in given.items() if span is not None})


def write_options(
    *,
    nx: bool = False,
    xx: bool = False,
    gt: bool = False,
    lt: bool = False,
    value: Data | None = None,
    holder: Data | None = None,
    maxcard: int | None = None,
    trim: bool = False,
) -> list[Argument]:
    return [
        *flags(nx=nx, xx=xx, gt=gt, lt=lt),
        *options(value=value, holder=holder, maxcard=maxcard),
        *flags(trim=trim),
    ]


def list_options(
    *, rev: bool = False, within: timedelta | None = None, offset: int = 0, count: int | None = None
) -> list[Argument]:
    arguments = [*flags(rev=rev), *durations(within=within)]
    if offset or count is not None:
        arguments += ["LIMIT", offset, -1 if count is None else count]
    return arguments
