//! The graph feed: its events, its filter, and its form on the wire.

mod change;
mod filter;

pub use change::{Change, Element, ElementId, Facts, Kind, Reason, Subject, Text};
pub use filter::{GraphFilter, InvalidFilter, MAX_FILTER_VALUES};

use crate::{Entry, Feed, FrameWriter, Gap, Seq, Topic};

/// A feed of changes to a graph.
pub type GraphFeed = Feed<GraphTopic>;

/// The [`Topic`] of the graph feed.
pub struct GraphTopic;

impl Topic for GraphTopic {
    type Event = Change;
    type Filter = GraphFilter;

    const RESYNC: Option<fn(Gap) -> Change> = Some(|gap| {
        Change::Resync(match gap {
            Gap::Overflow => Reason::Overflow,
            Gap::OutOfRange => Reason::SeekOutOfRange,
            Gap::UnknownHistory => Reason::UnknownHistory,
        })
    });
    const HEARTBEAT: &'static str = "keepalive";

    fn encode(entry: &Entry<Change>, out: &mut FrameWriter) {
        Self::encode_position(entry.seq, out.raw("id: "));
        out.raw("\nevent: ").raw(entry.event.kind().name()).raw("\ndata: ");
        write_json(entry, out);
        out.raw("\n\n");
    }

    fn encode_position(seq: Seq, out: &mut FrameWriter) {
        out.epoch().raw(":").number(seq.0);
    }

    fn voids_ids(change: &Change) -> bool {
        matches!(change, Change::Resync(Reason::Trim | Reason::TabulaRasa | Reason::Load))
    }

    fn index_keys(change: &Change) -> Option<impl Iterator<Item = u64>> {
        filter::index_keys(change)
    }
}

/// Writes the event as the JSON object of its `data:` line.
pub fn write_json(entry: &Entry<Change>, out: &mut FrameWriter) {
    let change = &entry.event;
    out.raw("{\"seq\":").number(entry.seq.0).raw(",\"ts\":\"").time(entry.time);
    out.raw("\",\"kind\":\"").raw(change.kind().name()).raw("\"");
    if let Some(facts) = change.facts() {
        out.raw(",\"element\":\"").raw(facts.element.name()).raw("\",\"id\":").number(facts.id.0);
        if let Some(label) = facts.label {
            out.raw(",\"label\":").json(label);
        }
        if let Some(key) = facts.key {
            out.raw(",\"key\":").json(key);
        }
    }
    match change {
        Change::EdgeCreated { edge_type, source, target, .. } => {
            out.raw(",\"edgePropertyId\":").json(edge_type);
            out.raw(",\"source\":").number(source.0).raw(",\"target\":").number(target.0);
        }
        Change::Resync(reason) => {
            out.raw(",\"reason\":\"").raw(reason.name()).raw("\"");
            if *reason == Reason::UnknownHistory {
                out.raw(",\"idsVoid\":true");
            }
        }
        _ => {}
    }
    out.raw("}");
}
