"""What holds and watches share, and how it starts and ends."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, ExitStack, suppress
from datetime import timedelta

import anyio
import pytest
import redis
import redis.asyncio
from conftest import until

from expset import AsyncExpset, Budget, Expset, HoldLostError
from expset._runtime import Threads

HOUR, TTL = timedelta(hours=1), timedelta(seconds=6)


def run(server, work, **options):
    async def main():
        async with redis.asyncio.Redis(host="127.0.0.1", port=server.port, **options) as client:
            return await work(AsyncExpset(client))

    return asyncio.run(main())


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def test_a_thousand_blocking_holds_take_two_threads(start, key):
    server = start()
    client, before = redis.Redis("127.0.0.1", server.port), set(threading.enumerate())
    with ExitStack() as stack:
        for number in range(1000):
            stack.enter_context(Expset(client).hold(key, str(number), HOUR))
        until(lambda: len(set(threading.enumerate()) - before) <= 2)
        until(lambda: len(server.admin.client_list()) == 2)
    sets = Expset(client)
    with sets.hold(key, "last", HOUR):
        pass
    sets.close()
    until(lambda: set(threading.enumerate()) <= before)
    assert server.run("EXPSET.CARD", key) == 0


def test_a_thread_in_line_sleeps_until_its_outcome(server, key, monkeypatch):
    sets, sleeps, wait = Expset(redis.Redis("127.0.0.1", server.port)), [], Threads.wait

    def counted(runtime, event, seconds):
        sleeps.append(threading.current_thread())
        return wait(runtime, event, seconds)

    with sets.lock(key, "job", HOUR, wait=HOUR):
        monkeypatch.setattr(Threads, "wait", counted)
        second = timedelta(seconds=1)
        with sets.try_lock(key, "job", HOUR, wait=2 * second, timeout=second) as lease:
            assert lease is None
        assert sleeps.count(threading.current_thread()) == 1


def test_thousands_enter_at_once_while_the_pool_is_full(server, key):
    async def work(sets):
        blocked = asyncio.create_task(sets._driver.client.blpop(f"{key}:never"))
        async with AsyncExitStack() as stack:
            holds = [sets.hold(key, str(number), 2 * TTL, timeout=HOUR) for number in range(3000)]
            await asyncio.gather(*(hold.__aenter__() for hold in holds))
            stack.callback(blocked.cancel)
            first = server.run("EXPSET.PEXPIRETIME", key, "2999")
            await eventually(lambda: server.run("EXPSET.PEXPIRETIME", key, "2999") > first)
            await asyncio.gather(*(hold.__aexit__(None) for hold in holds))

    run(server, work, max_connections=1, socket_timeout=None)
    assert server.run("EXPSET.CARD", key) == 0


def test_a_value_that_is_resent_after_the_block_keeps_the_linger(start, key):
    server = start()

    async def work(sets):
        async with sets.hold(key, "alice", HOUR, linger=timedelta(minutes=5)) as hold:
            server.run("CONFIG", "SET", "maxmemory", 1)
            setting = asyncio.create_task(hold.set_value("away"))
            # By now its tries are far apart, so the leaving is likely to be through first.
            await eventually(lambda: server.admin.info()["total_error_replies"] > 6)
            server.run("CONFIG", "SET", "maxmemory", 0)
        await setting

    run(server, work)
    assert 0 < server.run("EXPSET.TTL", key, "alice") <= 300


def test_asking_is_enough_in_a_loop_that_never_yields(server, key):
    async def work(sets):
        async with sets.lock(key, "job", timedelta(seconds=1)) as lease:
            lost = lease.lost
            until(lost.is_set)
            assert not lease.held

    with pytest.raises(HoldLostError):
        run(server, work)


def test_cancelling_at_any_step_leaks_nothing(server, key):
    async def use(sets, number, steps):
        helper = [
            lambda: sets.hold(key, str(number), HOUR, nx=True),
            lambda: sets.lock(key, "contended", HOUR, wait=HOUR),
            lambda: sets.semaphore(f"{key}:slots", 2, HOUR, wait=HOUR),
        ][number % 3]

        async def block():
            async with helper():
                await asyncio.sleep(0.002)

        task = asyncio.create_task(block())
        for pause in steps:
            await asyncio.sleep(pause)
            task.cancel()
        [outcome] = await asyncio.gather(task, return_exceptions=True)
        assert outcome is None or isinstance(outcome, asyncio.CancelledError)

    async def work(sets):
        pauses = random.Random(1)
        for _ in range(20):
            steps = [[pauses.choice([0, 0.001, 0.004, 0.01]) for _ in range(3)] for _ in range(9)]
            await asyncio.gather(*(use(sets, *each) for each in enumerate(steps)))
        await eventually(lambda: not server.run("EXISTS", key, f"{key}:slots"))

    run(server, work)


def test_a_cancelled_reservation_is_refunded(server, key):
    async def work(sets):
        budgets = [Budget(key, (100, HOUR))]
        await sets.reserve(budgets)
        task = asyncio.create_task(sets.reserve(budgets))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        await eventually(lambda: server.run("EXPSET.SUM", key) == 1)

    run(server, work)


PROGRAMS = {
    "asyncio": """
async def stay(sets, number):
    async with sets.hold(key, str(number), HOUR), sets.watch(key) as watch:
        async for _ in watch:
            pass

async def main():
    async with redis.asyncio.Redis(host="127.0.0.1", port=port) as client:
        sets = expset.AsyncExpset(client)
        tasks = [asyncio.create_task(stay(sets, number)) for number in range(20)]
        while await sets.card(key) < 20:
            await asyncio.sleep(0.01)

asyncio.run(main())
asyncio.run(main())
""",
    "fork": """
sets = expset.Expset(redis.Redis("127.0.0.1", port))
with sets.hold(key, "parent", HOUR):
    if not (child := os.fork()):
        with sets.hold(key, "child", HOUR):
            count = sets.card(key)
        raise SystemExit(count)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert sets.members(key) == ["parent"]
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_that_ends_or_forks_leaves_nothing(server, key, name):
    start = "import asyncio, datetime, os, redis.asyncio, expset\n"
    start += f"key, port, HOUR = {key!r}, {server.port}, {HOUR!r}\n"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", start + PROGRAMS[name]]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert server.run("EXPSET.CARD", key) == 0


async def follow(sets, key):
    async with sets.watch(key) as watch:
        await anext(watch)


async def keep_settling(sets, key):
    reservation = await sets.reserve([Budget(key, (1000, HOUR))])
    while True:
        await reservation.settle(key, 2)


async def keep_refunding(sets, key):
    budgets = [Budget(f"{{{key}}}:{name}", (1000, HOUR)) for name in ("calls", "tokens")]
    while True:
        await (await sets.reserve(budgets)).refund()


async def keep_setting_a_value(sets, key):
    async with sets.hold(key, "me", TTL) as hold:
        while True:
            await hold.set_value("busy")


@pytest.mark.parametrize("work", [follow, keep_settling, keep_refunding, keep_setting_a_value])
def test_a_loop_that_ends_in_the_middle_of_a_call_leaves_no_task(server, key, work):
    async def main(turns):
        async with redis.asyncio.Redis(host="127.0.0.1", port=server.port) as client:
            task = asyncio.create_task(work(AsyncExpset(client), key))
            for _ in range(turns):
                await asyncio.sleep(0)
            return task

    for turns in range(80):
        task = asyncio.run(main(turns))
        assert task.cancelled()
        assert not asyncio.all_tasks(task.get_loop()), turns


def test_a_settle_that_began_before_the_loop_ended_is_made(server, key):
    async def main():
        async with redis.asyncio.Redis(host="127.0.0.1", port=server.port) as client:
            reservation = await AsyncExpset(client).reserve([Budget(key, (10, HOUR), weight=8)])
        return asyncio.create_task(reservation.settle(key, 3))

    assert asyncio.run(main()).cancelled()
    sets = Expset(redis.Redis("127.0.0.1", server.port))
    assert sets.reserve([Budget(key, (10, HOUR), weight=1)]).limits[0].remaining == 6


def test_a_cancellation_cannot_split_a_settlement(server, key):
    async def work(sets):
        budgets = [Budget(f"{key}:{name}", (100, HOUR), weight=50) for name in ("in", "out")]
        reservation = await sets.reserve(budgets)
        # As Starlette cancels a reply: at every await, until the scope is left.
        with anyio.CancelScope() as scope:
            scope.cancel()
            await reservation.settle(dict.fromkeys(budgets, 7))
        assert scope.cancelled_caught
        await eventually(lambda: [server.run("EXPSET.SUM", x.key) for x in budgets] == [7, 7])

    run(server, work)


def test_ctrl_c_ends_a_wait(server, key):
    sets = Expset(redis.Redis("127.0.0.1", server.port))
    sets.add(key, "job", HOUR)

    def interrupt():
        until(lambda: sets.waiters(key))
        os.kill(os.getpid(), signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt), sets.lock(key, "job", HOUR, wait=HOUR):
            pass
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert not sets.waiters(key)


def test_select_moves_the_holds_and_watches_of_a_single_connection(server, key):
    with redis.Redis("127.0.0.1", server.port, single_connection_client=True) as client:
        client.select(2)
        sets = Expset(client)
        with sets.hold(key, "a", HOUR), sets.watch(key) as watch:
            assert list(watch.members) == sets.members(key) == ["a"]
            assert server.run("EXPSET.CARD", key) == 0


def test_an_acl_that_hides_the_selected_database_is_named(server, key):
    user = key.replace(":", "")
    server.run("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all", "-client|info")
    options = {"username": user, "password": "secret", "single_connection_client": True}
    with redis.Redis("127.0.0.1", server.port, **options) as client:
        client.select(2)
        with pytest.raises(redis.exceptions.NoPermissionError, match=r"client\|info"):
            Expset(client).lock(key, "job", HOUR).__enter__()


def test_watches_that_come_and_go_on_a_busy_key_miss_and_repeat_nothing(server, key):
    keys = [f"{key}:{number}" for number in range(3)]

    async def follow(sets, name, delay):
        await asyncio.sleep(delay)
        async with sets.watch(name) as watch:
            expected = len(watch.members)
            while expected < 200:
                change = await anext(watch)
                assert (change.event, change.member) == ("joined", str(expected))
                expected += 1

    async def work(sets):
        delays = random.Random(2)
        async with asyncio.timeout(60), asyncio.TaskGroup() as group:
            for name in keys * 10:
                group.create_task(follow(sets, name, delays.random() / 3))
            for number in range(200):
                for name in keys:
                    await sets.add(name, str(number), HOUR)

    run(server, work)


def test_helpers_work_through_a_half_moved_slot(connect, cluster):
    source, target, key = cluster.node("other"), cluster.admin, "half:{a}"
    slot, sets = source.cluster("KEYSLOT", key), connect("blocking", cluster, "RedisCluster")

    def deadline():
        asking = target.pipeline(transaction=False).execute_command("ASKING")
        return asking.execute_command("EXPSET.PEXPIRETIME", key, "job").execute()[1]

    try:
        with sets.lock(key, "job", TTL / 2):
            target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source.cluster("MYID"))
            source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target.cluster("MYID"))
            source.migrate("127.0.0.1", cluster.ports["primary"], key, 0, 5000)
            first = deadline()
            until(lambda: deadline() > first)
        assert deadline() == -2
        sets.acquire(key, "job", timedelta(seconds=0.3), "rival", wait=HOUR)
        with sets.lock(key, "job", TTL, wait=HOUR) as lease:
            assert lease.held
    finally:
        for node in (target, source):
            node.execute_command("CLUSTER", "SETSLOT", slot, "STABLE")


def test_they_leave_a_primary_that_sentinel_has_replaced_but_cannot_demote(start, key):
    servers = start("sentinel")
    sentinel, replica = redis.Sentinel([("127.0.0.1", servers.port)]), servers.node("replica")
    sets = Expset(sentinel.master_for("expset"))

    def new_primary():
        return sentinel.sentinels[0].sentinel_master("expset")["port"]

    def fail_over():
        # Sentinel refuses until it has heard enough from the replica.
        with suppress(redis.ResponseError):
            return sentinel.sentinels[0].execute_command("SENTINEL", "FAILOVER", "expset")

    with sets.hold(key, "a", TTL, rejoin=True), sets.watch(key) as watch:
        servers.order("sync")
        servers.run("ACL", "SETUSER", "default", "-slaveof", "-replicaof")
        until(fail_over)
        until(lambda: new_primary() == servers.ports["replica"])
        replica.execute_command("EXPSET.ADD", key, "b", 3600)
        until(lambda: watch.poll() is not None and "b" in watch.members)
        first = replica.execute_command("EXPSET.PEXPIRETIME", key, "a")
        until(lambda: replica.execute_command("EXPSET.PEXPIRETIME", key, "a") > first)
    sets.close()
