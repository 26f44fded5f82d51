"""What the shared conformance cases leave out: Python's own spelling, and bad input."""

import os
import re
import socket
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest
import redis
from conftest import take, until

from expset import (
    FOREVER,
    Budget,
    Expset,
    HoldLostError,
    HoldRefusedError,
    UnavailableError,
)
from expset._retry import Retry

HOUR, SECOND = timedelta(hours=1), timedelta(seconds=1)


@pytest.fixture
def blocking(connect, server):
    return connect("blocking", server)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s: s.hold("k", "a", HOUR, nx=True, rejoin=True), ValueError, "rejoin"),
        (lambda s: s.hold("k", "a", HOUR, linger=5), TypeError, "timedelta"),
        (lambda s: s.hold("k", "a", HOUR, linger=-SECOND), ValueError, "negative"),
        (lambda s: s.hold("k", "a", HOUR, linger=FOREVER), ValueError, "end"),
        (lambda s: s.hold("k", "a", HOUR).set_value("v"), RuntimeError, "block"),
        (lambda s: s.hold("k", "a", timedelta()), ValueError, "ttl"),
        (lambda s: s.hold("k", "a", HOUR, timeout=timedelta()), ValueError, "timeout"),
        (lambda s: s.lock("k", "a", HOUR, at_least=HOUR, at_most=SECOND), ValueError, "at_most"),
        (lambda s: s.lock("k", "a", HOUR, at_least=FOREVER), ValueError, "at_least"),
        (lambda s: s.reserve([Budget("k", (1, HOUR))], when_down="pass"), ValueError, "when_down"),
        (lambda s: s.lock("k", "a", HOUR, wait=5), TypeError, "timedelta"),
        (lambda s: s.lock("k", "a", HOUR, wait=-SECOND), ValueError, "negative"),
        (lambda s: s.lock("k", "a", HOUR, replicas=-1), ValueError, "replicas"),
        (lambda s: s.semaphore("k", None, HOUR), TypeError, "slots"),
        (lambda s: s.semaphore("k", 0, HOUR).__enter__(), redis.ResponseError, "(?i)maxcard"),
        (lambda s: s.reserve([]), ValueError, "budget"),
        (lambda s: s.reserve([Budget("k", (1, HOUR))] * 2), ValueError, "own"),
        (lambda s: Budget("k"), ValueError, "limit"),
        (lambda s: Budget("k", (1, 60)), TypeError, "timedelta"),
        (lambda s: Budget("k", (1, HOUR), cost=1, weight=1), ValueError, "both"),
        (lambda s: Budget("k", (1, HOUR), name='a"\r\n'), ValueError, "name"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(blocking, server, call, error, words):
    with pytest.raises(error, match=words):
        call(blocking)
    assert not server.run("EXISTS", "k")


def test_a_value_that_is_refused_costs_neither_the_hold_nor_its_value(sets, key):
    with sets.hold(key, "a", 3 * SECOND, value="good", rejoin=True) as hold:
        with pytest.raises(redis.ResponseError, match="too long"):
            hold.set_value(bytes(2 << 20))
        sets.rem(key, "a")
        until(lambda: sets.get(key, "a") == "good")
        until(lambda: hold.held and not hold.lost.is_set())


def test_a_lost_hold_cannot_change_its_successors_value(sets, key):
    with pytest.raises(HoldLostError), sets.hold(key, "job", HOUR, nx=True) as lease:
        sets.rem(key, "job")
        sets.add(key, "job", HOUR, holder="next", value="theirs")
        lease.set_value("mine")
    assert sets.get(key, "job") == "theirs" and lease.lost.is_set()


def test_a_refusal_is_no_outage_and_an_outage_no_refusal(connect, mode, start):
    server = start()
    sets = connect(mode, server)
    with sets.try_lock("jobs", "job", HOUR) as first, sets.try_lock("jobs", "job", HOUR) as second:
        assert first.held and second is None
        with (
            pytest.raises(HoldRefusedError, match="jobs") as refusal,
            sets.lock("jobs", "job", HOUR),
        ):
            pass
    assert not isinstance(refusal.value, redis.RedisError)
    server.order("kill")
    with (
        pytest.raises(redis.ConnectionError, match="jobs") as outage,
        sets.try_lock("jobs", "job", HOUR, timeout=SECOND / 5),
    ):
        pass
    assert outage.type is UnavailableError and outage.value.__cause__


def test_a_refusal_inside_a_try_lock_is_not_swallowed(sets, key):
    with pytest.raises(HoldRefusedError), sets.try_lock(key, "job", HOUR):
        sets.lock(key, "job", HOUR).__enter__()
    assert sets.card(key) == 0


def test_the_default_holder_says_who_and_when(blocking, key):
    with blocking.semaphore(key, 1, HOUR) as slot:
        assert blocking.holders(key, slot.member) == [slot.holder] == [slot.member]
    who = re.escape(f"{socket.gethostname()}:{os.getpid()}")
    assert re.fullmatch(who + r":\d{8}T\d{6}Z:[0-9a-f]{16}", slot.holder)


def test_a_loss_is_logged_and_observed_and_a_failing_observer_does_no_harm(
    connect, mode, server, key, caplog
):
    seen = []

    def observer(event):
        seen.append((event.kind, event.helper, event.key, event.member))
        raise KeyError

    sets = connect(mode, server, observer=observer)
    with pytest.raises(HoldLostError, match=key), sets.lock(key, "job", 3 * SECOND):
        sets.rem(key, "job")
        until(lambda: f"{key}' was lost" in caplog.text)
    assert seen == [("granted", "lock", key, "job"), ("lost", "lock", key, "job")]


@pytest.mark.skipif(sys.platform != "linux", reason="it moves Linux's clock")
def test_the_time_of_a_suspension_counts(blocking, key, monkeypatch):
    read = time.clock_gettime
    with pytest.raises(HoldLostError), blocking.lock(key, "job", HOUR) as lease:
        with monkeypatch.context() as patch:
            boot = time.CLOCK_BOOTTIME
            patch.setattr(time, "clock_gettime", lambda clock: read(clock) + 3601 * (clock == boot))
            assert not lease.held
        assert lease.lost.is_set()


def test_closing_releases_only_that_objects_holds(server, key):
    closed, other = Expset(server.admin), Expset(server.admin)
    with other.hold(key, "stays", HOUR):
        with pytest.raises(HoldLostError), closed.lock(key, "goes", HOUR) as lease:
            closed.close()
            assert not lease.held and other.members(key) == ["stays"]
        assert other.members(key) == ["stays"]


@pytest.mark.parametrize("helper", ["lock", "reserve"])
def test_a_grant_that_comes_just_after_the_timeout_is_given_back(
    connect, start, key, monkeypatch, helper
):
    server = start()
    sets, result = connect("blocking", server), Retry.result
    with sets.hold("connected", "a", HOUR):
        pass

    async def answered_before_the_caller_goes_on(retry):
        try:
            return await result(retry)
        finally:
            server.run("CLIENT", "UNPAUSE")
            until(lambda: not retry._in_flight)

    monkeypatch.setattr(Retry, "result", answered_before_the_caller_goes_on)
    server.run("CLIENT", "PAUSE", 60_000, "WRITE")
    with pytest.raises(UnavailableError):
        if helper == "lock":
            sets.lock(key, "job", HOUR, timeout=SECOND).__enter__()
        else:
            sets.reserve([Budget(key, (1, HOUR))], timeout=SECOND)
    until(lambda: server.run("EXPSET.CARD", key) == 0)


def test_a_grant_that_closing_gave_back_is_not_returned(blocking, key, monkeypatch):
    result = Retry.result

    async def closed_before_the_caller_goes_on(retry):
        reply = await result(retry)
        blocking.close()
        return reply

    monkeypatch.setattr(Retry, "result", closed_before_the_caller_goes_on)
    with pytest.raises(RuntimeError, match="closed"):
        blocking.acquire(key, "job", HOUR, "holder", wait=HOUR)
    until(lambda: blocking.card(key) == 0)


def test_the_commands_can_wait_past_the_socket_timeout(connect, mode, server, key):
    sets, brief = connect(mode, server, socket_timeout=0.2), timedelta(seconds=0.5)
    server.run("EXPSET.ADD", key, "job", 0.5)
    assert sets.acquire(key, "job", HOUR, "holder", wait=HOUR)
    budgets = [Budget(f"{key}:calls", (1, brief))]
    assert all(sets.mallow(budgets, wait=HOUR) for _ in range(2))


def test_a_reservations_headers_and_refund(blocking, key):
    calls = Budget(key, (2, HOUR), (5, 2 * HOUR), cost=2, name="calls")
    tokens = Budget(f"{key}:tokens", (10, HOUR), weight=4)
    reservation = blocking.reserve([calls, tokens])
    assert reservation.headers == {
        "RateLimit-Policy": '"calls-1";q=2;w=3600, "calls-2";q=5;w=7200, "budget2";q=10;w=3600',
        "RateLimit": '"calls-1";r=0;t=3600, "calls-2";r=3;t=7200, "budget2";r=6;t=3600',
    }
    refused = blocking.reserve([calls, tokens])
    assert not refused and not refused.settle(tokens, 1) and "Retry-After" in refused.headers
    with pytest.raises(ValueError, match="not one of"):
        reservation.settle("other", 1)
    with pytest.raises(ValueError, match="0 or more"):
        reservation.settle({calls: 1, tokens: -1})
    assert reservation.settle({calls: 1, tokens: 3})
    assert (blocking.sum(key), blocking.sum(tokens.key)) == (1, 3)
    reservation.refund()
    assert (blocking.sum(key), blocking.sum(tokens.key)) == (0, 0)


def test_an_error_in_one_slot_refunds_the_other(connect, cluster, key):
    sets = connect("blocking", cluster, "RedisCluster")
    good, bad = (Budget(f"{key}:{{{tag}}}", (1, HOUR)) for tag in "ab")
    sets.add(bad.key, "a deadline set", HOUR)
    with pytest.raises(redis.ResponseError, match="deadline set"):
        sets.reserve([good, bad])
    until(lambda: sets.sum(good.key) == 0)


def test_what_the_acl_lacks_is_named(connect, server, key):
    user = key.replace(":", "")
    server.run("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all", "-expset.acquire")
    sets = connect("blocking", server, username=user, password="secret")
    with pytest.raises(redis.exceptions.NoPermissionError, match=r"add \+expset\.acquire"):
        sets.lock(key, "job", HOUR).__enter__()


def recipes():
    readme = (Path(__file__).parent.parent / "README.md").read_text()
    return re.findall(r"```python\n(.*?)```", readme.partition("## Recipes")[2], re.DOTALL)


def test_the_readmes_recipes(start):
    sets = Expset(start().admin)
    scope = {"sets": sets}
    exec("\n".join(recipes()), scope)  # noqa: S102
    with scope["in_room"]("alice", "1"), scope["in_room"]("alice", "2"):
        with scope["in_room"]("bob", "1"):
            assert set(sets.members("room:1")) == {"alice", "bob"}
        assert set(sets.members("rooms-of:alice")) == set(sets.members("occupied")) == {"1", "2"}
    assert sets.members("occupied") == sets.members("rooms-of:alice") == []

    with scope["on_device"]("alice", "phone", "away"), sets.watch("devices:alice") as watch:
        with scope["on_device"]("alice", "laptop", "online") as laptop:
            assert scope["status_of"]("alice") == "online"
            laptop.set_value("busy")
            assert scope["status_of"]("alice") == "busy"
            take(watch, 2)
        assert watch.members == {"phone": "away", "laptop": "busy"}
    assert scope["status_of"]("nobody") == "offline"
