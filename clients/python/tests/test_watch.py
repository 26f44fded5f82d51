import asyncio
import threading
from datetime import timedelta
from itertools import islice

import pytest
import redis
from conftest import on_loop
from redis.backoff import NoBackoff
from redis.retry import Retry
from servers import until

from expset import Change, NoFeedError

HOUR = timedelta(hours=1)


def take(watch, count):
    """The next changes, which must be no more than `count`."""
    changes = []
    until(lambda: changes.extend(watch.poll()) or len(changes) >= count)
    return changes


def test_a_snapshot_and_then_the_changes(every_client, key):
    sets = every_client()
    key, other = (f"shared:{{{key}}}:{name}" for name in "ab")
    sets.add(key, "a", HOUR, value="1")
    with sets.watch(key) as watch:
        assert watch.members == {"a": "1"}
        sets.add(other, "in the same feed", HOUR)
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


GAPS = {
    "trimmed": lambda run, feed: run("XTRIM", feed, "MAXLEN", 1),
    "emptied": lambda run, feed: run("XTRIM", feed, "MAXLEN", 0),
    "deleted": lambda run, feed: run("DEL", feed),
    "made again": lambda run, feed: run("DEL", feed) and run("XADD", feed, "*", "key", "other"),
    "disconnected": lambda run, feed: run("CLIENT", "KILL", "TYPE", "normal"),
}


@pytest.mark.parametrize("gap", GAPS)
def test_a_gap_is_reported_as_its_difference(sets, server, key, gap):
    sets.madd(key, dict.fromkeys(["stays", "goes", "changes"], HOUR))
    with sets.watch(key) as watch:
        sets.rem(key, "goes")
        sets.update(key, "changes", "new")
        sets.add(key, "comes", HOUR)
        GAPS[gap](server.run, f"feed:{{{key}}}")
        assert set(take(watch, 3)) == {
            Change("left", "goes"),
            Change("updated", "changes", "new"),
            Change("joined", "comes"),
        }
        sets.rem(key, "stays")
        # An emptied feed cannot show that its next entry is the very next, hence a snapshot.
        reason = None if gap == "emptied" else "removed"
        assert [change.reason for change in take(watch, 1)] == [reason]


def test_a_reset_is_reported_as_leaves(sets, server, key):
    sets.add(key, "a", HOUR, value="1")
    with sets.watch(key, feed=f"feed:{{{key}}}") as watch:
        server.run("DEL", key)
        assert take(watch, 1) == [Change("left", "a", "1")]


def test_native_writes_cause_no_double_join_and_no_stray_leave(sets, server, key):
    sets.madd(key, dict.fromkeys("ab", HOUR))
    with sets.watch(key) as watch:
        server.run("ZADD", key, 4e12, "unseen")
        server.run("ZREM", key, "a")
        sets.rem(key, "unseen")
        sets.add(key, "a", HOUR)
        assert [(change.event, change.member) for change in take(watch, 1)] == [("updated", "a")]


def test_an_idle_watch_takes_one_snapshot(connect, mode, start, key):
    server = start()
    with connect(mode, server).watch(key) as watch:
        assert watch.poll() == []
    assert server.admin.info("commandstats")["cmdstat_expset.snapshot"]["calls"] == 1


def test_close_ends_a_blocked_iteration(connect, mode, start, key):
    server, changes = start(), []
    with connect(mode, server).watch(key) as watch:
        reader = threading.Thread(target=lambda: changes.extend(watch))
        reader.start()
        until(lambda: server.admin.info("clients")["blocked_clients"])
        watch.close()
        until(lambda: not reader.is_alive())
    assert changes == []
    until(lambda: all(client["cmd"] != "xread" for client in server.admin.client_list()))


def test_a_cancelled_read_loses_nothing(connect, server, key):
    sets = connect("asyncio", server)
    with sets.watch(key) as watch:
        with pytest.raises(TimeoutError):
            on_loop(asyncio.wait_for(anext(watch.target), 0.05))
        sets.add(key, "a", HOUR)
        assert take(watch, 1) == [Change("joined", "a")]


def test_what_waiting_cannot_mend_is_an_error(sets, server, key):
    with pytest.raises(NoFeedError, match="FEED"), sets.watch("no rule"):
        pass
    with pytest.raises(redis.ResponseError, match="feed:"), sets.watch(key, feed="wrong"):
        pass
    with sets.watch(key) as watch, pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        server.run("SET", f"feed:{{{key}}}", "not a stream")
        take(watch, 1)


def test_a_server_that_is_down_at_the_start_is_an_error(connect, start, key):
    server = start()
    sets = connect("blocking", server, retry=Retry(NoBackoff(), 0))
    server.kill()
    with pytest.raises(redis.ConnectionError), sets.watch(key):
        pass
