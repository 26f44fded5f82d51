import asyncio
import threading
from datetime import timedelta
from itertools import islice

import pytest
import redis
from conftest import on_loop, take, until

from expset import Change

HOUR = timedelta(hours=1)


def test_a_snapshot_and_then_the_changes(every_client, key):
    sets = every_client()
    sets.add(key, "a", HOUR, value="1")
    with sets.watch(key) as watch:
        assert watch.members == {"a": "1"}
        sets.update(key, "a", "2")
        sets.add(key, "b", HOUR, maxcard=1, trim=True)
        sets.rem(key, "b")
        sets.add(key, "c", timedelta(milliseconds=1), value="3")
        seen = [
            (change.event, change.member, change.value, change.reason, dict(watch.members))
            for change in islice(watch, 6)
        ]
    assert seen == [
        ("updated", "a", "2", None, {"a": "2"}),
        ("left", "a", "2", "trimmed", {}),
        ("joined", "b", None, None, {"b": None}),
        ("left", "b", None, "removed", {}),
        ("joined", "c", "3", None, {"c": "3"}),
        ("left", "c", "3", "expired", {}),
    ]


def test_a_new_snapshot_is_reported_as_its_difference(sets, server, key):
    sets.madd(key, dict.fromkeys(["stays", "goes", "changes"], HOUR))
    sets.madd(f"{key}:next", dict.fromkeys(["stays", "comes", "changes"], HOUR))
    sets.update(f"{key}:next", "changes", "new")
    with sets.watch(key) as watch:
        server.run("RENAME", f"{key}:next", key)
        assert set(take(watch, 3)) == {
            Change("left", "goes"),
            Change("updated", "changes", "new"),
            Change("joined", "comes"),
        }


def test_a_watch_that_is_not_read_keeps_little_and_catches_up(sets, key):
    with sets.watch(key) as read, sets.watch(key) as unread:
        for letter in "abcdef":
            sets.add(key, "a", HOUR, value=letter * 1_000_000)
            take(read, 1)
        assert take(unread, 1) == [Change("joined", "a", "f" * 1_000_000)]


def test_close_ends_a_blocked_iteration_and_the_servers_watch(connect, mode, start, key):
    server, changes = start(), []
    sets = connect(mode, server)
    with sets.watch(key) as watch:
        reader = threading.Thread(target=lambda: changes.extend(watch))
        reader.start()
        sets.add(key, "a", HOUR)
        until(lambda: changes)
        watch.close()
        until(lambda: not reader.is_alive())
    until(lambda: server.admin.info("expset")["expset_watches"] == 0)


def test_a_cancelled_read_loses_nothing(connect, server, key):
    sets = connect("asyncio", server)
    with sets.watch(key) as watch:
        with pytest.raises(TimeoutError):
            on_loop(asyncio.wait_for(anext(watch.target), 0.05))
        sets.add(key, "a", HOUR)
        assert [change.member for change in take(watch, 1)] == ["a"]


def test_what_waiting_cannot_mend_is_raised_and_spares_other_watches(sets, server, key):
    with sets.watch(key) as broken, sets.watch(f"{key}:other") as sound:
        server.run("SET", key, "text")
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
            take(broken, 1)
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"), sets.watch(key):
            pass
        assert "WRONGTYPE" in str(broken.trouble) and sound.trouble is None
        server.run("DEL", key)
        until(lambda: broken.trouble is None)
