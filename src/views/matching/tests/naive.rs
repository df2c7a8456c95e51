//! Evaluates a drawn query by listing all its matches, with none of the product's code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use graphfeed_actors::graph::ElementId;
use serde_json::Value;

use super::Copy;
use crate::graph::{Element, Graph, Properties};

/// `None` stands for all keys.
pub type Keys = Option<BTreeSet<&'static str>>;

#[derive(Clone)]
pub enum Test {
    Compare(&'static str, &'static str, Value),
    In(&'static str, Vec<Value>),
    IsNull(&'static str),
    Id(Vec<i32>),
    Not(Box<Test>),
    Or(Box<[Test; 2]>),
}

#[derive(Clone, Default)]
pub struct Variable {
    pub names: Vec<&'static str>,
    pub tests: Vec<Test>,
    pub returned: Option<Keys>,
}

/// It leads from a vertex that is bound already to a new one.
pub struct Branch {
    pub from: usize,
    pub edge: Variable,
    pub vertex: Variable,
    /// Whether it may follow an edge forwards, and backwards.
    pub ways: [bool; 2],
    pub length: Option<(usize, Option<usize>)>,
}

/// Vertex 0 of the first clause is its anchor, and each branch adds the next vertex. A later clause is
/// optional, and its anchor is a further condition on an earlier vertex.
pub struct Clause {
    pub hangs_on: usize,
    pub anchor: Variable,
    pub branches: Vec<Branch>,
}

/// The vertices of one match. One that an optional clause didn't match is absent.
type Row = Vec<Option<ElementId>>;

pub fn evaluate(sides: &[Vec<Clause>], graph: &Graph) -> Copy {
    let mut found = BTreeMap::<ElementId, Keys>::new();
    let mut add = |id, returned: &Option<Keys>| {
        let Some(keys) = returned else { return };
        let known = found.entry(id).or_insert(Some(BTreeSet::new()));
        *known = known.take().zip(keys.clone()).map(|(a, b)| &a | &b);
    };
    for clauses in sides {
        let branches = Vec::from_iter(clauses.iter().flat_map(|clause| &clause.branches));
        let mut pairs = BTreeSet::new();
        for row in rows(clauses, graph) {
            add(row[0].unwrap(), &clauses[0].anchor.returned);
            let ends =
                branches.iter().zip(1..).filter_map(|(it, to)| Some((to, row[it.from]?, row[to]?)));
            pairs.extend(ends);
        }
        for (index, from, to) in pairs {
            let branch = branches[index - 1];
            add(to, &branch.vertex.returned);
            let between = branch.edge.returned.as_ref().map(|_| Some(BTreeSet::new()));
            let [edges, vertices] = on_walks(branch, from, to, graph);
            edges.into_iter().for_each(|id| add(id, &branch.edge.returned));
            vertices.into_iter().for_each(|id| add(id, &between));
        }
    }
    found.into_iter().map(|(id, keys)| (id, project(graph.get(id).unwrap(), &keys))).collect()
}

fn rows(clauses: &[Clause], graph: &Graph) -> Vec<Row> {
    let vertices = graph.elements().filter(|(_, element)| element.ends.is_none());
    let mut rows = Vec::from_iter(vertices.map(|(id, _)| vec![Some(id)]));
    for (index, clause) in clauses.iter().enumerate() {
        let extend = |row: Row| {
            let is_anchored =
                row[clause.hangs_on].is_some_and(|id| passes(&clause.anchor, id, graph));
            let mut longer = Vec::from_iter(is_anchored.then(|| row.clone()));
            for branch in &clause.branches {
                longer = longer.into_iter().flat_map(|row| follow(row, branch, graph)).collect();
            }
            if longer.is_empty() && index > 0 {
                longer.push([row, vec![None; clause.branches.len()]].concat());
            }
            longer
        };
        rows = rows.into_iter().flat_map(extend).collect();
    }
    rows
}

fn follow(row: Row, branch: &Branch, graph: &Graph) -> impl Iterator<Item = Row> {
    let levels = levels(branch, row[branch.from].unwrap(), branch.ways, graph);
    let ends =
        BTreeSet::from_iter(levels.into_iter().skip(branch.length.map_or(1, |it| it.0)).flatten());
    let ends = ends.into_iter().filter(|id| passes(&branch.vertex, *id, graph));
    ends.map(move |id| [&row[..], &[Some(id)]].concat())
}

/// The vertices at the end of a walk of each length. Without an upper bound, a longer walk than the
/// last would find nothing new.
fn levels(
    branch: &Branch,
    from: ElementId,
    ways: [bool; 2],
    graph: &Graph,
) -> Vec<BTreeSet<ElementId>> {
    let (min, max) = branch.length.unwrap_or((1, Some(1)));
    let moves = moves(branch, ways, graph);
    let mut levels = vec![BTreeSet::from([from])];
    for length in 0..max.unwrap_or(min + 2 * graph.vertex_count() + 2) {
        levels.push(
            moves.iter().filter(|it| levels[length].contains(&it[0])).map(|it| it[2]).collect(),
        );
    }
    levels
}

/// Each is a vertex, an edge, and the vertex that it leads to.
fn moves(branch: &Branch, ways: [bool; 2], graph: &Graph) -> Vec<[ElementId; 3]> {
    let edges = graph.elements().filter_map(|(id, element)| Some((id, element.ends.as_ref()?)));
    let both = edges.filter(|(id, _)| passes(&branch.edge, *id, graph)).flat_map(|(id, ends)| {
        [[ends.source, id, ends.target], [ends.target, id, ends.source]].into_iter().zip(ways)
    });
    both.filter(|(_, is_allowed)| *is_allowed).map(|(step, _)| step).collect()
}

/// The edges of all walks from one vertex to another, and the vertices between those edges.
fn on_walks(
    branch: &Branch,
    from: ElementId,
    to: ElementId,
    graph: &Graph,
) -> [BTreeSet<ElementId>; 2] {
    let [mut edges, mut between]: [BTreeSet<_>; 2] = Default::default();
    let (min, max) = branch.length.unwrap_or((1, Some(1)));
    let ahead = levels(branch, from, branch.ways, graph);
    let behind = levels(branch, to, [branch.ways[1], branch.ways[0]], graph);
    let lengths = |levels: &[BTreeSet<_>], id| {
        Vec::from_iter((0..levels.len()).filter(|it| levels[*it].contains(&id)))
    };
    for [near, edge, far] in moves(branch, branch.ways, graph) {
        let afters = lengths(&behind, far);
        for before in lengths(&ahead, near) {
            if afters
                .iter()
                .any(|after| (min..=max.unwrap_or(usize::MAX)).contains(&(before + 1 + after)))
            {
                edges.insert(edge);
                between.extend((before > 0).then_some(near));
            }
        }
    }
    [edges, between]
}

fn passes(variable: &Variable, id: ElementId, graph: &Graph) -> bool {
    let element = graph.get(id).unwrap();
    let name = element.ends.as_ref().map_or(element.label.as_deref(), |ends| Some(&ends.edge_type));
    (variable.names.is_empty() || name.is_some_and(|name| variable.names.contains(&name)))
        && variable.tests.iter().all(|test| holds(test, id, element) == Some(true))
}

fn holds(test: &Test, id: ElementId, element: &Element) -> Option<bool> {
    let value =
        |key| element.properties.get(key).map_or(Value::Null, |it| it.as_str().parse().unwrap());
    let any = |outcomes: Vec<Option<bool>>| match outcomes.contains(&Some(true)) {
        true => Some(true),
        false => (!outcomes.contains(&None)).then_some(false),
    };
    match test {
        Test::Compare(key, operator, other) => compare(&value(key), operator, other),
        Test::In(key, list) => {
            any(list.iter().map(|item| compare(&value(key), "=", item)).collect())
        }
        Test::IsNull(key) => Some(value(key).is_null()),
        Test::Id(ids) => Some(ids.contains(&id.0)),
        Test::Not(test) => holds(test, id, element).map(|holds| !holds),
        Test::Or(tests) => any(tests.iter().map(|test| holds(test, id, element)).collect()),
    }
}

fn compare(a: &Value, operator: &str, b: &Value) -> Option<bool> {
    let order = match (a, b) {
        (Value::Null, _) | (_, Value::Null) => return None,
        (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => None,
    };
    match operator {
        "=" => Some(order.is_some_and(|order| order.is_eq())),
        "<>" => Some(order.is_none_or(|order| order.is_ne())),
        "<" => order.map(|order| order.is_lt()),
        ">=" => order.map(|order| order.is_ge()),
        _ => Some(a.as_str()?.starts_with(b.as_str()?)),
    }
}

fn project(element: &Element, keys: &Keys) -> Arc<Element> {
    let is_kept = |key: &str| keys.as_ref().is_none_or(|keys| keys.contains(key));
    let pairs = element.properties.iter().filter(|(key, _)| is_kept(key));
    let properties =
        Properties::from_sorted(pairs.map(|(key, value)| (key.clone(), value.clone())).collect());
    Arc::new(Element { properties, ..element.clone() })
}
