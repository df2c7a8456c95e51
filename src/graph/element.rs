//! A vertex or an edge.

use graphfeed_actors::graph::{self as feed, ElementId, Subject, Text};

use super::Properties;

/// What an element takes to store and rebuild, besides its texts.
const BASE_WEIGHT: usize = 24;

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

    pub fn weight(&self) -> usize {
        let label = self.label.as_ref().map_or(0, |label| label.len());
        let edge_type = self.ends.as_ref().map_or(0, |ends| ends.edge_type.len());
        BASE_WEIGHT + label + edge_type + self.properties.weight()
    }
}
