"""The fixtures, as a user's own pytest run finds them."""

import re

import pytest
import redis

USERS_TESTS = """
from datetime import timedelta

import pytest
from redis import Redis

from expset import Expset


@pytest.mark.parametrize("turn", [1, 2])
def test_each_starts_empty(expset_url, turn):
    print(expset_url)
    assert Expset(Redis.from_url(expset_url)).add("online", "alice", timedelta(hours=1))
"""


def test_a_server_starts_is_emptied_and_stops(pytester):
    pytester.makepyfile(USERS_TESTS)
    run = pytester.runpytest_subprocess("-s")
    run.assert_outcomes(passed=2)
    [url] = set(re.findall(r"redis://[\d.:]+\d", run.stdout.str()))
    with pytest.raises(redis.ConnectionError):
        redis.Connection("127.0.0.1", int(url.rpartition(":")[2])).connect()


@pytest.mark.parametrize(
    ("name", "path", "advice"),
    [
        ("REDIS_SERVER", "missing", "*Install Redis*"),
        ("EXPSET_MODULE", "missing", "*Install expset's*"),
        ("EXPSET_MODULE", __file__, "*failed to load*"),
    ],
)
def test_what_is_missing_is_named(pytester, monkeypatch, name, path, advice):
    monkeypatch.setenv(name, path)
    pytester.makepyfile(USERS_TESTS)
    run = pytester.runpytest_inprocess()
    run.assert_outcomes(errors=2)
    run.stdout.fnmatch_lines([advice])
