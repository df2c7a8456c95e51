//! The parts of a pattern that a plan can start from, and how to find their elements.

use std::collections::BTreeMap;

use graphfeed_actors::graph::{ElementId, Text};

use crate::graph::index::{Class, Fingerprint, Keys};
use crate::json::{Datum, Value};
use crate::views::query::{Operand, Part, Pattern, Selector};

/// An index has at most this many keys. Further equalities are tested on what it finds.
const MOST_KEYS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Vertex(usize),
    /// The index of a link that is one edge.
    Edge(usize),
}

/// Finds all elements that a selector selects, and maybe some more.
#[derive(Clone)]
pub enum Probe {
    Ids(Vec<ElementId>),
    /// With no keys and no classes, it finds every vertex or every edge.
    Index {
        keys: Keys,
        fingerprints: Vec<Fingerprint>,
        classes: Option<Vec<Class>>,
    },
}

#[derive(Clone)]
pub struct Start {
    pub place: Place,
    pub probe: Probe,
}

/// How few elements a probe is likely to find. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Selectivity {
    Id,
    Value,
    Name,
    None,
}

impl Start {
    /// Those that are worth trying, the most promising first. There is always one.
    pub fn choices(pattern: &Pattern) -> Vec<Self> {
        let vertices = pattern.vertices[..pattern.required].iter().zip(0..);
        let edges = pattern.links.iter().zip(0..).filter_map(|(link, index)| {
            let edge = link.edge.as_ref().filter(|edge| edge.length.is_none())?;
            (link.ends[0] < pattern.required).then_some((&edge.part, Place::Edge(index)))
        });
        let parts = vertices.map(|(part, index)| (part, Place::Vertex(index))).chain(edges);
        let mut ranked = Vec::from_iter(parts.map(|(Part { selector, returned }, place)| {
            let probe = Probe::of(selector);
            // Starting from what is returned keeps a change at a hub from going round by the hub.
            ((probe.selectivity(), returned.is_none()), Self { place, probe })
        }));
        ranked.sort_by_key(|(rank, _)| *rank);
        match ranked[0].0.0 {
            Selectivity::None => ranked.truncate(1),
            best => ranked.retain(|((own, _), _)| *own <= best.max(Selectivity::Value)),
        }
        ranked.into_iter().map(|(_, start)| start).collect()
    }
}

impl Probe {
    fn of(selector: &Selector) -> Self {
        let (mut chosen, mut has_list) = (BTreeMap::<&Text, Vec<&Value>>::new(), false);
        let mut equalities = Vec::from_iter(selector.equalities());
        equalities.sort_by_key(|(_, values)| values.len());
        for (subject, values) in equalities {
            match subject {
                Operand::Id => return Self::Ids(distinct(values.into_iter().filter_map(as_id))),
                // Two lists would multiply.
                Operand::Property(key) if chosen.len() < MOST_KEYS && !has_list => {
                    has_list = values.len() > 1;
                    chosen.entry(key).or_insert(values);
                }
                _ => {}
            }
        }
        let fingerprint = |choice: usize| {
            let pairs = chosen
                .iter()
                .map(|(key, values)| (*key, values.get(choice).or(values.first()).copied()));
            Fingerprint::of(selector.kind, pairs)
        };
        let choices = chosen.values().map(Vec::len).max().unwrap_or(1);
        Self::Index {
            fingerprints: distinct((0..choices).filter_map(fingerprint)),
            keys: chosen.keys().copied().cloned().collect(),
            classes: selector
                .names
                .as_ref()
                .map(|names| distinct(names.iter().map(|it| Class::of(it)))),
        }
    }

    fn selectivity(&self) -> Selectivity {
        match self {
            Self::Ids(_) => Selectivity::Id,
            Self::Index { keys, .. } if !keys.is_empty() => Selectivity::Value,
            Self::Index { classes: Some(_), .. } => Selectivity::Name,
            Self::Index { .. } => Selectivity::None,
        }
    }
}

pub fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

fn as_id(value: &Value) -> Option<ElementId> {
    let Datum::Number(number) = Datum::of(value.as_str()) else { return None };
    number.to_i32().map(ElementId)
}
