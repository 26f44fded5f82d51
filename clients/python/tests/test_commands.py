"""Each command gives the same result on every client and in both protocols."""

from datetime import UTC, datetime, timedelta

import pytest
import redis
import redis.asyncio
from conftest import until

from expset import (
    FOREVER,
    NEVER,
    AsyncExpset,
    Budget,
    Entry,
    Expset,
    Info,
    Message,
    ModuleNotLoadedError,
    Rule,
    Verdict,
)

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
DEADLINE = datetime(2100, 1, 1, 0, 0, 0, 123_000, tzinfo=UTC)
LATER = DEADLINE + HOUR


def is_about(duration, expected):
    return expected - MINUTE < duration <= expected


def scan_all(step):
    page = step(None)
    items = page.items
    while page.cursor:
        page = step(page.cursor)
        items += page.items
    return items


def check_deadlines(sets, key):
    assert sets.add(key, "a", HOUR) is True
    assert sets.add(key, "a", HOUR) is False
    assert not sets.add(key, "a", HOUR, nx=True)
    assert not sets.add(key, "b", HOUR, xx=True)
    assert not sets.add(key, "a", MINUTE, gt=True)
    assert not sets.add(key, "a", 2 * HOUR, lt=True)
    assert not sets.add(key, "b", HOUR, maxcard=1)
    assert sets.addat(key, "b", DEADLINE) and sets.paddat(key, "c", LATER)
    assert sets.madd(key, {"a": HOUR, "d": FOREVER}) == 1

    assert sets.card(key) == 4
    assert sets.ismember(key, "a") is True
    assert sets.mismember(key, "a", "x") == [True, False]
    assert is_about(sets.ttl(key, "a"), HOUR) and is_about(sets.pttl(key, "a"), HOUR)
    assert [sets.ttl(key, "d"), sets.ttl(key, "x")] == [FOREVER, None]
    assert [sets.pttl(key, "d"), sets.pttl(key, "x")] == [FOREVER, None]
    assert [sets.pexpiretime(key, member) for member in "bcdx"] == [DEADLINE, LATER, NEVER, None]
    assert sets.members(key) == ["a", "b", "c", "d"]
    assert sets.members(key, rev=True, offset=1, count=2) == ["c", "b"]
    assert sets.members(key, count=0) == []
    timed = sets.entries(key, offset=2, with_time=True, with_values=False)
    assert timed == [Entry("c", time=LATER), Entry("d", time=NEVER)]

    assert sets.add(key, "e", HOUR, maxcard=4, trim=True)
    assert sets.add_displacing(key, "f", HOUR, maxcard=4) == "e"
    assert sets.addat_displacing(key, "g", LATER, maxcard=4) == "f"
    assert sets.add_displacing(key, "g", FOREVER, maxcard=4) is None
    assert sets.rem(key, "g", "x") == 1
    assert sets.pop(key) == "b"
    assert sets.pop_members(key, 5) == ["c", "d"]
    assert (sets.pop(key), sets.pop_members(key, 1), sets.entries(key)) == (None, [], [])


def check_windows(sets, key):
    seen = datetime.now(UTC).replace(microsecond=0) - 10 * MINUTE
    assert sets.touch(key, "old", HOUR, at=seen)
    assert sets.touch(key, "new", HOUR, value="v")
    assert not sets.touch(key, "new", HOUR, nx=True)
    assert sets.entries(key, count=1, with_time=True) == [Entry("old", time=seen)]
    assert sets.members(key, within=MINUTE) == ["new"]
    assert sets.card(key, within=MINUTE) == 1
    assert sets.touch_displacing(key, "next", HOUR, maxcard=2) == "old"


def check_values(sets, key):
    sets.addat(key, "a", DEADLINE, value="1")
    sets.addat(key, "b", LATER, value="")
    sets.add(key, "c", FOREVER)
    assert (sets.update(key, "a", "2"), sets.update(key, "x", "2")) == (True, False)
    assert (sets.get(key, "a"), sets.get(key, "c")) == ("2", None)
    assert sets.mget(key, "b", "x") == ["", None]
    entries = [Entry("a", "2"), Entry("b", ""), Entry("c")]
    assert sets.entries(key) == entries
    assert sets.entries(key, with_time=True)[0] == Entry("a", "2", time=DEADLINE)
    assert sets.entries(key, with_ttl=True)[2] == Entry("c", ttl=FOREVER)
    assert set(sets.random_entries(key, 3)) == set(entries)
    assert set(scan_all(lambda cursor: sets.scan_entries(key, cursor))) == set(entries)
    assert sets.pop_entries(key, 3) == entries


def check_holders(sets, key):
    assert sets.addat(key, "a", DEADLINE, holder="tab")
    assert not sets.add(key, "a", FOREVER, holder="phone")
    assert sets.holders(key, "a") == ["tab", "phone"]
    assert sets.holder_entries(key, "a")[1] == Entry("phone", ttl=FOREVER)
    assert sets.holder_entries(key, "a", with_time=True)[0] == Entry("tab", time=DEADLINE)
    assert [sets.release(key, "a", holder) for holder in ("tab", "tab", "phone")] == [1, None, 0]


def check_sampling(sets, key):
    assert sets.randmember(key) is None
    sets.add(key, "only", HOUR)
    assert sets.randmember(key) == "only"
    assert sets.random_members(key, -2) == ["only", "only"]
    many = {f"m{number}" for number in range(300)}
    sets.madd(key, dict.fromkeys(many, HOUR))
    assert sets.scan(key, count=20).cursor is not None
    assert set(scan_all(lambda cursor: sets.scan(key, cursor, match="m*", count=50))) == many


def check_algebra(sets, key):
    left, right = f"{{{key}}}:left", f"{{{key}}}:right"
    sets.madd(left, dict.fromkeys("abc", HOUR))
    sets.madd(right, dict.fromkeys("bcd", HOUR))
    assert sets.inter(left, right) == {"b", "c"}
    assert sets.union(left, right) == {"a", "b", "c", "d"}
    assert sets.diff(left, right) == {"a"}
    assert (sets.intercard(left, right), sets.intercard(left, right, limit=1)) == (2, 1)


def check_limits(sets, key):
    assert sets.allow(key, (3, MINUTE), (9, HOUR), cost=2) == Verdict(True, 1, timedelta(), HOUR)
    refused = sets.allow(key, (3, HOUR), cost=2)
    assert not refused and is_about(refused.retry_after, HOUR)
    assert sets.allow(key, (3, HOUR), peek=True)
    assert sets.sum(key) == 2


def check_weights(sets, key):
    assert sets.allow(key, (400_000, HOUR), weight=16_000).remaining == 384_000
    assert sets.allow(key, (400_000, HOUR), weight=10**12, force=True).retry_after == FOREVER
    assert sets.sum(key, within=HOUR) == 10**12 + 16_000
    assert sets.card(key) == 2


def check_snapshot(sets, key):
    feed = f"feed:{{{key}}}"
    before = sets.snapshot(key, feed)
    sets.add(key, "a", HOUR, value="1")
    sets.add(key, "b", HOUR)
    after = sets.snapshot(key, feed)
    assert (before.members, after.members) == ({}, {"a": "1", "b": None})
    assert after.id > before.id
    assert sets.snapshot(key, feed, with_values=False).members == {"a": None, "b": None}


def check_inspection(sets, key):
    assert sets.info(key) is None
    sets.add(key, "a", FOREVER)
    assert sets.info(key) == Info("header", "deadline", "ms", timedelta(), 1, 0, 1, FOREVER)
    assert sets.rule("other") is None
    assert sets.rule(key) == Rule(1, "fed:* FEED feed:{fed:*}", None, f"feed:{{{key}}}", [])
    shared = sets.rule("shared:{7}")
    assert (shared.stream, shared.feed, shared.links) == ("left:{7}", "feed:{7}", ["geo:{7}"])
    assert any("SNAPSHOT" in line for line in sets.help())
    # The tags {a} and {b} are on different primaries.
    keys = {f"{key}:{{{tag}}}" for tag in "ab"}
    for name in keys:
        sets.add(name, "a", HOUR)
    found = scan_all(lambda cursor: sets.scankeys(cursor, match=f"{key}:*", count=50))
    assert set(found) == keys


def check_leases(sets, key):
    token = sets.acquire(key, "job", HOUR, "first", value="v")
    assert sets.acquire(key, "job", HOUR, "second") is None
    assert sets.acquire(key, "other", HOUR, "second", maxcard=1) is None
    assert sets.acquire(key, "job", HOUR, "first") > token > 0
    assert sets.entries(key) == [Entry("job", "v")]


def check_budgets(sets, key):
    calls = Budget(f"{{{key}}}:calls", (2, HOUR), (5, 2 * HOUR))
    tokens = Budget(f"{{{key}}}:tokens", (10, HOUR), weight=8)
    first = sets.mallow([calls, tokens], id="first")
    assert first and [(use.used, use.remaining) for use in first.limits] == [(1, 1), (1, 4), (8, 2)]
    refused = sets.mallow([calls, tokens])
    assert not refused and is_about(refused.retry_after, HOUR)
    assert is_about(refused.limits[1].next_after, 2 * HOUR)
    assert (sets.settle(tokens.key, "first", 2), sets.settle(tokens.key, "x", 2)) == (True, False)
    assert sets.mallow([calls, tokens], peek=True)
    assert sets.allow(tokens.key, (10, HOUR), weight=8, id="first").remaining == 8
    assert sets.mallow([Budget(tokens.key, (10, HOUR), weight=11)]).retry_after == FOREVER


def check_waiters(sets, key):
    assert sets.waiters(key) == sets.waiters(key, count=1) == []


def check_feeds(sets, key):
    feed = f"feed:{{{key}}}"
    start = sets.snapshot(key, feed, with_epoch=True)
    assert sets.feedcheck((feed, start.epoch, start.id)) == [True]
    assert sets.feedcheck((feed, start.epoch + 1, start.id)) == [False]


CHECKS = [check for name, check in globals().items() if name.startswith("check_")]


def test_every_command(every_client, key):
    # A cluster client takes long to make, so one serves all checks.
    sets = every_client()
    for check in CHECKS:
        check(sets, f"{key}:{check.__name__}")


def use_an_inbox(sets, key):
    inbox, messages = sets.inbox(), []

    def receive(count):
        messages.clear()
        until(
            lambda: messages.extend(sets.receive(inbox, wait=MINUTE / 60)) or messages[count - 1 :]
        )
        return messages

    sets.add(key, "job", HOUR, value="v")
    sets.watch_key(key, inbox)
    assert receive(1) == [Message("snapshot", key, members={"job": "v"})]
    assert sets.acquire_with_inbox(key, "job", HOUR, "me", wait=FOREVER, inbox=inbox) == "waiting"
    [waiter] = sets.waiters(key)
    assert (waiter.command, waiter.member, waiter.holder) == ("acquire", "job", "me")
    assert waiter.remaining == FOREVER and waiter.waited < MINUTE and waiter.id is None
    sets.rem(key, "job")
    by_kind = {message.kind: message for message in receive(3)}
    assert by_kind["removed"].value == "v" and by_kind["joined"].at < DEADLINE
    assert by_kind["acquire"].holder == "me" and by_kind["acquire"].token > 0
    assert [sets.unwatch_key(key, inbox) for _ in range(2)] == [True, False]

    budgets, given = [Budget(f"{key}:calls", (1, HOUR))], {"wait": HOUR, "inbox": inbox}
    assert sets.mallow_with_inbox(budgets, id="first", **given).allowed
    assert sets.mallow_with_inbox(budgets, id="second", **given) == "waiting"
    sets.settle(budgets[0].key, "first", 0)
    assert [(each.kind, each.id, each.allowed) for each in receive(1)] == [
        ("mallow", "second", True)
    ]


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_inboxs_commands(connect, mode, server, key, protocol):
    use_an_inbox(connect(mode, server, protocol=protocol, single_connection_client=True), key)


def test_the_checks_reach_every_command_of_the_module(connect, start, key):
    server = start()
    test_every_command(lambda: connect("blocking", server), key)
    use_an_inbox(connect("blocking", server, single_connection_client=True), key)
    commands = server.admin.command_list(pattern="expset.*")
    called = {name.removeprefix("cmdstat_").lower() for name in server.admin.info("commandstats")}
    assert len(commands) >= 32 and {name.lower() for name in commands} <= called


def test_bytes_stay_as_they_are(every_client, key):
    binary, text = every_client(binary=True, decode_responses=True), every_client()
    key, data = key.encode() + b"\xff", b"\x00\xff\r\n\xc3"
    binary.add(key, data, HOUR, value=data, holder=data)
    assert binary.entries(key) == [Entry(data, data)]
    assert binary.holders(key, data) == [data]
    [as_text] = text.members(key)
    assert text.ismember(key, as_text)
    with binary.watch(key) as watch:
        assert watch.members == {data: data}
        text.update(key, as_text, "é")
        assert next(iter(watch)).value == "é".encode()


def test_info_previews_an_adoption(sets, server, key):
    server.admin.zadd(key, {"old": 1_500_000_000, "new": 4_000_000_000})
    graced, windowed = (
        sets.info(key, adopt="s", grace=MINUTE),
        sets.info(key, adopt="s", window=HOUR),
    )
    assert (graced.source, graced.kind, graced.window) == ("preview", "deadline", MINUTE)
    assert (windowed.kind, windowed.window, windowed.expired) == ("window", HOUR, 1)


def test_a_number_is_neither_a_duration_nor_a_time(sets, key):
    for call in (sets.add, sets.touch, sets.hold):
        with pytest.raises(TypeError, match="timedelta"):
            call(key, "a", 30)
    for time in (4_000_000_000, DEADLINE.replace(tzinfo=None)):
        with pytest.raises(TypeError, match="time zone"):
            sets.addat(key, "a", time)
    with pytest.raises(TypeError, match="NX"):
        sets.add(key, "a", HOUR, NX=True)
    with pytest.raises(redis.ResponseError, match="invalid ttl"):
        sets.add(key, "a", timedelta())
    assert sets.card(key) == 0


def test_the_wrong_kind_of_client_is_refused():
    for wrapper, client in [
        (Expset, redis.asyncio.Redis()),
        (AsyncExpset, redis.Redis()),
        (Expset, redis.Redis().pipeline()),
    ]:
        with pytest.raises(TypeError, match="takes a Redis"):
            wrapper(client)


def test_a_redis_py_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(redis, "VERSION", (5, 1, 1))
    monkeypatch.setattr(redis, "__version__", "5.1.1")
    with pytest.raises(RuntimeError, match=r"redis-py 5\.2 or later, not 5\.1\.1"):
        Expset(redis.Redis())


@pytest.mark.parametrize("kind", ["Redis", "RedisCluster"])
def test_a_missing_module_is_named(connect, start, kind):
    server = start("cluster" if kind == "RedisCluster" else "single", "--no-module")
    for sets in (connect(mode, server, kind) for mode in ("blocking", "asyncio")):
        with pytest.raises(ModuleNotLoadedError, match="loadmodule"):
            sets.card("k")
        for helper in (sets.watch("k"), sets.lock("k", "a", HOUR)):
            with pytest.raises(ModuleNotLoadedError, match="loadmodule"), helper:
                pass
    queue = Expset(server.admin).on(server.admin.pipeline())
    queue.settle("k", "id", 1)
    with pytest.raises(ModuleNotLoadedError, match="loadmodule"):
        queue.execute()
