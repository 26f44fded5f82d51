"""Reads undecoded replies, whichever protocol shaped them."""

from datetime import datetime, timedelta
from typing import Any

from ._arguments import EPOCH
from ._results import FOREVER, NEVER

NEVER_EXPIRES = -1
NOT_LIVE = -2


def duration(ms: int) -> timedelta:
    return FOREVER if ms == NEVER_EXPIRES else timedelta(milliseconds=ms)


def time(unix_ms: int) -> datetime:
    return NEVER if unix_ms == NEVER_EXPIRES else EPOCH + timedelta(milliseconds=unix_ms)


def rows(reply: list[Any], width: int) -> list[list[Any]]:
    """RESP3 has one array a row, and RESP2 one flat array."""
    if reply and isinstance(reply[0], list):
        return reply
    return [reply[start : start + width] for start in range(0, len(reply), width)]


def fields(reply: list[Any] | dict[bytes, Any]) -> dict[str, Any]:
    """RESP3 has a map, and RESP2 names and values in turn."""
    pairs = reply.items() if isinstance(reply, dict) else rows(reply, 2)
    return {name.decode(): value for name, value in pairs}
