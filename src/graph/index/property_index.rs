//! One index, for one version of a graph.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use graphfeed_actors::graph::{self as feed, ElementId, Text};
use imbl::OrdSet;

use super::Class;
use crate::graph::{Difference, Element, Graph};
use crate::json::{Datum, Value, secret_hasher};

/// What an entry takes in a tree whose nodes are about half full.
const ENTRY_BYTES: usize = 28;

/// The keys of an index, in order. An index with none finds elements by their class alone.
pub type Keys = Arc<[Text]>;

/// Stands for a kind of element and the values of some keys. Equal values have the same one, however
/// they were written. Different ones may too, so whatever an index finds must still be tested.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u32);

/// It holds the elements that have a value for each of its keys. A clone is free.
#[derive(Clone)]
pub struct PropertyIndex {
    keys: Keys,
    graph: Graph,
    entries: OrdSet<(Fingerprint, Class, ElementId)>,
}

impl Fingerprint {
    /// `None` if a value is missing or null, since those equal nothing.
    pub fn of<'a>(
        kind: feed::Element,
        pairs: impl Iterator<Item = (&'a Text, Option<&'a Value>)>,
    ) -> Option<Self> {
        let mut hasher = secret_hasher();
        kind.hash(&mut hasher);
        for (key, value) in pairs {
            match Datum::of(value?.as_str()) {
                Datum::Null => return None,
                value => (key, value.fingerprint()).hash(&mut hasher),
            }
        }
        Some(Self(hasher.finish() as u32))
    }

    pub fn of_element(element: &Element, keys: &[Text]) -> Option<Self> {
        Self::of(element.kind(), keys.iter().map(|key| (key, element.properties.get(key))))
    }
}

impl PropertyIndex {
    pub(super) fn build(keys: Keys, graph: &Graph) -> Self {
        let entries = graph.elements().filter_map(|(id, element)| entry(&keys, id, element));
        let mut entries = Vec::from_iter(entries);
        // Inserting in order is several times faster.
        entries.sort_unstable();
        Self { keys, graph: graph.clone(), entries: entries.into_iter().collect() }
    }

    /// The version of the graph that it reflects.
    pub(super) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Makes it reflect another version, at the cost of what differs between the two.
    pub(super) fn move_to(&mut self, graph: &Graph) {
        let before = std::mem::replace(&mut self.graph, graph.clone());
        for Difference { id, old, new } in graph.differences_from(&before) {
            let is_unmoved = |(old, new): (&Element, &Element)| {
                (old.kind(), old.class_name()) == (new.kind(), new.class_name())
                    && self
                        .keys
                        .iter()
                        .all(|key| old.properties.get(key) == new.properties.get(key))
            };
            if !old.zip(new).is_some_and(is_unmoved) {
                let [old, new] = [old, new].map(|element| entry(&self.keys, id, element?));
                old.iter().for_each(|old| _ = self.entries.remove(old));
                self.entries.extend(new);
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries.len() * ENTRY_BYTES
    }

    /// With no class, it finds those of every class.
    pub fn find(
        &self,
        values: Fingerprint,
        class: Option<Class>,
    ) -> impl Iterator<Item = ElementId> {
        let [first, last] = Class::range(class);
        let range = (values, first, ElementId(i32::MIN))..=(values, last, ElementId(i32::MAX));
        self.entries.range(range).map(|(.., id)| *id)
    }
}

fn entry(
    keys: &[Text],
    id: ElementId,
    element: &Element,
) -> Option<(Fingerprint, Class, ElementId)> {
    Some((Fingerprint::of_element(element, keys)?, Class::of_element(element), id))
}
