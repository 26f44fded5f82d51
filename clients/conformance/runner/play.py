"""Plays one case, step by step, with one driver."""

import asyncio
import json
import re
import secrets
from contextlib import suppress
from time import monotonic
from typing import Any

from .cases import Case, Step, parse_step
from .driver import Driver, Reply, Request
from .expectation import is_met
from servers.resp import ServerError
from .stage import Stage
from servers.waiting import PATIENCE, Failure

_REFERENCE = re.compile(r"\$(\w+)(?:\.(\w+))?")
_BLOCKS = ("hold", "lock", "semaphore")


class Play:
    def __init__(self, driver: Driver, stage: Stage) -> None:
        self._driver, self._stage = driver, stage
        self._unique = "c" + secrets.token_hex(5)
        self._client: Request | None = None
        self._requests: dict[str, Request] = {}
        self._replies: dict[str, Reply] = {}
        self._open: dict[int, str] = {}

    async def connect(self) -> None:
        await self._connect({}).ok(2 * PATIENCE)

    async def run(self, case: Case) -> None:
        for place, text in case.lines:
            try:
                await self._take(parse_step(self._fill_in(text)))
            except Failure as failure:
                raise Failure(f"{place}: {text}\n    {failure}") from None
        for fault in self._stage.faults:
            if not fault.struck.is_set():
                raise Failure(f"no command had the words {sorted(fault.words)}")

    async def tidy(self) -> None:
        """Ends what the case left open, so that it costs the other cases nothing."""
        self._stage.relay.faults.clear()
        self._stage.relay.heal()
        self._stage.close()
        for made, op in reversed(self._open.items()):
            with suppress(Failure, TimeoutError):
                await self._driver.send("leave" if op in _BLOCKS else "close", of=made).ok(2)

    def _fill_in(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            result = self._replies[found[1]]["ok"]
            return json.dumps(result[found[2]] if found[2] else result)

        return _REFERENCE.sub(value, text.replace("%", self._unique))

    async def _take(self, step: Step) -> None:
        subject = str(step.arguments[0]) if step.arguments else ""
        if "error" in self._replies.get(subject, {}):
            return  # The step that was to make it was allowed to fail, and did.
        seconds = step.fields.pop("deadline", PATIENCE * 1000) / 1000
        if step.in_background:
            self._send(step)
            return
        deadline = monotonic() + seconds
        while True:
            try:
                reply = await asyncio.wait_for(self._perform(step), seconds)
            except TimeoutError:
                raise Failure(f"no reply in {seconds:g} s") from None
            if is_met(step.expected, reply):
                break
            if not step.polls or "broken" in reply or monotonic() > deadline:
                raise Failure(f"got {json.dumps(reply)[:600]}")
            await asyncio.sleep(0.1)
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
                reply = await self._requests[name].reply
                self._replies[name] = reply
                return reply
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
        if op in (*_BLOCKS, "watch"):
            self._open[request.id] = op
        elif op in ("leave", "cancel", "close"):
            self._open.pop(fields["of"], None)
        return request

    def _connect(self, fields: dict[str, Any]) -> Request:
        topology = self._stage.topology
        port = self._stage.relay.ports[topology.entry.port]
        self._client = self._driver.send("connect", topology=topology.kind, port=port, **fields)
        self._open[self._client.id] = "connect"
        return self._client
