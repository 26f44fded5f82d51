"""Prints how each package does on the gateway's targets, as a Markdown table."""

import argparse
import asyncio
import sys
from collections.abc import Awaitable, Callable

from servers import program
from servers.waiting import Failure

from .driver import FLAVOURS
from .gateway import FEW_WATCHES, Figures, Gateway

# These runs mostly wait for renewals, and CPU time is counted for each process.
RUNS_AT_ONCE = 2

# A heading, the target if there is one, the figure and its format.
COLUMNS: list[tuple[str, float | None, Callable[[Figures], float], str]] = [
    ("Connections", 2, lambda f: f.connections, "{:.0f}"),
    ("In a cluster", 2, lambda f: f.cluster_connections, "{:.0f}"),
    ("p99 delay", None, lambda f: f.delay_many * 1e3, "{:.2f} ms"),
    (f"Over {FEW_WATCHES} watches", 3, lambda f: f.delay_many / f.delay_few, "{:.1f}x"),
    ("CPU a renewal", None, lambda f: f.cpu * 1e6, "{:.1f} µs"),
    ("Over a pipeline", 2, lambda f: f.cpu / f.cpu_by_hand, "{:.1f}x"),
    ("Holds lost", 0, lambda f: f.lost, "{:,.0f}"),
    ("False events", 0, lambda f: f.false_events, "{:,.0f}"),
    ("Keys left", 0, lambda f: f.keys_left, "{:,.0f}"),
]


def print_table(gateways: list[Gateway]) -> None:
    def row(*cells: str) -> None:
        print("| " + " | ".join(cells) + " |")

    def cell(value: float, target: float | None, form: str) -> str:
        return (form if target is None or value <= target else f"**{form}**").format(value)

    row("", *(heading for heading, *_ in COLUMNS))
    print("|---" * (len(COLUMNS) + 1) + "|")
    row("Target", *("" if most is None else form.format(most) for _, most, _, form in COLUMNS))
    for gateway in gateways:
        cells = [cell(figure(gateway.figures), most, form) for _, most, figure, form in COLUMNS]
        row(f"{gateway.language} {gateway.flavour}", *cells)
    one = gateways[0]
    print(f"\nEach has {one.holds:,} holds, {one.rooms:,} watches and {one.waiters:,} waiters.")
    print("A figure in bold misses its target.")


async def main(gateways: list[Gateway]) -> None:
    turn = asyncio.Semaphore(RUNS_AT_ONCE)

    async def passes(gateway: Gateway, measure: Callable[[Gateway], Awaitable[None]]) -> bool:
        name = f"{gateway.language} {gateway.flavour}"
        async with turn:
            print(f"Measuring {name}", file=sys.stderr)
            try:
                await measure(gateway)
            except Failure as failure:
                print(f"FAILED {name}: {failure}", file=sys.stderr)
                return False
        return True

    begun = [gateway for gateway in gateways if await passes(gateway, Gateway.measure_alone)]
    passed = await asyncio.gather(*(passes(g, Gateway.measure_beside_others) for g in begun))
    if measured := [gateway for gateway, ok in zip(begun, passed, strict=True) if ok]:
        print_table(measured)
    if len(measured) < len(gateways):
        raise Failure("some flavours could not be measured")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="bench-clients.sh", description=__doc__)
    parser.add_argument("languages", nargs="+", choices=FLAVOURS)
    parser.add_argument("--holds", type=int, default=50_000)
    options = parser.parse_args()
    if options.holds < 1000:
        parser.error("--holds must be at least 1000")
    chosen = [(name, flavour) for name in options.languages for flavour in FLAVOURS[name]]
    program.run(main([Gateway(*flavour, options.holds, Figures()) for flavour in chosen]))
