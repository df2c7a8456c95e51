//! Works out every version of a graph from the requests that the writers sent. The truth gives only
//! their order and the ids of new elements, so no value here has come from the server.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::graph::{Element, Graph, edges};
use crate::robustness::run::Run;
use crate::robustness::truth::Event;
use crate::robustness::writer::Request;
use crate::support::*;

/// One history's graph after each commit, by seq.
pub type Versions = BTreeMap<u64, Graph>;

pub fn versions(run: &Run, events: &[Event]) -> Versions {
    let (writes, checkpoints) = (run.writes.lock(), run.checkpoints.lock());
    let (mut graph, mut versions) = (Graph::new(), Versions::from([(0, Graph::new())]));
    for transaction in events.chunk_by(|a, b| a.commit == b.commit) {
        if let Some(credential) = &transaction[0].credential {
            let new_ids = transaction.iter().filter_map(|event| event.content["id"].as_u64());
            let saved = |id: &Value| versions[&checkpoints[&id.to_string()]].clone();
            apply(&mut graph, &writes[credential].request, new_ids, saved);
        }
        versions.insert(transaction[0].commit, graph.clone());
    }
    versions
}

fn apply(
    graph: &mut Graph,
    request: &Request,
    new_ids: impl Iterator<Item = u64>,
    saved: impl Fn(&Value) -> Graph,
) {
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let items = body.as_array().map_or(std::slice::from_ref(&body), Vec::as_slice);
    let number = |value: &Value| value.as_u64().unwrap();
    match Vec::from_iter(request.path.split('/').skip(1))[..] {
        ["vertex" | "vertices" | "edge" | "edges"] => {
            let element = |item: &Value| serde_json::from_value::<Element>(item.clone()).unwrap();
            graph.extend(new_ids.zip(items.iter().map(element)));
        }
        ["bulk", "import"] => {
            let label = body["label"].as_str().unwrap().into();
            graph.extend(new_ids.zip([Element { label, ..Element::default() }]));
        }
        ["graphelement", id] => remove(graph, &[id.parse().unwrap()]),
        ["graphelements"] => remove(graph, &Vec::from_iter(items.iter().map(number))),
        ["graphelement", id, key] => set(graph, id.parse().unwrap(), key, body.get("value")),
        ["graphelement", id, "embedding", name] => {
            let id = id.parse().unwrap();
            set(graph, id, &format!("$embedding:{name}"), body.get("vector"));
            set(graph, id, &format!("$embeddingModel:{name}"), body.get("model"));
        }
        ["graphelements", "properties"] => {
            for item in items {
                let key = item["propertyId"].as_str().unwrap();
                set(graph, number(&item["graphElementId"]), key, item.get("value"));
            }
        }
        ["analytics", "degree"] => write_degrees(graph, body["writeBack"].as_str().unwrap()),
        ["trim"] => *graph = renumbered(graph),
        ["tabularasa"] => graph.clear(),
        ["load"] => *graph = saved(&body["id"]),
        _ => panic!("the replay doesn't know {request:?}"),
    }
}

/// No value removes the key.
fn set(graph: &mut Graph, id: u64, key: &str, value: Option<&Value>) {
    let properties = &mut Arc::make_mut(&mut graph[&id]).properties;
    match value {
        Some(value) => properties.insert(key.into(), value.clone()),
        None => properties.remove(key),
    };
}

fn remove(graph: &mut Graph, ids: &[u64]) {
    let attached = edges(graph).into_iter().filter(|(_, s, t)| ids.contains(s) || ids.contains(t));
    for id in attached.map(|edge| edge.0).chain(ids.iter().copied()) {
        graph.remove(&id);
    }
}

fn write_degrees(graph: &mut Graph, key: &str) {
    let vertices = graph.iter().filter(|(_, element)| element.ends().is_none());
    let mut degrees = HashMap::<_, u64>::from_iter(vertices.map(|(id, _)| (*id, 0)));
    for end in edges(graph).into_iter().flat_map(|(_, source, target)| [source, target]) {
        *degrees.get_mut(&end).unwrap() += 1;
    }
    degrees.into_iter().for_each(|(id, degree)| set(graph, id, key, Some(&degree.into())));
}

fn renumbered(graph: &Graph) -> Graph {
    let new_ids = HashMap::<_, _>::from_iter(graph.keys().copied().zip(0u64..));
    let moved = |(id, element): (&u64, &Arc<Element>)| {
        let [source_vertex, target_vertex] =
            [element.source_vertex, element.target_vertex].map(|end| end.map(|id| new_ids[&id]));
        (new_ids[id], Element { source_vertex, target_vertex, ..Element::clone(element) })
    };
    graph.iter().map(moved).collect()
}
