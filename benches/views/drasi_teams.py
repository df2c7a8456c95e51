"""Prints how many changes a second Drasi's engine takes on the teams workload.

Usage: drasi_teams.py VIEWS SECONDS

The graph, the views and the limit on undelivered changes are those of src/bench/views. The engine
runs in this process, so it uses no socket and no disk, but shares its core with this driver.
"""

import asyncio
import os
import sys
import time

from drasi import Drasi
from drasi.types import QueryResultEvent, SourceChange

FEWEST_TEAMS = 100
TEAM_SIZE = 10
MOST_UNDELIVERED = 512
PATIENCE_SECONDS = 120
SOURCE = "graph"


class Subscriber:
    """Counts the rows that have entered or changed, over all views."""

    def __init__(self) -> None:
        self.rows = 0

    def receive(self, event: QueryResultEvent) -> None:
        self.rows += len(event["results"])

    async def wait_for(self, rows: int) -> None:
        while self.rows < rows:
            await asyncio.sleep(0.005)


def vertex(label: str, number: int, **properties: int) -> SourceChange:
    """Inserts a vertex or, given further properties, updates it."""
    return SourceChange(
        op="update" if properties else "insert",
        id=f"{label}-{number}",
        labels=[label],
        properties={"n": number, **properties},
    )


def membership(person: int) -> SourceChange:
    return SourceChange(
        op="insert",
        id=f"memberOf-{person}",
        labels=["memberOf"],
        start_id=f"person-{person}",
        end_id=f"team-{person // TEAM_SIZE}",
    )


async def open_views(engine: Drasi, views: int) -> Subscriber:
    names = [f"view-{team}" for team in range(views)]
    for team, name in enumerate(names):
        pattern = f"(p:person)-[:memberOf]->(t:team) WHERE t.n = {team}"
        await engine.add_query(name, f"MATCH {pattern} RETURN p.n AS n, p.score AS score", [SOURCE])
        await engine.wait_for_query(name)
    subscriber = Subscriber()
    await engine.add_python_reaction("subscriber", names, subscriber.receive)
    return subscriber


async def fill(engine: Drasi, teams: int) -> None:
    # The watched teams come last, so that their rows show that the engine has taken everything.
    for team in reversed(range(teams)):
        await engine.push_change(SOURCE, vertex("team", team))
        for person in range(team * TEAM_SIZE, (team + 1) * TEAM_SIZE):
            await engine.push_change(SOURCE, vertex("person", person))
            await engine.push_change(SOURCE, membership(person))


async def measure(views: int, seconds: float) -> float:
    engine = await Drasi.create("teams")
    await engine.start()
    await engine.add_python_source(SOURCE)
    subscriber = await open_views(engine, views)
    await fill(engine, max(views, FEWEST_TEAMS))
    people = views * TEAM_SIZE
    await subscriber.wait_for(people)

    changes, start = 0, time.perf_counter()
    while time.perf_counter() < start + seconds:
        await subscriber.wait_for(people + changes - MOST_UNDELIVERED)
        turn, team = divmod(changes, views)
        person = team * TEAM_SIZE + turn % TEAM_SIZE
        await engine.push_change(SOURCE, vertex("person", person, score=turn))
        changes += 1
    await subscriber.wait_for(people + changes)
    return changes / (time.perf_counter() - start)


async def main() -> None:
    run = measure(int(sys.argv[1]), float(sys.argv[2]))
    print(await asyncio.wait_for(run, PATIENCE_SECONDS), flush=True)
    # The engine's threads can crash the interpreter while that shuts down.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())
