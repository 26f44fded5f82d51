"""Starts servers, prints their addresses, obeys orders, and stops them when its input ends."""

import argparse
import asyncio
import json
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

from . import program
from .certificate import temporary_certificate
from .resp import HOST, ServerError
from .server import Server, Settings
from .topology import KINDS, Topology, running
from .waiting import Failure

ROLES = ("primary", "replica", "other")


def describe(topology: Topology) -> dict[str, Any]:
    settings, certificate = topology.settings, topology.settings.certificate
    return {
        "host": HOST,
        "port": topology.entry.port,
        **{role: getattr(topology, role).port for role in ROLES if hasattr(topology, role)},
        "password": settings.password,
        "sentinel_password": settings.sentinel_password if topology.kind == "sentinel" else None,
        "ca": certificate and str(certificate.path),
        "key": certificate and str(certificate.key),
    }


async def obey(topology: Topology, order: str, role: str = "primary", *words: object) -> Any:
    server: Server = getattr(topology, "entry" if role == "sentinel" else role)
    match order:
        case "send":
            return await server.admin.send(*words)
        case "freeze" | "thaw" | "kill":
            getattr(server, order)()
        case "restart":
            await server.restart()
        case "failover":
            await topology.fail_over()
        case "switchover":
            await topology.switch_over()
        case "promote":
            await topology.promote()
        case "reshard":
            await topology.move_slot()
        case "sync":
            await topology.await_replica()
        case _:
            raise Failure(f"there is no order '{order}'")
    return None


async def input_lines() -> AsyncIterator[str]:
    # A thread, since the loop cannot read every kind of input, and a daemon, so that it holds up
    # no exit.
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as orders:
            for line in orders:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line.decode()


async def main(options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        certificate = stack.enter_context(temporary_certificate()) if options.tls else None
        config = "\n".join(options.config)
        settings = Settings(options.password, certificate, options.module, options.rules, config)
        async with running(options.kind, settings) as topology:
            print(json.dumps(describe(topology)), flush=True)
            async for line in input_lines():
                try:
                    words = json.loads(line) if line.startswith("[") else line.split()
                    reply = {"ok": await obey(topology, *words)}
                except (Failure, ServerError, OSError, EOFError, AttributeError) as error:
                    reply = {"error": str(error)}
                print(json.dumps({**reply, **describe(topology)}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--password", help="of the user 'default'")
    parser.add_argument("--tls", action="store_true")
    parser.add_argument("--no-module", dest="module", action="store_false")
    parser.add_argument("--rules", default="", help="the setting expset.rules")
    parser.add_argument("--config", action="append", default=[], metavar="LINE")
    program.run(main(parser.parse_args()))
