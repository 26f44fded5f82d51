"""Plays one case, step by step, with one driver."""

import asyncio
import json
import os
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from servers.resp import ServerError
from servers.waiting import PATIENCE, Failure

from .cases import Case, Step, parse_step
from .driver import Driver, Reply, Request
from .expectation import is_met
from .stage import Stage

_REFERENCE = re.compile(r"\$(\w+)((?:\.[A-Za-z-]+)*)")
_SECONDS = re.compile(r"\b(\d+(?:\.\d+)?)s\b")
_BLOCKS = ("hold", "lock", "semaphore")


def _stretch() -> float:
    """How much longer a case's seconds last, now that the machine is this busy."""
    load = os.getloadavg()[0] / (os.cpu_count() or 1)
    return min(max(load / 3, 1), 4)


class Play:
    def __init__(self, driver: Driver, stage: Stage, credentials: dict[str, str]) -> None:
        self._driver, self._stage, self._credentials = driver, stage, credentials
        self._unique = "c" + secrets.token_hex(5)
        self._stretch = _stretch()
        self._client: Request | None = None
        self._requests: dict[str, Request] = {}
        self._replies: dict[str, Reply] = {"pid": {"ok": driver.process.pid}}
        self._open: dict[int, str] = {}

    async def run(self, case: Case, under_way: Callable[[], None]) -> None:
        """Calls `under_way` once the costly start is over: making a client, and its first call."""
        if not case.has_step("connect"):
            await self._connect({}).ok(2 * PATIENCE)
        for place, text in case.lines:
            try:
                step = parse_step(self._fill_in(text))
                is_call = step.verb != "connect" and not hasattr(self._stage, f"do_{step.verb}")
                if self._stage.faults and is_call:
                    under_way()  # The call will mostly wait.
                await self._take(step)
            except Failure as failure:
                raise Failure(f"{place}: {text}\n    {failure}") from None
            if is_call:
                under_way()
        for fault in self._stage.faults:
            if not fault.struck.is_set():
                raise Failure(f"no {fault.side} had the words {sorted(fault.words)}")

    async def tidy(self) -> None:
        """Ends what the case left open, so that it costs the other cases nothing."""
        self._stage.relay.faults.clear()
        self._stage.relay.heal()
        self._stage.close()
        for made, op in reversed(self._open.items()):
            with suppress(Failure):
                await self._driver.send("leave" if op in _BLOCKS else "close", of=made).ok(1)

    def _fill_in(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            result = self._replies[found[1]]["ok"]
            for name in found[2].split(".")[1:]:
                result = result[name]
            return str(result)

        text = _SECONDS.sub(lambda found: f"{float(found[1]) * self._stretch * 1000:.0f}", text)
        return _REFERENCE.sub(value, text.replace("%", self._unique))

    async def _take(self, step: Step) -> None:
        subject = str(step.arguments[0]) if step.arguments else ""
        if "error" in self._replies.get(subject, {}) and step.verb != "await":
            return  # The step that was to make it was allowed to fail, and did.
        if step.in_background:
            self._send(step)
            return
        seconds = step.fields.pop("deadline", PATIENCE * self._stretch * 1000) / 1000
        at_least = step.fields.pop("takes", 0) / 1000
        began = monotonic()
        while True:
            try:
                reply = await asyncio.wait_for(self._perform(step), seconds)
            except TimeoutError:
                raise Failure(f"no reply in {seconds:.0f} s") from None
            if is_met(step.expected, reply):
                break
            if not step.polls or "broken" in reply or monotonic() > began + seconds:
                raise Failure(f"got {json.dumps(reply)[:900]}")
            await asyncio.sleep(0.1)
        if monotonic() < began + at_least:
            raise Failure(f"it took only {monotonic() - began:.3f} s")
        if step.name:
            self._replies[step.name] = reply

    async def _perform(self, step: Step) -> Reply:
        if action := getattr(self._stage, f"do_{step.verb}", None):
            try:
                return {"ok": await action(*step.arguments, **step.fields)}
            except ServerError as error:
                return {"error": "server", "message": str(error)}
        match step.verb, step.arguments:
            case "pause", [ms]:
                await self._driver.pause(ms / 1000)
                return {"ok": None}
            case "await", [name]:
                self._replies[name] = await self._requests[name].reply
                return self._replies[name]
            case "pending", [name]:
                reply = self._requests[name].reply
                return {"ok": reply.result() if reply.done() else True}
            case "observed", [kind]:
                events = await self._send(parse_step("observed")).ok()
                return {"ok": [event for event in events if event["kind"] == kind]}
        return await self._send(step).reply

    def _send(self, step: Step) -> Request:
        if step.verb == "connect":
            return self._connect(step.fields)
        assert self._client
        op, fields = step.verb, {"of": self._client.id, **step.fields}
        if op == "call":
            op, fields["name"] = "command", step.arguments[0]
        elif step.arguments:
            fields["of"] = self._requests[step.arguments[0]].id
        request = self._driver.send(op, **fields)
        if step.name:
            self._requests[step.name] = request
        if op in (*_BLOCKS, "watch") and step.name:
            self._open[request.id] = op
        elif op in ("leave", "cancel", "close"):
            self._open.pop(fields["of"], None)
        return request

    def _connect(self, given: dict[str, Any]) -> Request:
        topology = self._stage.topology
        # Only a case about timeouts should meet one, however slow the machine.
        fields = {"default_timeout": 600_000, **self._credentials, **given}
        port = topology.entry.port
        if fields.pop("direct", False):
            fields.pop("ca", None)
        else:
            port = self._stage.relay.ports[port]
        fields = {name: value for name, value in fields.items() if value is not None}
        self._client = self._driver.send("connect", topology=topology.kind, port=port, **fields)
        self._open[self._client.id] = "connect"
        return self._client
