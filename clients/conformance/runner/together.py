"""All four languages contend for one lock, and watch one room."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from servers import program
from servers.server import Server, Settings
from servers.topology import running
from servers.waiting import Failure, until

from .driver import Driver, driving

PLAYERS = {"python": "asyncio", "node": "node-redis", "java": "lettuce", "go": "go-redis"}
TURNS_EACH = 10
LOCK = {"key": "jobs", "member": "job", "ttl": 60_000, "wait": 60_000}
ROOM = "room:all"


@dataclass
class Player:
    name: str
    driver: Driver
    client: int
    watch: int
    presence: int = 0


@dataclass
class Turn:
    player: str
    token: int


async def arrive(stack: AsyncExitStack, server: Server, language: str) -> Player:
    driver = await stack.enter_async_context(driving(language, PLAYERS[language]))
    client = await driver.make("connect", topology="single", port=server.port)
    return Player(language, driver, client, await driver.make("watch", of=client, key=ROOM))


async def take_turns(player: Player, turns: list[Turn]) -> None:
    for _ in range(TURNS_EACH):
        lock = player.driver.send("lock", of=player.client, **LOCK)
        turns.append(Turn(player.name, (await lock.ok())["token"]))
        number = len(turns)
        await player.driver.make("set", of=player.presence, value=f"turn {number}")
        if len(turns) != number:
            raise Failure(f"{turns[number].player} took the lock while {player.name} had it")
        await player.driver.make("leave", of=lock.id)


async def contend(server: Server, players: list[Player]) -> list[Turn]:
    """The lock stays taken until all are in the queue, so that they do contend."""

    async def waiting(count: int) -> bool:
        return int((await server.info("expset"))["expset_waiting"]) == count

    turns: list[Turn] = []
    await server.admin.send("EXPSET.ADD", LOCK["key"], LOCK["member"], "inf")
    async with asyncio.TaskGroup() as group:
        for count, player in enumerate(players, 1):
            group.create_task(take_turns(player, turns))
            await until(f"{player.name} to wait", partial(waiting, count))
        await server.admin.send("EXPSET.REM", LOCK["key"], LOCK["member"])
    return turns


async def check_view(player: Player, expected: list[list[str]]) -> None:
    async def events() -> list[list[str]]:
        view = await player.driver.send("view", of=player.watch).ok()
        # Only the name of one who left is certain.
        return [event[:2] if event[0] == "left" else event for event in view["events"]]

    async def complete() -> bool:
        return len(await events()) >= len(expected)

    await until(f"{player.name} to see every change", complete)
    if (seen := await events()) != expected:
        raise Failure(f"{player.name} saw {seen}, and not {expected}")


async def main() -> None:
    async with AsyncExitStack() as stack:
        server = (await stack.enter_async_context(running("single", Settings()))).primary
        players = await asyncio.gather(*(arrive(stack, server, name) for name in PLAYERS))
        for player in players:
            hold = {"key": ROOM, "member": player.name, "ttl": 60_000, "value": "hé 🙂"}
            player.presence = await player.driver.make("hold", of=player.client, **hold)
        turns = await contend(server, players)
        for player in players:
            await player.driver.make("leave", of=player.presence)

        if [turn.player for turn in turns[: len(players)]] != list(PLAYERS):
            raise Failure(f"the waiters were not served as they arrived: {turns}")
        tokens = [turn.token for turn in turns]
        if tokens != sorted(set(tokens)):
            raise Failure(f"the tokens did not rise: {turns}")
        expected = [
            *(["joined", name, "hé 🙂"] for name in PLAYERS),
            *(["updated", turn.player, f"turn {n}"] for n, turn in enumerate(turns, 1)),
            *(["left", name] for name in PLAYERS),
        ]
        for player in players:
            await check_view(player, expected)
    print(f"Four languages took {len(turns)} turns, and saw the same {len(expected)} changes")


if __name__ == "__main__":
    program.run(main())
