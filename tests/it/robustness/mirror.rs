//! A copy of the graph, kept as the spec tells clients to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use super::run::Run;
use crate::support::*;

/// A copy that is further behind fetches the whole graph, and not each event's element.
const LONGEST_LAG: u64 = 300;

#[derive(Default)]
pub struct Mirror {
    pub elements: BTreeMap<u64, Value>,
    is_stale: bool,
    /// The cursor of the last fetch of the whole graph, which reflects all events up to there.
    fetched_at: Option<String>,
    pub reads: Vec<Read>,
}

/// A read that followed an event.
pub struct Read {
    pub name: &'static str,
    pub during: Range<Instant>,
    pub event_cursor: String,
    pub cursor: String,
}

impl Mirror {
    pub fn of(graph: &Value) -> BTreeMap<u64, Value> {
        let all =
            ["vertices", "edges"].into_iter().flat_map(|kind| graph[kind].as_array().unwrap());
        all.map(entry).collect()
    }

    /// A fetch that fails leaves the copy stale, to be fetched whole at the next event. So does
    /// one that is answered in another epoch, as the name may be another tenant's by then.
    pub fn apply(&mut self, run: &Run, name: &'static str, frame: &Frame) {
        let (Some(event), Some(event_cursor)) = (frame.json(), frame.id.clone()) else { return };
        let reflects_it = |fetch: &String| {
            is_same_epoch(fetch, &event_cursor) && seq_of_cursor(fetch) >= seq(&event)
        };
        if !self.is_stale && self.fetched_at.as_ref().is_some_and(reflects_it) {
            return;
        }
        self.is_stale |= event["kind"] == "resync" || self.may_hold_lost_writes(&event_cursor);
        let id = event["id"].as_u64().filter(|_| !self.is_stale);
        let path = id.map_or("/graph".into(), |id| format!("/graphelement/{id}"));
        // In a cluster the stream is often on another node.
        let (node, start) = (&run.nodes[self.reads.len() % run.nodes.len()], Instant::now());
        let reply = node.ns(name).try_send("GET", &path, "").ok();
        let Some(reply) = reply.filter(|reply| reply.header("Feed-Cursor").is_some()) else {
            self.is_stale = true;
            return;
        };
        let cursor = reply.cursor();
        match (reply.status, id) {
            _ if !is_same_epoch(&cursor, &event_cursor) => self.is_stale = true,
            (200, Some(_)) => self.elements.extend([entry(&reply.json())]),
            (200, None) => {
                (self.elements, self.is_stale) = (Self::of(&reply.json()), false);
                self.fetched_at = Some(cursor.clone());
            }
            (404, Some(id)) => drop(self.elements.remove(&id)),
            _ => self.is_stale = true,
        }
        self.is_stale |= id.is_some() && seq_of_cursor(&cursor) > seq(&event) + LONGEST_LAG;
        self.reads.push(Read { name, during: start..Instant::now(), event_cursor, cursor });
    }

    /// A read may be ahead of the stream. If a restore then loses what the read showed but keeps
    /// the stream's cursor, no resync comes, and only the new epoch tells.
    fn may_hold_lost_writes(&self, event_cursor: &str) -> bool {
        self.reads.last().is_some_and(|read| {
            !is_same_epoch(&read.cursor, event_cursor) && read.cursor != read.event_cursor
        })
    }
}

fn is_same_epoch(cursor: &str, other: &str) -> bool {
    cursor_at(cursor, 0) == cursor_at(other, 0)
}

/// Without its lists of edges, which the edges themselves give.
fn entry(element: &Value) -> (u64, Value) {
    let mut element = element.clone();
    element.as_object_mut().unwrap().retain(|name, _| !name.ends_with("Edges"));
    (element["id"].as_u64().unwrap(), element)
}
