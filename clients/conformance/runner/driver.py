"""A package's driver: a process that answers lines of JSON, as README.md describes."""

import asyncio
import itertools
import json
import signal
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from servers.server import ROOT
from servers.waiting import PATIENCE, Failure

FLAVOURS = {
    "python": ["blocking", "asyncio"],
    "node": ["node-redis", "ioredis"],
    "java": ["jedis", "lettuce", "spring"],
    "go": ["go-redis"],
}

Reply = dict[str, Any]


@dataclass
class Request:
    id: int
    op: str
    reply: asyncio.Future[Reply]

    async def ok(self, seconds: float = PATIENCE) -> Any:
        try:
            reply = await asyncio.wait_for(self.reply, seconds)
        except TimeoutError:
            raise Failure(f"no reply to {self.op} in {seconds:.0f} s") from None
        if "ok" not in reply:
            raise Failure(f"the driver replied {reply}")
        return reply["ok"]


class Driver:
    def __init__(self, process: asyncio.subprocess.Process, log: IO[bytes]) -> None:
        self.process = process
        self._log = log
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Reply]] = {}
        self._reader = asyncio.create_task(self._read())

    def send(self, op: str, /, **fields: Any) -> Request:
        if self._reader.done():
            raise Failure("the driver has exited")
        request = Request(next(self._ids), op, asyncio.get_running_loop().create_future())
        self._pending[request.id] = request.reply
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"id": request.id, "op": op, **fields}).encode())
        self.process.stdin.write(b"\n")
        return request

    async def make(self, op: str, /, **fields: Any) -> int:
        """Waits for success, and gives the id by which later requests name the thing."""
        request = self.send(op, **fields)
        await request.ok()
        return request.id

    async def pause(self, seconds: float) -> None:
        self.process.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            self.process.send_signal(signal.SIGCONT)

    def last_log(self) -> str:
        self._log.seek(0)
        return self._log.read()[-4000:].decode(errors="replace")

    async def _read(self) -> None:
        assert self.process.stdout
        ending = "the driver has exited"
        async for line in self.process.stdout:
            try:
                reply = json.loads(line)
                waiter = self._pending.pop(reply.pop("id"))
            except (ValueError, LookupError, AttributeError):
                ending = f"the driver wrote a line that answers no request: {line[:200]!r}"
                break
            if not waiter.done():
                waiter.set_result(reply)
        for waiter in self._pending.values():
            if not waiter.done():
                waiter.set_result({"broken": ending})


@asynccontextmanager
async def driving(language: str, flavour: str, *options: str) -> AsyncIterator[Driver]:
    program = ROOT / "clients" / language / "conformance/run"
    if not program.exists():
        raise Failure(f"there is no driver at {program}")
    pipe = asyncio.subprocess.PIPE
    with tempfile.TemporaryFile("a+b") as log:
        process = await asyncio.create_subprocess_exec(
            program, flavour, *options, stdin=pipe, stdout=pipe, stderr=log, limit=1 << 24
        )
        try:
            yield Driver(process, log)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
