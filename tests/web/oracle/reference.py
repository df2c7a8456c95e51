"""Answers a view's query with Ladybug, which does all of the matching.

Ladybug returns rows and has ids of its own. So each element keeps graphfeed's id in the property
`gid`, and this module turns the rows into a set of elements with the returned properties.
"""

import re
from collections.abc import Iterator
from typing import Any

import ladybug

from generator import LABELS, TYPES, Element, Elements, is_edge

VERTEX_COLUMNS = "gid INT64 PRIMARY KEY, name STRING, age INT64, score DOUBLE, active BOOL"
EDGE_COLUMNS = "gid INT64, weight INT64, note STRING"


class Reference:
    def __init__(self, elements: Elements) -> None:
        self.elements = elements
        database = ladybug.Database(buffer_pool_size=1 << 29, max_db_size=1 << 30)
        self.connection = ladybug.Connection(database, num_threads=1)
        pairs = ", ".join(f"FROM {source} TO {target}" for source in LABELS for target in LABELS)
        for label in LABELS:
            self._run(f"CREATE NODE TABLE {label}({VERTEX_COLUMNS})", {})
        for kind in TYPES:
            self._run(f"CREATE REL TABLE {kind}({pairs}, {EDGE_COLUMNS})", {})
        for element in elements.values():
            self._create(element)

    def select(self, query: str, params: dict[str, Any]) -> Elements:
        keys_by_id: dict[int, set[str]] = {}
        for side in query.split(" UNION "):
            for id_, keys in self._matches(side, params):
                keys_by_id.setdefault(id_, set()).update(keys)
        return {id_: with_only(self.elements[id_], keys) for id_, keys in keys_by_id.items()}

    def _matches(self, query: str, params: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
        """The id of each element in each row, and the keys that are returned of it."""
        pattern, returned = re.sub(r"\bid\((\w+)\)", r"\1.gid", query).split(" RETURN ")
        used = {name: value for name, value in params.items() if f"${name}" in pattern}
        for variable, projection in re.findall(r"(\w+|\*)(\{.*?\})?", returned):
            rows = self._run(f"{pattern} RETURN {variable}", used)
            for value in (value for row in rows for value in row if value):
                yield from ((between["gid"], []) for between in value.get("_NODES") or [])
                for found in value.get("_RELS", [value]) or []:
                    # An optional part that didn't match leaves its variables null.
                    if (id_ := found["gid"]) is not None:
                        every_key = list(self.elements[id_]["properties"])
                        yield id_, re.findall(r"\w+", projection) if projection else every_key

    def _create(self, element: Element) -> None:
        values = {key: value for key, value in element["properties"].items() if value is not None}
        values["gid"] = element["id"]
        properties = "{" + ", ".join(f"{key}: ${key}" for key in values) + "}"
        if not is_edge(element):
            self._run(f"CREATE (:{element['label']} {properties})", values)
            return
        source, target = (
            f"{self.elements[element[end]]['label']} {{gid: {element[end]}}}"
            for end in ("sourceVertex", "targetVertex")
        )
        edge = f"[:{element['edgePropertyId']} {properties}]"
        self._run(f"MATCH (s:{source}), (t:{target}) CREATE (s)-{edge}->(t)", values)

    def _run(self, statement: str, params: dict[str, Any]) -> list[Any]:
        result = self.connection.execute(statement, params)
        assert isinstance(result, ladybug.QueryResult)
        return result.get_all()


def with_only(element: Element, keys: set[str]) -> Element:
    properties = {key: value for key, value in element["properties"].items() if key in keys}
    return element | {"properties": properties}
