//! Subscribers that stall, get cut at any byte, and resume from their last id.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{KEYS, LABELS, Run};
use crate::support::*;

/// Each frame that has an id, and `None` for each new connection.
pub type Recording = Vec<Option<Frame>>;

/// A random filter: for each parameter, the event's field and the values allowed.
#[derive(Default)]
pub struct Filter(Vec<(&'static str, &'static str, Vec<Value>)>);

impl Filter {
    pub fn random(rng: &mut Rng) -> Self {
        let kinds = [
            "vertexCreated",
            "vertexRemoved",
            "edgeCreated",
            "edgeRemoved",
            "propertySet",
            "propertyRemoved",
        ];
        let choices = [
            ("kinds", "kind", json!(kinds)),
            ("elements", "element", json!(["vertex", "edge"])),
            ("labels", "label", json!(LABELS)),
            ("keys", "key", json!(KEYS)),
            ("ids", "id", Value::from_iter(0..10)),
        ];
        let count = rng.usize(0..3);
        let chosen =
            rng.choose_multiple(choices, count).into_iter().map(|(parameter, field, values)| {
                let values = values.as_array().unwrap().clone();
                let count = rng.usize(1..values.len());
                (parameter, field, rng.choose_multiple(values, count))
            });
        Self(chosen.collect())
    }

    pub fn query(&self) -> String {
        let pairs = self.0.iter().flat_map(|(parameter, _, values)| {
            values.iter().map(move |value| format!("{parameter}={value}&"))
        });
        String::from_iter(pairs).replace('"', "")
    }

    pub fn wants(&self, event: &Value) -> bool {
        event["kind"] == "resync"
            || self.0.iter().all(|(_, field, values)| values.contains(&event[field]))
    }
}

/// Reads from `cursor` until it holds the id that `end` gives.
pub fn follow(
    run: &Run,
    api: &Api,
    path: &str,
    mut cursor: String,
    end: impl Fn() -> Option<String>,
    mut rng: Rng,
    mut on_event: impl FnMut(&Frame),
) -> Recording {
    let api = if rng.bool() { api.event_source() } else { api.clone() };
    let mut recording = Recording::new();
    while end().as_ref() != Some(&cursor) {
        let Ok(mut stream) = Stream::open(&api.header("Last-Event-ID", &cursor), path) else {
            run.pause(&mut rng, 50);
            continue;
        };
        recording.push(None);
        if run.is_writing() {
            let most = 1 << rng.u32(6..30);
            stream.cut_after(rng.usize(0..most));
        }
        let mut frames_before_stall = rng.usize(1..300);
        while end().as_ref() != Some(&cursor)
            && let Some(frame) = stream.try_frame()
        {
            frames_before_stall -= 1;
            if frames_before_stall == 0 {
                frames_before_stall = rng.usize(1..8000);
                run.pause(&mut rng, if run.is_writing() { 1000 } else { 1 });
            }
            if let Some(id) = &frame.id {
                cursor = id.clone();
                on_event(&frame);
                recording.push(Some(frame));
            }
            run.check_deadline();
        }
    }
    recording
}

/// A copy of the graph, kept as the spec tells clients to.
#[derive(Default)]
pub struct Mirror {
    pub elements: BTreeMap<u64, Value>,
    is_stale: bool,
    /// The cursors of events, each with that of a read which followed it.
    pub reads: Vec<(String, String)>,
}

impl Mirror {
    pub fn of(graph: &Value) -> BTreeMap<u64, Value> {
        let all =
            ["vertices", "edges"].into_iter().flat_map(|kind| graph[kind].as_array().unwrap());
        all.map(entry).collect()
    }

    /// A fetch that fails leaves the copy stale, to be fetched whole at the next event.
    pub fn apply(&mut self, api: &Api, frame: &Frame) {
        let Some(event) = frame.json() else { return };
        self.is_stale |= event["kind"] == "resync";
        let id = event["id"].as_u64().filter(|_| !self.is_stale);
        let path = id.map_or("/graph".into(), |id| format!("/graphelement/{id}"));
        match (api.try_send("GET", &path, ""), id) {
            (Ok(reply), _) if reply.status == 200 => {
                self.reads.push((frame.id.clone().unwrap(), reply.cursor()));
                match id {
                    Some(_) => self.elements.extend([entry(&reply.json())]),
                    None => (self.elements, self.is_stale) = (Self::of(&reply.json()), false),
                }
            }
            (Ok(reply), Some(id)) if reply.status == 404 => drop(self.elements.remove(&id)),
            _ => self.is_stale = true,
        }
    }
}

/// Without its lists of edges, which the edges themselves give.
fn entry(element: &Value) -> (u64, Value) {
    let mut element = element.clone();
    element.as_object_mut().unwrap().retain(|name, _| !name.ends_with("Edges"));
    (element["id"].as_u64().unwrap(), element)
}
