import time

import limits.aio.strategies
import pytest
from conftest import Awaited, Servers, on_loop, until
from fastapi import FastAPI, Request, Response
from fastapi.testclient import TestClient
from flask import Flask
from flask_limiter import Limiter
from limits import parse
from limits.errors import StorageError
from limits.storage import storage_from_string
from limits.strategies import FixedWindowRateLimiter, MovingWindowRateLimiter
from slowapi import Limiter as SlowLimiter
from slowapi import _rate_limit_exceeded_handler
from slowapi.errors import RateLimitExceeded

import expset.limits  # noqa: F401


@pytest.fixture
def uri(server):
    return f"expset+redis://127.0.0.1:{server.port}"


@pytest.fixture(scope="module")
def sentinel():
    with Servers("sentinel") as servers:
        yield servers


SCHEMES = [
    (f"{mode}expset+{library}{topology}", options)
    for mode, library, options in [
        ("", "redis", {}),
        ("", "valkey", {}),
        ("async+", "redis", {}),
        ("async+", "redis", {"implementation": "redispy"}),
        ("async+", "valkey", {}),
    ]
    for topology in ("", "+cluster", "+sentinel")
]


@pytest.mark.parametrize(("scheme", "options"), SCHEMES, ids=str)
def test_the_moving_window(request, scheme, options, key):
    kind = next((kind for kind in ("cluster", "sentinel") if kind in scheme), "server")
    place = f"{request.getfixturevalue(kind).port}{'/expset' * (kind == 'sentinel')}"

    async def make():
        return storage_from_string(f"{scheme}://127.0.0.1:{place}", **options)

    storage = on_loop(make())
    if scheme.startswith("async"):
        limiter = Awaited(limits.aio.strategies.MovingWindowRateLimiter(storage))
    else:
        limiter = MovingWindowRateLimiter(storage)
    for unit in (1, 100_000):
        limit = parse(f"{3 * unit}/hour")
        assert limiter.get_window_stats(limit, key).remaining == 3 * unit
        before = time.time()
        assert limiter.hit(limit, key, cost=2 * unit)
        assert not limiter.hit(limit, key, cost=2 * unit)
        assert not limiter.hit(limit, key, cost=10**15)
        assert limiter.test(limit, key, cost=unit) and not limiter.test(limit, key, cost=unit + 1)
        reset, remaining = limiter.get_window_stats(limit, key)
        assert remaining == unit and before - 30 < reset - 3600 < time.time() + 1
        limiter.clear(limit, key)
        assert limiter.hit(limit, key, cost=3 * unit)


def test_single_hits_and_large_costs_mix_in_either_order(uri, key):
    limiter, limit = MovingWindowRateLimiter(storage_from_string(uri)), parse("30000/hour")
    for name, costs in [("counted", [1, 25_000]), ("weighted", [25_000, 1])]:
        assert all(limiter.hit(limit, key, name, cost=cost) for cost in costs)
        assert not limiter.hit(limit, key, name, cost=12_000)
        assert limiter.get_window_stats(limit, key, name).remaining == 4999
    assert limiter.storage.check() and limiter.storage.reset() >= 2
    assert limiter.test(limit, key, "counted", cost=30_000)


def test_a_hit_under_a_high_limit_takes_no_more_memory(server, uri, key):
    limiter = MovingWindowRateLimiter(storage_from_string(uri))
    sizes = []
    for limit in (parse("9000/day"), parse("70000/day")):
        assert all(limiter.hit(limit, key) for _ in range(1000))
        sizes.append(server.admin.memory_usage(f"LIMITS-EXPSET:{limit.key_for(key)}", samples=0))
    assert sizes[1] < 1.05 * sizes[0]


def test_hits_age_out_and_refusals_store_nothing(server, uri, key):
    limiter, limit = MovingWindowRateLimiter(storage_from_string(uri)), parse("2/hour")
    assert sum(limiter.hit(limit, key) for _ in range(100)) == 2
    assert server.run("EXPSET.CARD", f"LIMITS-EXPSET:{limit.key_for(key)}") == 2
    assert limiter.hit(parse("1/second"), key)
    until(lambda: limiter.hit(parse("1/second"), key))


def test_the_redis_storages_keys_and_other_strategies_are_no_obstacle(uri, key):
    old, new = storage_from_string(uri.removeprefix("expset+")), storage_from_string(uri)
    for limiter in (MovingWindowRateLimiter(old), MovingWindowRateLimiter(new)):
        assert [limiter.hit(parse("1/hour"), key) for _ in range(2)] == [True, False]
    fixed = FixedWindowRateLimiter(new)
    assert [fixed.hit(parse("1/day"), key) for _ in range(2)] == [True, False]


def test_errors_are_wrapped_if_asked(start):
    uri = f"expset+redis://127.0.0.1:{start('single', '--no-module').port}"
    limiter = MovingWindowRateLimiter(storage_from_string(uri, wrap_exceptions=True))
    with pytest.raises(StorageError) as raised:
        limiter.hit(parse("1/hour"))
    assert "load expset" in str(raised.value.storage_error)


def check_three_requests(http):
    replies = [http.get("/") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert [reply.headers["X-RateLimit-Remaining"] for reply in replies] == ["1", "0", "0"]
    assert 3500 < int(replies[2].headers["Retry-After"]) <= 3601


def test_flask_limiter(uri, key):
    app = Flask(__name__)
    limiter = Limiter(
        lambda: key, app=app, storage_uri=uri, strategy="moving-window", headers_enabled=True
    )

    @app.get("/")
    @limiter.limit("2/hour")
    def index():
        return "hello"

    check_three_requests(app.test_client())


def test_slowapi(uri, key):
    app = FastAPI(exception_handlers={RateLimitExceeded: _rate_limit_exceeded_handler})
    limiter = app.state.limiter = SlowLimiter(
        lambda: key, storage_uri=uri, strategy="moving-window", headers_enabled=True
    )

    @app.get("/")
    @limiter.limit("2/hour")
    def index(request: Request):
        return Response("hello")

    check_three_requests(TestClient(app))
