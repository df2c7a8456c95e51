//! How graph events are matched against filters and written on the wire.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use super::{Change, GraphFilter, Reason};
use crate::{Entry, Feed, Filter, FrameWriter, Gap, Seq, Topic};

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

    /// A long text that several events share counts for each, as it does in their frames.
    fn event_bytes(change: &Change) -> usize {
        let Some(facts) = change.facts() else { return 0 };
        let texts = [facts.label, facts.key, facts.edge_type].into_iter().flatten();
        let reference_counts = 2 * size_of::<usize>();
        texts
            .filter(|text| text.is_heap_allocated())
            .map(|text| text.len() + reference_counts)
            .sum()
    }

    fn voids_ids(change: &Change) -> bool {
        matches!(change, Change::Resync(Reason::Trim | Reason::TabulaRasa | Reason::Load))
    }

    fn index_keys(change: &Change) -> Option<impl Iterator<Item = u64>> {
        let facts = change.facts()?;
        let texts = [facts.label, facts.key, facts.edge_type].into_iter().flatten();
        Some(texts.map(index_key).chain([index_key(facts.id)]))
    }
}

impl Filter<GraphTopic> for GraphFilter {
    fn matches(&self, change: &Change) -> bool {
        fn allows<V: Ord>(set: &BTreeSet<V>, value: Option<&V>) -> bool {
            set.is_empty() || value.is_some_and(|value| set.contains(value))
        }
        change.facts().is_none_or(|facts| {
            allows(&self.kinds, Some(&change.kind()))
                && allows(&self.elements, Some(&facts.element))
                && allows(&self.ids, Some(&facts.id))
                && allows(&self.labels, facts.label)
                && allows(&self.keys, facts.key)
                && allows(&self.edge_types, facts.edge_type)
        })
    }

    fn matches_all(&self) -> bool {
        let Self { kinds, elements, labels, keys, ids, edge_types, commits: _ } = self;
        kinds.len() + elements.len() + labels.len() + keys.len() + ids.len() + edge_types.len() == 0
    }

    fn index_keys(&self) -> Option<Vec<u64>> {
        if !self.ids.is_empty() {
            return Some(self.ids.iter().map(index_key).collect());
        }
        let texts = [&self.labels, &self.keys, &self.edge_types];
        Some(texts.into_iter().find(|set| !set.is_empty())?.iter().map(index_key).collect())
    }

    fn wants_commits(&self) -> bool {
        self.commits
    }
}

/// Keys may collide, since the whole filter is checked afterwards.
fn index_key(value: impl Hash) -> u64 {
    foldhash::fast::FixedState::default().hash_one(value)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::graph::{Element, ElementId, Kind, Subject, Text};

    fn any_change() -> impl Strategy<Value = Change> {
        let text = || "[abc]".prop_map(Text::from);
        (0..3i32, prop::option::of(text()), text(), text(), 0..4u8).prop_map(
            |(id, label, key, edge_type, kind)| {
                let (id, edge_type) = (ElementId(id), Some(edge_type));
                match kind {
                    0 => Change::VertexCreated { id, label },
                    1 => Change::EdgeRemoved { id, label, edge_type },
                    2 => {
                        let of = Subject { element: Element::Edge, id, label, edge_type };
                        Change::PropertySet { of, key }
                    }
                    _ => Change::Resync(Reason::Trim),
                }
            },
        )
    }

    proptest! {
        #[test]
        fn the_index_finds_every_filter_that_matches(
            query in "((labels|keys|edgeTypes)=[abc](,[abc])?&|ids=[012]&|elements=edge&){0,3}",
            change in any_change(),
        ) {
            let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
            let filter = GraphFilter::from_query(parameters).unwrap();
            let is_found = match (filter.index_keys(), GraphTopic::index_keys(&change)) {
                (Some(indexed), Some(mut keys)) => keys.any(|key| indexed.contains(&key)),
                _ => true,
            };
            let matches = filter.matches(&change);
            prop_assert!(is_found || !matches);
            prop_assert!(matches || (change.kind() != Kind::Resync && !filter.matches_all()));
        }
    }
}
