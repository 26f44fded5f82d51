"""Runs the conformance cases against the flavours of one language."""

import argparse
import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import cache
from time import monotonic

from servers import program
from servers.certificate import Certificate, temporary_certificate
from servers.server import Settings
from servers.topology import Topology, running
from servers.waiting import Failure

from . import cases
from .cases import Case, Setting
from .driver import FLAVOURS, Driver, driving
from .play import Play
from .relay import Relay
from .stage import Stage

# Starting is the costly part of a case. A rush of starts would starve the running cases.
STARTS_AT_ONCE = 3
RULES = "fed:* FEED feed:{fed:*}"
USER = {"username": "app", "password": "of-the-app"}
# It warms the driver up, and spares a broken one from timing out in every case.
FIRST = Case("the driver takes a lock", lines=[("", "lock key=% member=job ttl=600000 wait=-1")])


def servers_for(setting: Setting, module: bool = True) -> AbstractAsyncContextManager[Topology]:
    password = "of-the-admin" if setting.secure else None
    user = "user {username} on >{password} ~* &* +@all".format(**USER)
    return running(setting.topology, Settings(password, None, module, RULES, user))


class Suite:
    def __init__(
        self, shared: dict[Setting, Topology], certificate: Certificate, verbose: bool
    ) -> None:
        self._shared, self._certificate, self._verbose = shared, certificate, verbose
        self._tls = certificate.for_servers()
        self._starting = asyncio.Semaphore(STARTS_AT_ONCE)
        self._relays: list[Relay] = []

    async def run(self, driver: Driver, chosen: list[Case]) -> int:
        """Gives the number of cases that failed."""
        # A case that stops or loads the whole process has it to itself.
        alone = [case for case in chosen if case.has_step("(pause|spin|holds|watches|waiters)")]
        together = [case for case in chosen if case not in alone]
        together.sort(key=lambda case: not case.is_long)
        try:
            if not await self._judge(driver, FIRST):
                raise Failure(f"the driver does not work. Its log ends:\n{driver.last_log()}")
            passed = await asyncio.gather(*(self._judge(driver, case) for case in together))
            passed += [await self._judge(driver, case) for case in alone]
        finally:
            # Not sooner, or a client that reconnects could reach the next owner of the port.
            while self._relays:
                self._relays.pop().close()
        if not all(passed) and (log := driver.last_log()):
            print(f"-- The end of the driver's log:\n{log}", flush=True)
        return passed.count(False)

    async def _judge(self, driver: Driver, case: Case) -> bool:
        await self._starting.acquire()
        under_way = cache(self._starting.release)  # Only its first call counts.
        started = monotonic()
        try:
            await self._play(driver, case, under_way)
        except (Failure, OSError, EOFError) as failure:
            print(f"FAILED {case.name}\n  {failure}", flush=True)
            return False
        finally:
            under_way()
        if self._verbose:
            print(f"ok {monotonic() - started:4.1f} s  {case.name}", flush=True)
        return True

    async def _play(self, driver: Driver, case: Case, under_way: Callable[[], None]) -> None:
        async with AsyncExitStack() as stack:
            if case.needs:
                own = servers_for(case.setting, module="no-module" not in case.needs)
                topology = await stack.enter_async_context(own)
            else:
                topology = self._shared[case.setting]
            relay = Relay()
            self._relays.append(relay)
            await relay.listen(topology.servers, self._tls if case.setting.secure else None)
            play = Play(driver, Stage(topology, relay), self._credentials(topology))
            stack.push_async_callback(play.tidy)
            await play.run(case, under_way)

    def _credentials(self, topology: Topology) -> dict[str, str]:
        password = topology.settings.sentinel_password
        if not password:
            return {}
        sentinel = {"sentinel_password": password} if topology.kind == "sentinel" else {}
        return {**USER, **sentinel, "ca": str(self._certificate.path)}


def choose(flavour: str, options: argparse.Namespace) -> list[Case]:
    # Spring only wraps a library that has had all the cases.
    is_repeat = (options.oldest or flavour == "spring") and not options.full
    return [
        case
        for case in cases.load(options.full)
        if options.k.lower() in case.name.lower()
        and (case.tests_library or not is_repeat)
        # Blocking Python has no way to cancel.
        and not (flavour == "blocking" and case.has_step("cancel"))
    ]


async def main(options: argparse.Namespace) -> None:
    language, build = options.language, ["oldest"] if options.oldest else []
    flavours = [options.flavour] if options.flavour else FLAVOURS[language]
    chosen = {flavour: own for flavour in flavours if (own := choose(flavour, options))}
    if not chosen:
        raise Failure(f"no case has '{options.k}' in its name")
    settings = {c.setting for own in chosen.values() for c in (FIRST, *own) if not c.needs}
    failed = 0
    async with AsyncExitStack() as stack:
        certificate = stack.enter_context(temporary_certificate())
        async with asyncio.TaskGroup() as group:
            starts = {
                s: group.create_task(stack.enter_async_context(servers_for(s))) for s in settings
            }
        suite = Suite({s: start.result() for s, start in starts.items()}, certificate, options.v)
        for flavour, own in chosen.items():
            began = monotonic()
            async with driving(language, flavour, *build) as driver:
                failures = await suite.run(driver, own)
            name = " ".join([language, flavour, *build])
            score = f"{len(own) - failures} of {len(own)} cases passed"
            print(f"{name}: {score} in {monotonic() - began:.0f} s", flush=True)
            failed += failures
    if failed:
        raise Failure(f"{failed} failed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("language", choices=FLAVOURS)
    parser.add_argument("flavour", nargs="?")
    parser.add_argument("--oldest", action="store_true", help="on the oldest supported library")
    parser.add_argument("--full", action="store_true", help="every case, plain and over TLS")
    parser.add_argument("-k", default="", metavar="WORD", help="only cases with this in their name")
    parser.add_argument("-v", action="store_true", help="list the cases that pass too")
    arguments = parser.parse_args()
    known = FLAVOURS[arguments.language]
    if arguments.flavour not in (None, *known):
        parser.error(f"the flavours of {arguments.language} are {', '.join(known)}")
    program.run(main(arguments))
