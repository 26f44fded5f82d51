"""The driver that clients/conformance/README.md describes."""

import asyncio
import json
import logging
import os
import sys
import threading
import time
from datetime import timedelta
from typing import Any

import commands
from flavours import Asyncio, Blocking, result

import expset

flavour = {"blocking": Blocking, "asyncio": Asyncio}[sys.argv[1]]()
made: dict[int, Any] = {}
tasks: dict[int, Any] = {}
writing = threading.Lock()

KINDS: dict[type, str] = {
    expset.HoldRefusedError: "refused",
    expset.HoldLostError: "lost",
    expset.UnavailableError: "unavailable",
    expset.NotReplicatedError: "replicas",
    expset.ModuleNotLoadedError: "no-module",
    asyncio.CancelledError: "cancelled",
}


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    return f"{text}: {describe(error.__cause__)}" if error.__cause__ else text


class Client:
    def __init__(
        self,
        topology: str,
        port: int,
        timeout: int = 0,
        default_timeout: int = 0,
        observe: bool = False,
        ca: str | None = None,
        sentinel_password: str | None = None,
        **settings: Any,
    ) -> None:
        library = flavour.library
        tls = {"ssl": True, "ssl_ca_certs": ca} if ca else {}
        settings |= tls | ({"socket_timeout": timeout / 1000} if timeout else {})
        if topology == "sentinel":
            own = tls | {"password": sentinel_password}
            sentinel = library.Sentinel([("127.0.0.1", port)], sentinel_kwargs=own)
            self.raw = sentinel.master_for("expset", **settings)
        else:
            kind = library.RedisCluster if topology == "cluster" else library.Redis
            self.raw = kind(host="127.0.0.1", port=port, **settings)
        self.observed: list[expset.Observation] = []
        self.sets = flavour.package(
            self.raw,
            timeout=commands.duration(default_timeout) or None,
            observer=self.observed.append if observe else None,
        )

    async def close(self) -> None:
        await result(self.sets.close())
        await result(self.raw.aclose() if isinstance(flavour, Asyncio) else self.raw.close())


class Failure(Exception):
    """What a block raises when it is told to fail."""


class Block:
    def __init__(self, hold: Any) -> None:
        self.hold = hold
        self._answered, self._told, self._ended = (flavour.event() for _ in range(3))
        self._start: dict[str, Any] | None = None
        self._fails = False
        self._error: BaseException | None = None
        self.task = flavour.spawn(self._run())

    async def _run(self) -> None:
        try:
            await flavour.within(self.hold, self._block)
        except BaseException as error:  # noqa: BLE001 - it becomes a reply
            self._error = error
        self._answered.set()
        self._ended.set()

    async def _block(self, hold: Any) -> None:
        if not hold:
            return
        self.hold = hold
        self._start = {"held": self.hold.held, "token": getattr(self.hold, "token", None)}
        self._answered.set()
        await result(self._told.wait())
        if self._fails:
            raise Failure

    async def started(self) -> Any:
        await result(self._answered.wait())
        if not self._start and self._error:
            raise self._error
        return self._start

    async def leave(self, fail: bool = False) -> None:
        self._fails = fail
        self._told.set()
        await result(self._ended.wait())
        if self._error and not isinstance(self._error, Failure):
            raise self._error


class View:
    def __init__(self, watch: Any) -> None:
        self.watch = watch
        self.delays: list[int] = []
        self.events: list[list[Any]] = []
        self._error: Exception | None = None
        flavour.spawn(self._collect())

    async def _collect(self) -> None:
        try:
            await flavour.each(self.watch, self._note)
        except Exception as error:  # noqa: BLE001 - it becomes the trouble
            self._error = error

    def _note(self, change: Any) -> None:
        self.events.append([change.event, change.member, change.value])
        if change.value and change.value.startswith("@"):
            self.delays.append(time.time_ns() // 1000 - int(change.value[1:]))

    @property
    def trouble(self) -> str | None:
        error = self._error or self.watch.trouble
        return describe(error) if error else None

    async def close(self) -> None:
        await result(self.watch.close())


class Waiters:
    def __init__(self, locks: list[Any]) -> None:
        self.outcomes: list[bool] = []
        for lock in locks:
            flavour.spawn(self._wait(lock))

    async def _wait(self, lock: Any) -> None:
        async def leave_at_once(_: Any) -> None:
            pass

        try:
            await flavour.within(lock, leave_at_once)
            self.outcomes.append(True)
        except Exception:  # noqa: BLE001 - it is counted
            self.outcomes.append(False)


def spin(hold: Any, ms: int) -> bool:
    end = time.monotonic() + ms / 1000
    while hold.held and time.monotonic() < end:
        time.sleep(0.002)
    return bool(hold.held)


async def open_many(count: int, make: Any, keep: Any = lambda entered: entered) -> list[Any]:
    numbers, opened = iter(range(count)), []

    async def work() -> None:
        for number in numbers:
            opened.append(keep(await flavour.enter(make(number))))

    await flavour.in_parallel(work)
    return opened


def tally(things: Any) -> dict[str, int]:
    if isinstance(things, Waiters):
        return {"granted": things.outcomes.count(True), "failed": things.outcomes.count(False)}
    if not isinstance(things[0], View):
        return {"lost": sum(not hold.held for hold in things)}
    return {
        "events": sum(len(view.events) for view in things),
        "members": sum(len(view.watch.members) for view in things),
        "troubled": sum(view.trouble is not None for view in things),
    }


async def renew(raw: Any, prefix: str, rooms: int, count: int, ttl: timedelta, holder: str) -> int:
    renewed, options = 0, (round(ttl.total_seconds()), "XX", "HOLDER", holder)
    for start in range(0, count, 1000):
        pipeline = raw.pipeline(transaction=False)
        for i in range(start, min(start + 1000, count)):
            pipeline.execute_command("EXPSET.ADD", f"{prefix}{i % rooms}", f"u{i}", *options)
        renewed += sum(await result(pipeline.execute()))
    return renewed


async def ask_client(number: int, op: str, client: Client, given: dict[str, Any]) -> Any:
    sets, prefix, rooms = client.sets, given.get("prefix"), given.get("rooms", 0)
    match op:
        case "command":
            return await commands.call(sets, **given)
        case "hold" | "lock" | "semaphore":
            if op == "lock":
                given["name"] = given.pop("member")
            op = f"try_{op}" if given.pop("try", False) else op
            block = made[number] = Block(getattr(sets, op)(**given))
            tasks[number] = block.task
            return await block.started()
        case "reserve":
            answer = made[number] = await result(sets.reserve(**given))
            limits = [{"remaining": x.remaining, "reset": x.reset_after} for x in answer.limits]
            verdict = {
                "allowed": answer.allowed,
                "checked": answer.checked,
                "retry": answer.retry_after,
            }
            return {**verdict, "limits": limits, "headers": answer.headers}
        case "watch":
            made[number] = View(await flavour.enter(sets.watch(**given)))
        case "holds":
            made[number] = await open_many(
                given["count"], lambda i: sets.hold(f"{prefix}{i % rooms}", f"u{i}", given["ttl"])
            )
        case "watches":
            made[number] = await open_many(rooms, lambda i: sets.watch(f"{prefix}{i}"), View)
        case "waiters":
            keys = [f"{prefix}{i % rooms}" for i in range(given["count"])]
            locks = [sets.lock(key, "job", given["ttl"], wait=expset.FOREVER) for key in keys]
            made[number] = Waiters(locks)
        case "observed":
            return [vars(x) | {"error": x.error and describe(x.error)} for x in client.observed]
        case "renew":
            return await renew(client.raw, **given)
        case _:
            raise ValueError(f"unknown op {op}")
    return None


async def perform(id: int, op: str, of: int = 0, **fields: Any) -> Any:
    thing: Any = made.get(of)
    given = commands.arguments(fields)
    match op:
        case "connect":
            made[id] = Client(**fields)
            await result(made[id].raw.ping())
        case "delays":
            return [view.delays.pop() for view in thing for _ in range(len(view.delays))]
        case "close":
            await thing.close()
        case "held":
            return thing.hold.held
        case "lost":
            await result(thing.hold.lost.wait())
        case "spin":
            return spin(thing.hold, given["for"])
        case "set":
            await result(thing.hold.set_value(given["value"]))
        case "leave":
            await thing.leave(**given)
        case "cancel":
            tasks[of].cancel()
            await asyncio.wait([tasks[of]])
        case "settle" if "amounts" in given:
            return await result(thing.settle(given["amounts"]))
        case "settle":
            return await result(thing.settle(given["key"], given["amount"]))
        case "view":
            members = dict(thing.watch.members)
            return {"members": members, "events": list(thing.events), "trouble": thing.trouble}
        case "tally":
            return tally(thing)
        case _:
            return await ask_client(id, op, thing, given)
    return None


async def answer(request: dict[str, Any]) -> None:
    try:
        reply = {"ok": await perform(**request)}
    except BaseException as error:  # noqa: BLE001 - it becomes the reply
        reply = {"error": KINDS.get(type(error), "other"), "message": describe(error)}
    line = json.dumps({"id": request["id"], **reply}, default=commands.as_json)
    with writing:
        print(line, flush=True)


def handle(line: str) -> None:
    request = json.loads(line)
    tasks.setdefault(request["id"], flavour.spawn(answer(request)))


logging.basicConfig()
flavour.serve(handle)
os._exit(0)
