import asyncio
import inspect
import threading
import uuid
from contextlib import ExitStack

import pytest
import redis
import redis.asyncio
from servers import Server, start_cluster

from expset import AsyncExpset, AsyncHold, AsyncWatch, Expset

LOOP = asyncio.new_event_loop()
threading.Thread(target=LOOP.run_forever, daemon=True).start()


def on_loop(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, LOOP).result(60)


class Awaited:
    """Runs an asyncio object's calls on a loop in another thread, so one test serves both."""

    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        attribute = getattr(self.target, name)
        if not inspect.ismethod(attribute):
            return attribute

        def call(*args, **kwargs):
            result = attribute(*args, **kwargs)
            return Awaited(result) if type(result) in (AsyncHold, AsyncWatch) else on_loop(result)

        return call

    def __enter__(self):
        return Awaited(on_loop(self.target.__aenter__()))

    def __exit__(self, *error):
        return on_loop(self.target.__aexit__(*error))

    def __iter__(self):
        async def step():
            return await anext(aiter(self.target), None)

        return iter(lambda: on_loop(step()), None)


def starter(stack):
    def start(*args, **kwargs):
        server = Server(*args, **kwargs)
        stack.callback(server.close)
        return server

    return start


@pytest.fixture
def start():
    """Starts servers for one test."""
    with ExitStack() as stack:
        yield starter(stack)


@pytest.fixture(scope="session")
def server():
    with ExitStack() as stack:
        yield starter(stack)()


@pytest.fixture(scope="session")
def cluster():
    with ExitStack() as stack:
        yield start_cluster(starter(stack))


@pytest.fixture
def connect(start):
    """Gives the blocking interface of a new client, which closes before the test's servers."""
    with ExitStack() as stack:

        def connect(mode, server, kind="Redis", binary=False, **options):
            library = redis if mode == "blocking" else redis.asyncio
            if kind == "Sentinel":
                client = library.Sentinel([("127.0.0.1", server.port)]).master_for("main")
            else:
                client = getattr(library, kind)(host="127.0.0.1", port=server.port, **options)
            if mode == "blocking":
                stack.callback(client.close)
                return Expset(client, binary=binary)
            stack.callback(lambda: on_loop(client.aclose()))
            return Awaited(AsyncExpset(client, binary=binary))

        yield connect


@pytest.fixture(params=["blocking", "asyncio"])
def mode(request):
    return request.param


@pytest.fixture
def sets(connect, mode, server):
    return connect(mode, server)


@pytest.fixture(
    params=[("Redis", 2), ("Redis", 3), ("RedisCluster", 2), ("RedisCluster", 3)], ids=str
)
def every_client(request, connect, mode, server, cluster):
    kind, protocol = request.param
    node = server if kind == "Redis" else cluster[0]
    return lambda **options: connect(mode, node, kind, protocol=protocol, **options)


@pytest.fixture
def key():
    """A new key that has a feed."""
    return f"fed:{uuid.uuid4().hex}"
