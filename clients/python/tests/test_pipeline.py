import pytest
import redis
import redis.asyncio
import test_commands
from conftest import on_loop
from test_commands import HOUR

from expset import AsyncExpset, Entry, Expset


@pytest.fixture
def client_of(mode, server, cluster):
    clients = []

    def make(kind="Redis", **options):
        library = redis if mode == "blocking" else redis.asyncio
        port = (server if kind == "Redis" else cluster).port
        client = getattr(library, kind)(host="127.0.0.1", port=port, **options)
        clients.append(client)
        if mode == "blocking":
            return client, Expset(client), lambda result: result
        on_loop(client.initialize())
        return client, AsyncExpset(client), on_loop

    yield make
    for client in clients:
        client.close() if mode == "blocking" else on_loop(client.aclose())


class OneAtATime:
    """Sends each command in a pipeline of its own, so that the commands' own checks apply."""

    def __init__(self, client, sets, run, transaction):
        self.parts = client, sets, run, transaction

    def __getattr__(self, name):
        client, sets, run, transaction = self.parts

        def call(*args, **kwargs):
            queue = sets.on(client.pipeline(transaction=transaction))
            pending = getattr(queue, name)(*args, **kwargs)
            assert run(queue.execute()) == [pending.result]
            return pending.result

        return call


@pytest.mark.parametrize(
    ("transaction", "options"),
    [(False, {}), (True, {"decode_responses": True}), (True, {"protocol": 2})],
)
def test_every_command_can_be_queued(client_of, key, transaction, options):
    sets = OneAtATime(*client_of(**options), transaction)
    for check in test_commands.CHECKS:
        check(sets, f"{key}:{check.__name__}")


@pytest.mark.parametrize("kind", ["Redis", "RedisCluster"])
@pytest.mark.parametrize("transaction", [False, True])
def test_they_mix_with_the_users_own_commands(client_of, key, kind, transaction):
    if kind == "RedisCluster" and transaction and redis.VERSION < (6, 2):
        pytest.skip("this redis-py has no transactions in a cluster")
    client, sets, run = client_of(kind)
    pipeline = client.pipeline(transaction=transaction)
    pipeline.incr(f"{{{key}}}:count")
    queue = sets.on(pipeline)
    joined = queue.add(key, "a", HOUR, value="1")
    pipeline.incr(f"{{{key}}}:count")
    queue.entries(key)
    queue.union(key, f"{{{key}}}:other")
    with pytest.raises(RuntimeError, match="execute"):
        _ = joined.result
    with pytest.raises(TypeError, match="result"):
        bool(joined)
    assert run(queue.execute()) == [1, True, 2, [Entry("a", "1")], {"a"}]
    assert joined.result is True


def test_one_error_leaves_the_other_results(client_of, server, key):
    client, sets, run = client_of()
    server.run("SET", f"{key}:text", "x")
    queue = sets.on(client.pipeline())
    failed, joined = queue.card(f"{key}:text"), queue.add(key, "a", HOUR)
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        run(queue.execute())
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        _ = failed.result
    assert joined.result is True


def test_bad_arguments_queue_nothing(client_of, key):
    client, sets, _ = client_of()
    pipeline = client.pipeline()
    with pytest.raises(TypeError, match="timedelta"):
        sets.on(pipeline).add(key, "a", 30)
    with pytest.raises(ValueError, match="wait"):
        sets.on(pipeline).acquire(key, "a", HOUR, "holder", wait=HOUR)
    with pytest.raises(TypeError, match="pipeline"):
        sets.on(client)
    assert len(pipeline) == 0


def test_a_watched_transaction(server, key):
    sets, queues = Expset(server.admin), []

    def body(pipeline):
        queue = sets.on(pipeline)
        with pytest.raises(RuntimeError, match="multi"):
            queue.add(key, "too early", HOUR)
        if not queues:
            sets.add(key, "breaks the first try", HOUR)
        queues.append(queue)
        pipeline.multi()
        queue.members(key)

    replies = server.admin.transaction(body, key)
    assert len(queues) == 2 and queues[1].read(replies) == [["breaks the first try"]]
