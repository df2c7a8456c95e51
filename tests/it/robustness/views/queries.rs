//! The queries that the readers follow, each with a function that says what it selects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::graph::{Element, Graph, edges};

pub type Selection = BTreeMap<u64, Arc<Element>>;

pub struct Query {
    /// The whole graph has none.
    pub text: Option<&'static str>,
    pub select: fn(&Graph) -> Selection,
}

pub const WHOLE_GRAPH: Query =
    Query { text: None, select: |graph| graph.clone().into_iter().collect() };

pub static QUERIES: [Query; 6] = [
    WHOLE_GRAPH,
    Query { text: Some("MATCH (v:a|b) WHERE v.k = 1 OR v.l < 20 RETURN v"), select: filter },
    Query { text: Some("MATCH (v) WHERE v.m IN [0, 1, 2] RETURN v{.k, .m}"), select: projection },
    Query { text: Some("MATCH (s:a)-[r:e]->(t) WHERE t.k IS NULL RETURN s, r, t"), select: join },
    Query {
        text: Some(
            "MATCH (t) WHERE id(t) < 20 OPTIONAL MATCH (t)<-[r:e]-(s) WHERE s.l >= 1 RETURN *",
        ),
        select: optional_part,
    },
    Query { text: Some("MATCH (s)-[r:e*]->(t:a) WHERE id(s) < 10 RETURN r, t"), select: walk },
];

impl Query {
    pub fn path(&self) -> String {
        let encoded = self.text.map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
        encoded.map_or("/view".into(), |text| format!("/view?query={text}"))
    }
}

fn filter(graph: &Graph) -> Selection {
    let holds = |v: &Element| v.number("k") == Some(1) || v.number("l").is_some_and(|l| l < 20);
    whole(graph, vertices(graph, |_, v| (v.label == "a" || v.label == "b") && holds(v)))
}

fn projection(graph: &Graph) -> Selection {
    let ids = vertices(graph, |_, v| v.number("m").is_some_and(|m| m <= 2));
    ids.into_iter().map(|id| (id, graph[&id].with_only(&["k", "m"]))).collect()
}

fn join(graph: &Graph) -> Selection {
    let mut matches = edges(graph);
    matches.retain(|(_, s, t)| graph[s].label == "a" && graph[t].number("k").is_none());
    whole(graph, matches.into_iter().flat_map(<[u64; 3]>::from))
}

fn optional_part(graph: &Graph) -> Selection {
    let mut matches = edges(graph);
    matches.retain(|(_, s, t)| *t < 20 && graph[s].number("l") >= Some(1));
    let optional = matches.into_iter().flat_map(<[u64; 3]>::from);
    whole(graph, optional.chain(vertices(graph, |id, _| id < 20)))
}

fn walk(graph: &Graph) -> Selection {
    let edges = edges(graph);
    let forward = Vec::from_iter(edges.iter().map(|&(_, s, t)| (s, t)));
    let backward = Vec::from_iter(edges.iter().map(|&(_, s, t)| (t, s)));
    let (is_start, is_end) = (|id: u64| id < 10, |id: u64| graph[&id].label == "a");
    let (after_start, before_end) = (reached(&forward, is_start), reached(&backward, is_end));
    let walked = edges.iter().filter(|&&(_, s, t)| {
        (is_start(s) || after_start.contains(&s)) && (is_end(t) || before_end.contains(&t))
    });
    let between = after_start.intersection(&before_end).map(|id| (*id, graph[id].with_only(&[])));
    let ends = after_start.iter().copied().filter(|id| is_end(*id));
    let mut selection = Selection::from_iter(between);
    selection.extend(whole(graph, walked.map(|edge| edge.0).chain(ends)));
    selection
}

/// The vertices that one or more of these steps lead to.
fn reached(steps: &[(u64, u64)], is_start: impl Fn(u64) -> bool) -> BTreeSet<u64> {
    let mut reached = BTreeSet::new();
    loop {
        let taken = steps.iter().filter(|(from, _)| is_start(*from) || reached.contains(from));
        let next = BTreeSet::from_iter(taken.map(|(_, to)| *to));
        if next == reached {
            return reached;
        }
        reached = next;
    }
}

fn vertices(graph: &Graph, holds: impl Fn(u64, &Element) -> bool) -> Vec<u64> {
    let selected = graph.iter().filter(|(id, it)| it.source_vertex.is_none() && holds(**id, it));
    selected.map(|(id, _)| *id).collect()
}

fn whole(graph: &Graph, ids: impl IntoIterator<Item = u64>) -> Selection {
    ids.into_iter().map(|id| (id, graph[&id].clone())).collect()
}
