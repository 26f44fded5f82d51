"""The `command` request: its fields as a typed method's arguments, and the result as JSON."""

from dataclasses import is_dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from flavours import result

from expset import FOREVER, NEVER, Budget

Fields = dict[str, Any]

EPOCH, MS = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)
DURATIONS = {"ttl", "window", "within", "wait", "linger", "timeout", "at_least", "at_most"}
SHORT_NAMES = {"retry_after": "retry", "reset_after": "reset", "next_after": "next"}


def duration(ms: int) -> timedelta:
    return FOREVER if ms == -1 else ms * MS


def _limits(pairs: list[list[int]]) -> list[tuple[int, timedelta]]:
    return [(limit, duration(window)) for limit, window in pairs]


def _argument(name: str, value: Any) -> Any:
    match name:
        case "at":
            return EPOCH + value * MS
        case "ttls":
            return {member: duration(ttl) for member, ttl in value.items()}
        case "limits":
            return _limits(value)
        case "budgets":
            return [Budget(each.pop("key"), *_limits(each.pop("limits")), **each) for each in value]
    return duration(value) if name in DURATIONS else value


def arguments(fields: Fields) -> Fields:
    return {"id" if name == "call" else name: _argument(name, v) for name, v in fields.items()}


def as_json(value: Any) -> Any:
    """For what the json module does not know."""
    if isinstance(value, timedelta):
        return -1 if value == FOREVER else value // MS
    if isinstance(value, datetime):
        return -1 if value == NEVER else (value - EPOCH) // MS
    if is_dataclass(value):
        return {SHORT_NAMES.get(name, name): field for name, field in vars(value).items()}
    return list(value)


async def _all_pages(scan: Any, **given: Any) -> list[str]:
    page = await result(scan(**given))
    items: list[str] = page.items
    while page.cursor:
        page = await result(scan(cursor=page.cursor, **given))
        items += page.items
    return items


async def call(sets: Any, name: str, **given: Any) -> Any:
    positional = [given.pop("key")] if "key" in given and name != "scan" else []
    for listed in ("members", "keys", "limits", "feeds"):
        positional += given.pop(listed, [])
    match name:
        case "addat":
            given["deadline"] = given.pop("at")
        case "displace":
            name = "add_displacing"
        case "pop" | "randmember" if "count" in given:
            name = "pop_members" if name == "pop" else "random_members"
        case "members" if "limit" in given:
            given["offset"], given["count"] = given.pop("limit")
        case "entries":
            given["with_ttl"] = True
        case "snapshot":
            given["with_epoch"] = True
        case "scan" | "scankeys":
            return await _all_pages(getattr(sets, name), **given)
    outcome = await result(getattr(sets, name)(*positional, **given))
    return -1 if name == "release" and outcome is None else outcome
