"""Holds each query's answer, and its open stream, against Ladybug after each round of writes.

Usage: compare.py URL. The streams are read by the Python client in docs/views.md.
"""

import sys
import threading
import time
from pathlib import Path

import httpx

from generator import Elements, Generator
from live_view import follow
from reference import Reference

SEEDS = range(3)
ROUNDS = 4
PATIENCE_SECONDS = 90
PARAMS = {"age": 31, "score": 7.0, "name": "Ada", "names": ["Bo", "Zoë"], "id": 5}
LINES = Path(__file__).with_name("queries.cypher").read_text("utf-8").splitlines()
QUERIES = [line for line in LINES if line and not line.startswith("//")]


class Stream:
    def __init__(self, url: str, query: str) -> None:
        self.copy: Elements | None = None
        threading.Thread(target=self._read, args=(url, query), daemon=True).start()

    def _read(self, url: str, query: str) -> None:
        for elements in follow(url, query, PARAMS):
            self.copy = elements.copy()

    def wait_for(self, expected: Elements) -> Elements:
        """Gives its copy once that is as expected, or when patience runs out."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.copy != expected and time.monotonic() < deadline:
            time.sleep(0.01)
        assert self.copy is not None, "the stream sent nothing"
        return self.copy


def ask(client: httpx.Client, query: str) -> Elements:
    response = client.post("/query", json={"query": query, "params": PARAMS})
    assert response.is_success, f"{query}: {response.text}"
    answer = response.json()
    return {element["id"]: element for element in answer["vertices"] + answer["edges"]}


def require_equal(found: Elements, expected: Elements, what: str) -> None:
    for id_ in sorted(found.keys() | expected.keys()):
        ours, theirs = found.get(id_), expected.get(id_)
        assert ours == theirs, f"{what}: graphfeed has {ours}, and Ladybug has {theirs}"


def compare(server: str, seed: int) -> set[str]:
    """Gives the queries whose result changed on the way."""
    url = f"{server}/ns/seed{seed}"
    httpx.put(url).raise_for_status()
    client = httpx.Client(base_url=url, timeout=PATIENCE_SECONDS)
    generator, streams = Generator(client, seed), {query: Stream(url, query) for query in QUERIES}
    first: dict[str, Elements] = {}
    changed = set()
    for round_, write in enumerate([generator.fill] + [generator.change] * (ROUNDS - 1)):
        write()
        reference = Reference(generator.elements)
        for query in QUERIES:
            expected, what = reference.select(query, PARAMS), f"{query} ({seed=}, {round_=})"
            require_equal(ask(client, query), expected, f"the answer to {what}")
            require_equal(streams[query].wait_for(expected), expected, f"the stream of {what}")
            if first.setdefault(query, expected) != expected:
                changed.add(query)
    return changed


idle = set(QUERIES).difference(*(compare(sys.argv[1], seed) for seed in SEEDS))
assert not idle, f"the results of these queries never changed, so they show little: {idle}"
print(f"{len(QUERIES)} queries agree on {len(SEEDS) * ROUNDS} graphs")
