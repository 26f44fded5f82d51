import asyncio
import inspect
import json
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis
import redis.asyncio

from expset import AsyncExpset, Expset

pytest_plugins = ["pytester"]

LAUNCHER = Path(__file__).parents[2] / "servers" / "run"
RULES = "fed:* FEED feed:{fed:*}; shared:* FEED feed:{} STREAM left:{} LINK geo:*"

LOOP = asyncio.new_event_loop()
threading.Thread(target=LOOP.run_forever, daemon=True).start()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return outcome


def take(watch, count):
    changes = []
    until(lambda: changes.extend(watch.poll()) or len(changes) >= count)
    return changes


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
            return on_loop(result) if inspect.iscoroutine(result) else Awaited(result)

        return call

    def __enter__(self):
        entered = on_loop(self.target.__aenter__())
        return entered and Awaited(entered)

    def __exit__(self, *error):
        return on_loop(self.target.__aexit__(*error))

    def __iter__(self):
        async def step():
            return await anext(aiter(self.target), None)

        return iter(lambda: on_loop(step()), None)


class Servers:
    """What the launcher starts. `run` and `admin` reach the primary."""

    def __init__(self, kind="single", *options):
        rules = [] if "--no-module" in options else ["--rules", RULES]
        self._launcher = subprocess.Popen(
            [LAUNCHER, kind, *rules, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.ports = json.loads(self._launcher.stdout.readline())
        self.port = self.ports["port"]
        self.admin = self.node("primary")
        self.run = self.admin.execute_command

    def node(self, role):
        return redis.Redis("127.0.0.1", self.ports[role], protocol=2, decode_responses=True)

    def order(self, line):
        print(line, file=self._launcher.stdin, flush=True)
        reply = json.loads(self._launcher.stdout.readline())
        assert "error" not in reply, reply

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._launcher.communicate()
        assert self._launcher.returncode == 0


@pytest.fixture
def start():
    """Starts servers for one test."""
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(Servers(*options))


@pytest.fixture(scope="session")
def server():
    with Servers() as servers:
        yield servers


@pytest.fixture(scope="session")
def cluster():
    with Servers("cluster") as servers:
        yield servers


@pytest.fixture
def connect(start):
    """Gives the blocking interface of a new client, which closes before the test's servers."""
    with ExitStack() as stack:

        def connect(mode, server, kind="Redis", binary=False, observer=None, **options):
            library = redis if mode == "blocking" else redis.asyncio
            client = getattr(library, kind)(host="127.0.0.1", port=server.port, **options)
            if mode == "blocking":
                stack.callback(client.close)
                sets = Expset(client, binary=binary, observer=observer)
            else:
                stack.callback(lambda: on_loop(client.aclose()))
                sets = Awaited(AsyncExpset(client, binary=binary, observer=observer))
            stack.callback(sets.close)
            return sets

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
    node = server if kind == "Redis" else cluster
    return lambda **options: connect(mode, node, kind, protocol=protocol, **options)


@pytest.fixture
def key():
    """A new key that has a feed."""
    return f"fed:{uuid.uuid4().hex}"
