"""Runs the conformance cases against the flavours of one language."""

import argparse
import asyncio
from contextlib import AsyncExitStack
from time import monotonic

from . import cases, program
from .cases import Case
from .driver import FLAVOURS, Driver, driving
from .play import Play
from .relay import Relay
from .stage import Stage
from servers.topology import Topology, running
from servers.waiting import Failure

CASES_AT_ONCE = 100
# Making a client is the costly part of a case. A rush of them would starve the running cases.
CONNECTS_AT_ONCE = 2


class Suite:
    def __init__(self, shared: dict[str, Topology], verbose: bool) -> None:
        self.failed = 0
        self._shared, self._verbose = shared, verbose
        self._playing = asyncio.Semaphore(CASES_AT_ONCE)
        self._connecting = asyncio.Semaphore(CONNECTS_AT_ONCE)
        self._relays: list[Relay] = []

    async def run(self, language: str, flavour: str, chosen: list[Case]) -> None:
        # A case that stops the whole process takes turns with the like of it, on another driver.
        alone = [case for case in chosen if case.has_step("(pause|spin|holds|watches)")]
        together = [case for case in chosen if case not in alone]
        # Those with servers of their own take longest, so they start first.
        together.sort(key=lambda case: "own-servers" not in case.needs)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._run_on_driver(language, flavour, [together]))
                group.create_task(self._run_on_driver(language, flavour, [[c] for c in alone]))
        finally:
            # Not sooner, or a client that reconnects could reach the next owner of the port.
            for relay in self._relays:
                relay.close()

    async def _run_on_driver(self, language: str, flavour: str, rounds: list[list[Case]]) -> None:
        if not any(rounds):
            return
        async with driving(language, flavour) as driver:
            passed: list[bool] = []
            for batch in rounds:
                passed += await asyncio.gather(*(self._judge(driver, case) for case in batch))
            if not all(passed) and (log := driver.last_log()):
                print(f"-- The end of the driver's log:\n{log}", flush=True)

    async def _judge(self, driver: Driver, case: Case) -> bool:
        async with self._playing:
            started = monotonic()
            try:
                await self._play(driver, case)
            except (Failure, TimeoutError) as failure:
                self.failed += 1
                print(f"FAILED {case.name}\n  {str(failure) or 'timed out'}", flush=True)
                return False
            if self._verbose:
                print(f"ok {monotonic() - started:4.1f} s  {case.name}", flush=True)
            return True

    async def _play(self, driver: Driver, case: Case) -> None:
        async with AsyncExitStack() as stack:
            if "own-servers" in case.needs:
                topology = await stack.enter_async_context(running(case.topology))
            else:
                topology = self._shared[case.topology]
            relay = Relay()
            self._relays.append(relay)
            await relay.listen(topology.servers)
            play = Play(driver, Stage(topology, relay))
            stack.push_async_callback(play.tidy)
            if not case.has_step("connect"):
                async with self._connecting:
                    await play.connect()
            await play.run(case)


async def main(language: str, flavours: list[str], word: str, verbose: bool) -> None:
    chosen = [case for case in cases.load() if word.lower() in case.name.lower()]
    if not chosen:
        raise Failure(f"no case has '{word}' in its name")
    kinds = {case.topology for case in chosen if "own-servers" not in case.needs}
    failed = 0
    async with AsyncExitStack() as stack:
        started = await asyncio.gather(*(stack.enter_async_context(running(k)) for k in kinds))
        shared = {topology.kind: topology for topology in started}
        for flavour in flavours:
            # Blocking Python has no way to cancel.
            own = [c for c in chosen if flavour != "blocking" or not c.has_step("cancel")]
            suite, began = Suite(shared, verbose), monotonic()
            await suite.run(language, flavour, own)
            score = f"{len(own) - suite.failed} of {len(own)} cases passed"
            print(f"{language} {flavour}: {score} in {monotonic() - began:.0f} s", flush=True)
            failed += suite.failed
    if failed:
        raise Failure(f"{failed} failed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("language", choices=FLAVOURS)
    parser.add_argument("flavour", nargs="?")
    parser.add_argument("-k", default="", metavar="WORD", help="only cases with this in their name")
    parser.add_argument("-v", action="store_true", help="list the cases that pass too")
    options = parser.parse_args()
    known = FLAVOURS[options.language]
    if options.flavour not in (None, *known):
        parser.error(f"the flavours of {options.language} are {', '.join(known)}")
    flavours = [options.flavour] if options.flavour else known
    program.run(main(options.language, flavours, options.k, options.v))
