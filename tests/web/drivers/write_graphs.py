"""Writes graphs into a folder with NetworkX and pandas, and prints what each import must hold."""

import json
import os
import sys
from typing import Any

import networkx as nx
import pandas as pd

AWKWARD = 'Tromsø, "north";\t<&>\n😀 '
cases: list[dict[str, Any]] = []


def expect(files: list[str], graph: nx.Graph) -> None:
    """The attribute `label` is a vertex's label and an edge's type."""
    vertices, edges = [], []
    for node, data in graph.nodes(data=True):
        properties = {"id": str(node), **data}
        vertices.append([properties.pop("label", None), properties])
    for source, target, data in graph.edges(data=True):
        properties = dict(data) if graph.is_directed() else {**data, "directed": False}
        edges.append([str(source), properties.pop("label", "edge"), str(target), properties])
    cases.append({"files": files, "vertices": vertices, "edges": edges})


def people() -> nx.MultiDiGraph:
    graph = nx.MultiDiGraph()
    graph.add_node(1, label="person", name=AWKWARD, age=36, admin=True)
    graph.add_node(2, label="person", name="007", height=1e-07, admin=False)
    graph.add_node(3)
    graph.add_edge(1, 2, label="knows", weight=0.1 + 0.2, since=1999)
    graph.add_edge(1, 2, label="owes", weight=2.0)
    graph.add_edge(3, 3)
    return graph


def write_graphml() -> None:
    for name, graph in [("karate", nx.karate_club_graph()), ("novel", nx.les_miserables_graph())]:
        nx.write_graphml(graph, f"{name}.graphml")
        expect([f"{name}.graphml"], graph)

    graph = people()
    graph.add_node(AWKWARD, age="unknown", name="")
    graph.graph["node_default"] = {"admin": False}
    nx.write_graphml(graph, "people.graphml")
    for _, data in graph.nodes(data=True):
        data.setdefault("admin", False)
    for _, _, key, data in graph.edges(keys=True, data=True):
        data["id"] = str(key)
    expect(["people.graphml"], graph)


def write_tables() -> None:
    graph = people()
    nodes = pd.DataFrame([{"id": node, **data} for node, data in graph.nodes(data=True)])
    edges = nx.to_pandas_edgelist(graph)
    types = {"age": "age:int", "height": "height:double", "admin": "admin:boolean"}
    types["since"] = "since:int"
    neo4j = {"id": ":ID", "source": ":START_ID", "target": ":END_ID"}
    gremlin = {"id": "~id", "source": "~from", "target": "~to", "label": "~label"}
    weight = {"weight": "weight:double"}
    styles: list[tuple[str, dict[str, str], dict[str, Any]]] = [
        ("gephi", {}, {}),
        ("excel", {}, {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("neo4j", neo4j | weight | {"label": ":LABEL"}, {"index": False, "quoting": 1}),
        ("gremlin", gremlin | weight, {"sep": "\t", "encoding": "utf-16"}),
    ]
    for style, names, options in styles:
        nodes.rename(columns=types | names).to_csv(f"{style}-nodes.csv", **options)
        edge_names = types | names | ({"label": ":TYPE"} if style == "neo4j" else {})
        edges.rename(columns=edge_names).to_csv(f"{style}-edges.csv", **options)
        expect([f"{style}-edges.csv", f"{style}-nodes.csv"], graph)

    # The gap turns the targets into floats, and they stay so after it is dropped.
    bosses = pd.DataFrame({"source": [1, 2, 3], "target": [None, 1, 2]}).dropna()
    bosses.to_csv("bosses.csv")
    pd.read_csv("bosses.csv").to_csv("bosses.csv")
    expect(["bosses.csv"], nx.DiGraph([(2, 1), (3, 2)]))


os.chdir(sys.argv[1])
write_graphml()
write_tables()
print(json.dumps(cases))
