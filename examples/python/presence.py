"""Who is in a room, and who dropped out without saying goodbye."""

import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, cast

from redis import Redis

from expset import Expset

WINDOW = timedelta(seconds=2)
GROUP = "notifier"


def read_leavers(client: Redis, stream: str) -> Iterator[dict[str, str]]:
    """Yield the entries that arrive within 100 ms."""
    reply = client.xreadgroup(GROUP, "worker-1", {stream: ">"}, count=100, block=100)
    # A list unless the client was given protocol=3, which makes it a dict.
    for _, entries in cast(list[Any], reply):
        for entry_id, fields in entries:
            yield fields
            # Only once it is handled, so that a crash leaves the entry for XAUTOCLAIM.
            client.xack(stream, GROUP, entry_id)


@contextmanager
def temporary_rule(client: Redis, rule: str) -> Iterator[None]:
    """Stand in for the expset.rules line of redis.conf, where a real rule belongs."""
    before = client.config_get("expset.rules")["expset.rules"] or ""
    client.config_set("expset.rules", f"{rule}; {before}" if before else rule)
    try:
        yield
    finally:
        client.config_set("expset.rules", before)


def check(step: str, outcome: object, expected: object) -> None:
    print(f"{step}: {outcome}")
    if outcome != expected:
        sys.exit(f"expected {expected}")


def play(client: Redis, room: str, stream: str) -> None:
    sets = Expset(client)
    client.xgroup_create(stream, GROUP, id="0", mkstream=True)

    for user in ("alice", "bob", "carol"):
        check(f"{user} joins", sets.touch(room, user, WINDOW), True)
    check("online", set(sets.members(room)), {"alice", "bob", "carol"})
    check("carol logs out", sets.rem(room, "carol"), 1)

    print("bob goes silent, alice keeps sending heartbeats")
    leavers: list[tuple[str, str, str]] = []
    deadline = time.monotonic() + 10
    while not leavers and time.monotonic() < deadline:
        sets.touch(room, "alice", WINDOW)
        for event in read_leavers(client, stream):
            leavers.append((event["key"], event["member"], event["reason"]))

    # Carol is not among them: removing a live member announces nothing.
    check("leavers", leavers, [(room, "bob", "expired")])
    check("online", set(sets.members(room)), {"alice"})
    check("unacknowledged", client.xpending(stream, GROUP)["pending"], 0)


def main() -> None:
    url = os.environ.get("REDIS_URL", "redis://127.0.0.1:6390")
    prefix = f"example:{uuid.uuid4().hex[:8]}"
    room, stream = f"{prefix}:room:lobby", f"{prefix}:leavers"
    with (
        Redis.from_url(url, decode_responses=True) as client,
        temporary_rule(client, f"{prefix}:room:* STREAM {stream} MAXLEN 1000"),
    ):
        try:
            play(client, room, stream)
        finally:
            client.delete(room, stream)


if __name__ == "__main__":
    main()
