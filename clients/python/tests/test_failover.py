"""Watches and holds, through failovers that lose writes and through a slot migration."""

from contextlib import ExitStack
from datetime import timedelta

import pytest
from servers import await_replica, start_cluster, until
from test_watch import take

from expset import Change, HoldLostError

HOUR, TTL = timedelta(hours=1), timedelta(seconds=15)
MODES = ["blocking", "asyncio"]
ROOM, JOBS = "shared:{b}:room", "{b}:jobs"


def play_failover(clients, primary, replica, promote):
    """The replica takes over without the primary's last writes, and then gets newer ones."""
    clients[0].add(ROOM, "stays", HOUR)
    with ExitStack() as stack:
        watches = [stack.enter_context(sets.watch(ROOM)) for sets in clients]
        kept = [stack.enter_context(sets.hold(JOBS, "kept", TTL)) for sets in clients]
        await_replica(primary)
        replica.run("CONFIG", "SET", "masterauth", "wrong")
        primary.run("CLIENT", "KILL", "TYPE", "replica")

        clients[0].add(ROOM, "lost", HOUR)
        lost = [sets.hold(JOBS, "lost", TTL).__enter__() for sets in clients]
        for watch in watches:
            assert [change.member for change in take(watch, 1)] == ["lost"]

        def deadlines(node):
            return node.run("EXPSET.HOLDERS", JOBS, "kept", "WITHPTIME")[1::2]

        inherited = deadlines(primary)
        promote()
        replica.run("EXPSET.ADD", ROOM, "new", 3600)
        for watch in watches:
            assert take(watch, 2) == [Change("left", "lost"), Change("joined", "new")]
        replica.run("EXPSET.REM", ROOM, "stays")
        for watch in watches:
            assert [change.reason for change in take(watch, 1)] == ["removed"]
        until(lambda: min(deadlines(replica)) > max(inherited))
        for hold in lost:
            until(hold.lost.is_set)
            with pytest.raises(HoldLostError):
                hold.__exit__(None, None, None)
        assert set(replica.run("EXPSET.HOLDERS", JOBS, "kept")) == {hold.holder for hold in kept}
    assert replica.run("EXPSET.CARD", JOBS) == 0


def test_a_cluster_fails_over(connect, start):
    primary, other, replica = start_cluster(start)

    def promote():
        primary.kill()
        replica.run("CLUSTER", "FAILOVER", "TAKEOVER")

    clients = [connect(mode, other, "RedisCluster") for mode in MODES]
    play_failover(clients, primary, replica, promote)


def test_sentinel_fails_over(connect, start):
    primary = start()
    replica = start(f"replicaof 127.0.0.1 {primary.port}")
    await_replica(primary)
    sentinel = start(f"sentinel monitor main 127.0.0.1 {primary.port} 1", sentinel=True)
    until(lambda: "'ok'" in str(sentinel.run("SENTINEL", "REPLICAS", "main")))

    def promote():
        sentinel.run("SENTINEL", "FAILOVER", "main")
        primary.kill()
        until(lambda: replica.run("ROLE")[0] == "master")

    play_failover(
        [connect(mode, sentinel, "Sentinel") for mode in MODES], primary, replica, promote
    )


def test_a_watch_follows_its_slot(connect, cluster):
    target, source, _ = cluster
    # No other test uses this slot, which starts on the second primary.
    key = "shared:{moving}:room"
    slot = source.run("CLUSTER", "KEYSLOT", key)
    source_id, target_id = (node.run("CLUSTER", "MYID") for node in (source, target))
    clients = [connect(mode, source, "RedisCluster") for mode in MODES]
    clients[0].add(key, "a", HOUR)
    with clients[0].watch(key) as blocking, clients[1].watch(key) as awaiting:
        target.run("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.run("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        keys = source.run("CLUSTER", "GETKEYSINSLOT", slot, 100)
        source.run("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)
        assert blocking.poll() == awaiting.poll() == []
        for node in (target, source):
            node.run("CLUSTER", "SETSLOT", slot, "NODE", target_id)
        target.run("EXPSET.ADD", key, "b", 3600)
        assert take(blocking, 1) == take(awaiting, 1) == [Change("joined", "b")]
