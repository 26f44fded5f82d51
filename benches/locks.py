"""Usage: locks.py LOCK PORT. Prints hand-overs a second, and grants a second."""

import base64
import json
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import pairwise
from typing import Any

import redis

HOST = "127.0.0.1"
WORKERS = 4
SECONDS = 2.0
TTL = 30

Lock = Callable[[], AbstractContextManager[object]]


def expset_lock(port: int) -> Lock:
    send: Callable[..., object] = redis.Redis(HOST, port).execute_command

    @contextmanager
    def lock() -> Iterator[None]:
        holder = secrets.token_hex(16)
        if send("EXPSET.ACQUIRE", "jobs", "job", TTL, holder, "WAIT", "inf") is None:
            raise RuntimeError("the lock was refused")
        yield
        send("EXPSET.RELEASE", "jobs", "job", holder)

    return lock


def redis_py_lock(port: int, sleep: float) -> Lock:
    return partial(redis.Redis(HOST, port).lock, "job", timeout=TTL, sleep=sleep)


def etcd_lock(port: int) -> Lock:
    connection = HTTPConnection(HOST, port)

    def post(path: str, **fields: object) -> Any:
        connection.request("POST", f"/v3/{path}", json.dumps(fields).encode())
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(response.read())
        return json.load(response)

    # One lease serves all of a worker's turns, as in etcd's own client.
    lease = post("lease/grant", TTL=TTL)["ID"]

    @contextmanager
    def lock() -> Iterator[None]:
        key = post("lock/lock", name=base64.b64encode(b"job").decode(), lease=lease)["key"]
        yield
        post("lock/unlock", key=key)

    return lock


LOCKS: dict[str, Callable[[int], Lock]] = {
    "expset": expset_lock,
    "redis-py": partial(redis_py_lock, sleep=0.1),
    "redis-py-1ms": partial(redis_py_lock, sleep=0.001),
    "etcd": etcd_lock,
}


def work(name: str, port: int, end: float) -> list[float]:
    """Returns a moment within each of its turns."""
    lock, turns = LOCKS[name](port), []
    while time.time() < end:
        with lock():
            turns.append(time.time())
    return turns


def main() -> None:
    # The first half second lets every worker start, and is not counted.
    start = time.time() + 0.5
    end = start + SECONDS
    with ProcessPoolExecutor(WORKERS) as pool:
        jobs = [pool.submit(work, sys.argv[1], int(sys.argv[2]), end) for _ in range(WORKERS)]
    turns = sorted((at, worker) for worker, job in enumerate(jobs) for at in job.result())
    owners = [worker for at, worker in turns if start <= at < end]
    hand_overs = sum(last != worker for last, worker in pairwise(owners))
    print(round(hand_overs / SECONDS), round(len(owners) / SECONDS))


if __name__ == "__main__":
    main()
