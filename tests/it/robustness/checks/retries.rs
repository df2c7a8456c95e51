//! A write with an idempotency key is applied once, and its repeats get the first answer.
//!
//! `graphs` has the graph at the end of each era. A restore may undo a write and forget its key, so
//! each answer is held against the graph of its own era.

use std::collections::{HashMap, HashSet};

use super::{Verdict, require};
use crate::robustness::retrier::KeyedWrite;
use crate::support::*;

pub fn check_applied_once(graphs: &[Value], writes: &[KeyedWrite]) -> Verdict {
    for (era, graph) in graphs.iter().enumerate() {
        let mut receipts = HashMap::new();
        for receipt in labelled(graph, "receipt") {
            let twin = receipts.insert(receipt["properties"]["key"].as_str(), &receipt["id"]);
            require(twin.is_none(), || format!("applied twice: {receipt}"))?;
        }
        for KeyedWrite { key, answers } in writes {
            let mut answers = answers.iter().filter(|answer| answer.era == era);
            let Some(first) = answers.next() else { continue };
            let fault = |rule: &str| format!("{rule}: {key} was answered with {first:?}");
            if let Some(other) = answers.find(|other| *other != first) {
                return Err(fault(&format!("a repeat got {other:?}")));
            }
            // An import's answer has no id.
            let id = first.body.get("id").or(first.body.pointer("/ids/0"));
            match (first.status, receipts.get(&Some(key.as_str()))) {
                (412, None) => {}
                (412, Some(_)) => return Err(fault("a refused write took effect")),
                (_, None) => return Err(fault("never applied")),
                (_, Some(stored)) => {
                    require(id.is_none_or(|id| id == *stored), || fault("it has another id"))?;
                }
            }
        }
    }
    Ok(())
}

/// Each counter is there once, and has reached each of its values by one increment.
pub fn check_counters(graph: &Value) -> Verdict {
    let mut increments = HashMap::<_, Vec<_>>::new();
    for receipt in labelled(graph, "receipt").map(|vertex| &vertex["properties"]) {
        if let Some(name) = receipt["counter"].as_str() {
            increments.entry(name).or_default().push(receipt["count"].as_u64().unwrap());
        }
    }
    let mut names = HashSet::new();
    for counter in labelled(graph, "counter").map(|vertex| &vertex["properties"]) {
        let name = counter["name"].as_str().unwrap();
        require(names.insert(name), || format!("a merge made a twin: {counter}"))?;
        let counts = increments.remove(name).unwrap_or_default();
        let is_whole = counts.iter().copied().eq(1..=counter["count"].as_u64().unwrap());
        require(is_whole, || format!("an update was lost: {counter} came by {counts:?}"))?;
    }
    require(increments.is_empty(), || format!("a counter is missing: {increments:?}"))
}

fn labelled<'a>(graph: &'a Value, label: &'a str) -> impl Iterator<Item = &'a Value> {
    graph["vertices"].as_array().unwrap().iter().filter(move |vertex| vertex["label"] == label)
}
