"""Whether a reply is what a step expects."""

import re
from typing import Any

from .cases import parse_values
from .driver import Reply

_RANGE = re.compile(r"(-?\d+)?\.\.(-?\d+)?")
_WHOLE = ("members", "headers")


def is_met(expected: str | None, reply: Reply) -> bool:
    if expected is None:
        return "ok" in reply
    return any(_is_met(parse_values(choice)[0], reply) for choice in expected.split(" | "))


def _is_met(expected: list[Any], reply: Reply) -> bool:
    match expected:
        case ["error", *details]:
            wanted = dict(zip(("error", "message"), details, strict=False))
            return "error" in reply and _matches(wanted, reply)
        case ["unordered", items]:
            return isinstance(reply.get("ok"), list) and _matches(items, sorted(reply["ok"]))
        case ["each", item]:
            items = reply.get("ok")
            return bool(items) and _matches([item] * len(items or []), items)
        case [value]:
            return "ok" in reply and _matches(value, reply["ok"])
    raise ValueError(f"not an expectation: {expected}")


def _matches(expected: Any, actual: Any) -> bool:
    if expected == "*":
        return True
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            actual.get(name) == value if name in _WHOLE else _matches(value, actual.get(name))
            for name, value in expected.items()
        )
    if isinstance(expected, list):
        same_length = isinstance(actual, list) and len(actual) == len(expected)
        return same_length and all(map(_matches, expected, actual))
    if isinstance(expected, str):
        if expected.startswith("~"):
            return isinstance(actual, str) and bool(re.search(expected[1:], actual, re.IGNORECASE))
        if expected.startswith(">"):
            return type(actual) is int and actual > int(expected[1:])
        if bounds := _RANGE.fullmatch(expected):
            low, high = float(bounds[1] or "-inf"), float(bounds[2] or "inf")
            return type(actual) is int and low <= actual <= high
    # Python takes True for 1.
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)
