//! A vertex or an edge.

use std::hash::Hasher;
use std::sync::Arc;

use graphfeed_actors::graph::{self as feed, ElementId, Subject, Text};

use super::Properties;
use crate::json::secret_hasher;

/// What an element takes to store and rebuild, besides its texts.
const BASE_WEIGHT: usize = 24;

/// What an element takes in memory besides its texts and properties: itself, and its place in the
/// graph's tree once removals have left that half empty. An edge also has two places among its
/// vertices' edges.
const VERTEX_BYTES: usize = 144;
const EDGE_BYTES: usize = VERTEX_BYTES + 40;

// With `Eq`, two `Arc`s of the same element are equal without a look inside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Element {
    pub label: Option<Text>,
    /// Set for an edge.
    pub ends: Option<Ends>,
    /// Kept as the client gave it. Few elements have one, and the box makes all a seventh smaller.
    pub creation_date: Option<Box<i64>>,
    pub properties: Properties,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ends {
    pub edge_type: Text,
    pub source: ElementId,
    pub target: ElementId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    Out,
    In,
}

/// Stands for a vertex's label or an edge's type. Different names may have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class(u16);

impl Class {
    pub fn of(name: &str) -> Self {
        let mut hasher = secret_hasher();
        hasher.write(name.as_bytes());
        Self(hasher.finish() as u16)
    }

    pub fn of_element(element: &Element) -> Self {
        Self::of(element.class_name().map_or("", Text::as_str))
    }

    /// The first and the last of a range that has only this class, or else all.
    pub(super) fn range(class: Option<Self>) -> [Self; 2] {
        class.map_or([Self(0), Self(u16::MAX)], |class| [class; 2])
    }
}

impl Direction {
    pub fn reverse(self) -> Self {
        if self == Self::Out { Self::In } else { Self::Out }
    }
}

impl Ends {
    /// The vertex that has the edge in this direction.
    pub fn having(&self, direction: Direction) -> ElementId {
        if direction == Direction::Out { self.source } else { self.target }
    }
}

impl Element {
    pub fn creation_date(&self) -> Option<i64> {
        self.creation_date.as_deref().copied()
    }

    /// A vertex's label, or an edge's type.
    pub fn class_name(&self) -> Option<&Text> {
        self.ends.as_ref().map_or(self.label.as_ref(), |ends| Some(&ends.edge_type))
    }

    pub fn kind(&self) -> feed::Element {
        if self.ends.is_some() { feed::Element::Edge } else { feed::Element::Vertex }
    }

    pub fn subject(&self, id: ElementId) -> Subject {
        let edge_type = self.ends.as_ref().map(|ends| ends.edge_type.clone());
        Subject { element: self.kind(), id, label: self.label.clone(), edge_type }
    }

    /// Gives an edge's ends new ids. It is only copied if it is shared and one of them changes.
    pub fn move_ends(element: &mut Arc<Self>, mut new_id: impl FnMut(ElementId) -> ElementId) {
        let Some(Ends { source, target, .. }) = element.ends else { return };
        let moved = (new_id(source), new_id(target));
        if moved != (source, target)
            && let Some(ends) = &mut Arc::make_mut(element).ends
        {
            (ends.source, ends.target) = moved;
        }
    }

    /// Roughly the memory that it takes in a graph.
    pub fn bytes(&self) -> usize {
        self.weight() + self.overhead()
    }

    /// What a copy takes beside the original, with which it shares all long texts.
    pub fn copy_bytes(&self) -> usize {
        size_of::<Self>() + self.properties.overhead()
    }

    /// What it takes in memory beyond its weight.
    pub(super) fn overhead(&self) -> usize {
        self.properties.overhead() + if self.ends.is_some() { EDGE_BYTES } else { VERTEX_BYTES }
    }

    /// Roughly its size in bytes when stored.
    pub fn weight(&self) -> usize {
        let label = self.label.as_ref().map_or(0, |label| label.len());
        let edge_type = self.ends.as_ref().map_or(0, |ends| ends.edge_type.len());
        BASE_WEIGHT + label + edge_type + self.properties.weight()
    }
}
