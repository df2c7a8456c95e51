//! A graph reader's frames, in the terms of the truth.

use crate::robustness::reader::{Recording, commit_seq};
use crate::robustness::timeline::{Place, Timeline};
use crate::support::*;

#[derive(Clone, Debug)]
pub enum Seen {
    Connect,
    Event(Place, Value),
    /// An `overflow` or `seekOutOfRange` resync.
    Gap {
        to: Place,
        ids_void: bool,
    },
    Marker(Place),
    Commit(u64),
}

pub fn observations(recording: &Recording, timeline: &Timeline) -> Vec<Seen> {
    let mut seen = Vec::new();
    for connection in recording {
        seen.push(Seen::Connect);
        seen.extend(connection.frames.iter().filter_map(|frame| observe(frame, timeline)));
    }
    seen
}

fn observe(frame: &Frame, timeline: &Timeline) -> Option<Seen> {
    let Some(id) = &frame.id else { return commit_seq(frame).map(Seen::Commit) };
    let to = timeline.place(id);
    let Some(mut event) = frame.json() else { return Some(Seen::Marker(to)) };
    assert_eq!(event["seq"], to.seq);
    if event["reason"] == "overflow" || event["reason"] == "seekOutOfRange" {
        return Some(Seen::Gap { to, ids_void: event["idsVoid"] == true });
    }
    let unknown_to_audit = ["seq", "ts", "edgePropertyId", "source", "target"];
    event.as_object_mut().unwrap().retain(|name, _| !unknown_to_audit.contains(&name.as_str()));
    Some(Seen::Event(to, event))
}

pub fn voids_ids(event: &Value) -> bool {
    ["trim", "tabulaRasa", "load"].iter().any(|reason| event["reason"] == *reason)
}

/// Whether the first of these is the trim, clear or load that is sent in front of a gap's resync.
/// A cut may have taken that resync.
pub fn opens_a_gap(seen: &[Seen]) -> bool {
    let next = seen[1..].iter().find(|next| !matches!(next, Seen::Commit(_)));
    matches!(&seen[0], Seen::Event(_, event) if voids_ids(event))
        && matches!(next, Some(Seen::Gap { .. } | Seen::Connect))
}
