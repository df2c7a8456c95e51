"""Makes random writes to a namespace, and keeps its own record of the graph that they leave."""

from random import Random
from typing import Any

import httpx

Element = dict[str, Any]
Elements = dict[int, Element]

LABELS = ["person", "team", "city"]
# Ladybug lists every walk, and ends one with no upper bound at 30 edges. So such walks use only
# `reports`, of which a vertex has at most one, and `feeds`, which has no cycles.
TYPES = ["knows", "likes", "reports", "feeds"]
# Ladybug gives a key one type, so the unit tests alone compare values of different types.
VERTEX_VALUES: dict[str, list[Any]] = {
    "name": ["Ada", "Adam", "ada", "Bo", "Zoë", "O'Neil", "", "李"],
    "age": [-1, 0, 7, 30, 31, 64],
    "score": [-0.5, 0.25, 7.0, 30.5],
    "active": [True, False],
}
EDGE_VALUES: dict[str, list[Any]] = {"weight": [1, 2, 3], "note": ["old", "new"]}


def is_edge(element: Element) -> bool:
    return "edgePropertyId" in element


class Generator:
    def __init__(self, client: httpx.Client, seed: int) -> None:
        self.client, self.random = client, Random(seed)
        self.elements: Elements = {}

    def fill(self) -> None:
        for add in [self.add_vertex] * 30 + [self.add_edge] * 110:
            add()

    def change(self) -> None:
        writes = [self.add_vertex, self.add_edge, self.remove, self.set_property]
        for write in self.random.choices(writes, weights=[1, 6, 3, 10], k=40):
            write()

    def add_vertex(self) -> None:
        label = self.random.choice(LABELS)
        self._add("/vertex", {"label": label, "properties": self._properties(VERTEX_VALUES)})

    def add_edge(self) -> None:
        vertices = [id_ for id_, element in self.elements.items() if not is_edge(element)]
        kind, (source, target) = self.random.choice(TYPES), self.random.choices(vertices, k=2)
        own = [it for it in self.elements.values() if it.get("sourceVertex") == source]
        if kind == "reports" and any(it["edgePropertyId"] == kind for it in own):
            return
        if kind == "feeds" and source >= target:
            return
        edge = {"edgePropertyId": kind, "sourceVertex": source, "targetVertex": target}
        self._add("/edge", edge | {"properties": self._properties(EDGE_VALUES)})

    def remove(self) -> None:
        gone = self.random.choice(list(self.elements))
        self.client.delete(f"/graphelement/{gone}").raise_for_status()
        self.elements = {
            id_: element
            for id_, element in self.elements.items()
            if gone not in (id_, element.get("sourceVertex"), element.get("targetVertex"))
        }

    def set_property(self) -> None:
        kind = self.random.choice([True, False, False])
        element = self.random.choice([it for it in self.elements.values() if is_edge(it) == kind])
        key, values = self.random.choice(list((EDGE_VALUES if kind else VERTEX_VALUES).items()))
        path = f"/graphelement/{element['id']}/{key}"
        if key in element["properties"] and self.random.random() < 0.2:
            del element["properties"][key]
            self.client.delete(path).raise_for_status()
        else:
            value = element["properties"][key] = self.random.choice([*values, None])
            self.client.put(path, json={"value": value}).raise_for_status()

    def _properties(self, choices: dict[str, list[Any]]) -> dict[str, Any]:
        keys = [key for key in choices if self.random.random() < 0.8]
        return {key: self.random.choice(choices[key]) for key in keys}

    def _add(self, path: str, element: Element) -> None:
        id_ = self.client.put(path, json=element).raise_for_status().json()["id"]
        self.elements[id_] = element | {"id": id_}
