//! A vertex or an edge.

use graphfeed_actors::graph::{self as feed, ElementId, Subject, Text};

use super::Properties;

/// What an element takes to store and rebuild, besides its texts.
const BASE_WEIGHT: usize = 24;

/// What an element takes in memory besides its texts and properties: itself, and its place in the
/// graph's tree. An edge also has two places among its vertices' edges.
const VERTEX_BYTES: usize = 144;
const EDGE_BYTES: usize = VERTEX_BYTES + 40;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element {
    pub label: Option<Text>,
    /// Set for an edge.
    pub ends: Option<Ends>,
    /// Kept as the client gave it.
    pub creation_date: Option<i64>,
    pub properties: Properties,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ends {
    pub edge_type: Text,
    pub source: ElementId,
    pub target: ElementId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Out,
    In,
}

impl Element {
    pub fn kind(&self) -> feed::Element {
        if self.ends.is_some() { feed::Element::Edge } else { feed::Element::Vertex }
    }

    pub fn subject(&self, id: ElementId) -> Subject {
        let edge_type = self.ends.as_ref().map(|ends| ends.edge_type.clone());
        Subject { element: self.kind(), id, label: self.label.clone(), edge_type }
    }

    pub fn with_ends(&self, source: ElementId, target: ElementId) -> Self {
        let ends = self.ends.clone().map(|ends| Ends { source, target, ..ends });
        Self { ends, ..self.clone() }
    }

    /// Roughly the memory that it takes in a graph.
    pub fn bytes(&self) -> usize {
        self.weight() + self.overhead()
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
