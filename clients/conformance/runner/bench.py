"""Prints how each package does on the gateway's targets, as a Markdown table."""

import argparse
import asyncio
import sys
from collections.abc import Callable

from servers import program
from .driver import FLAVOURS
from .gateway import Figures, measure
from servers.waiting import Failure

# A run mostly waits for renewals, and CPU time is counted for each process.
RUNS_AT_ONCE = 3

# A heading, the target, the figure and its format.
COLUMNS: list[tuple[str, float, Callable[[Figures], float], str]] = [
    ("Connections", 8, lambda f: f.connections, "{:.0f}"),
    ("Idle commands/s, a feed each", 100, lambda f: f.idle_commands, "{:.0f}"),
    ("Idle commands/s, one feed", 100, lambda f: f.idle_commands_shared, "{:.0f}"),
    ("CPU, holds", 2, lambda f: f.cpu / f.cpu_by_hand, "{:.1f}x"),
    ("CPU, holds and watches", 2, lambda f: f.cpu_with_watches / f.cpu_by_hand, "{:.1f}x"),
    ("Bytes a hold", 3000, lambda f: f.bytes_per_hold, "{:,.0f}"),
    ("Holds lost", 0, lambda f: f.lost, "{:,.0f}"),
    ("False events", 0, lambda f: f.false_events, "{:,.0f}"),
]


def print_table(results: dict[str, Figures]) -> None:
    def row(*cells: str) -> None:
        print("| " + " | ".join(cells) + " |")

    row("", "Holds", "Watches", *(heading for heading, *_ in COLUMNS))
    print("|---" * (len(COLUMNS) + 3) + "|")
    row("Target", "", "", *(form.format(target) for _, target, _, form in COLUMNS))
    for name, figures in results.items():
        cells = [
            (form if figure(figures) <= target else f"**{form}**").format(figure(figures))
            for _, target, figure, form in COLUMNS
        ]
        row(name, f"{figures.holds:,}", f"{figures.rooms:,}", *cells)
    print("\nA figure in bold misses its target.")
    if blocking := results.get("python blocking"):
        print(f"Blocking Python's holds add {blocking.threads} threads. The target is 4.")
    by_hand = (f"{name} {figures.cpu_by_hand * 1e6:.1f}" for name, figures in results.items())
    print(f"CPU is a multiple of a hand-written pipeline's µs for a renewal: {', '.join(by_hand)}.")


async def main(flavours: list[tuple[str, str]], holds: int) -> None:
    turn = asyncio.Semaphore(RUNS_AT_ONCE)

    async def run(language: str, flavour: str) -> Figures | None:
        count = holds // 10 if flavour == "blocking" else holds
        async with turn:
            print(f"Measuring {language} {flavour}", file=sys.stderr)
            try:
                return await measure(language, flavour, count, count // 10)
            except (Failure, TimeoutError) as failure:
                print(f"FAILED {language} {flavour}: {failure!r}", file=sys.stderr)
                return None

    results = await asyncio.gather(*(run(*flavour) for flavour in flavours))
    print_table({" ".join(name): f for name, f in zip(flavours, results, strict=True) if f})
    if not all(results):
        raise Failure("some flavours could not be measured")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="bench-clients.sh", description=__doc__)
    parser.add_argument("languages", nargs="+", choices=FLAVOURS)
    parser.add_argument("--holds", type=int, default=50_000)
    options = parser.parse_args()
    if options.holds < 100:
        parser.error("--holds must be at least 100")
    chosen = [(name, flavour) for name in options.languages for flavour in FLAVOURS[name]]
    program.run(main(chosen, options.holds))
