//! The events of the graph feed. They name what changed, and never hold a property's value.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A label, key or edge type. Cloning it never copies more than a few bytes.
pub type Text = smol_str::SmolStr;

/// Vertices and edges share one space of ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ElementId(pub i32);

impl fmt::Display for ElementId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One committed change.
///
/// Only `EdgeCreated` sends its `edge_type` to clients. The other events of an edge carry the type
/// so that the `edgeTypes` filter can match them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are those of the wire format")]
pub enum Change {
    VertexCreated {
        id: ElementId,
        label: Option<Text>,
    },
    VertexRemoved {
        id: ElementId,
        label: Option<Text>,
    },
    EdgeCreated {
        id: ElementId,
        label: Option<Text>,
        edge_type: Text,
        source: ElementId,
        target: ElementId,
    },
    EdgeRemoved {
        id: ElementId,
        label: Option<Text>,
        edge_type: Option<Text>,
    },
    PropertySet {
        of: Subject,
        key: Text,
    },
    PropertyRemoved {
        of: Subject,
        key: Text,
    },
    /// Subscribers must fetch their state again. It passes every filter.
    Resync(Reason),
}

/// The element that a property belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    /// Whether it is a vertex or an edge.
    pub element: Element,
    /// Its id.
    pub id: ElementId,
    /// Its label.
    pub label: Option<Text>,
    /// An edge's type, if known.
    pub edge_type: Option<Text>,
}

/// What filters look at in an element event.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// Whether the event is about a vertex or an edge.
    pub element: Element,
    /// The element's id.
    pub id: ElementId,
    /// The element's label.
    pub label: Option<&'a Text>,
    /// An edge's type, if known.
    pub edge_type: Option<&'a Text>,
    /// The key of a property event.
    pub key: Option<&'a Text>,
}

impl Change {
    /// The variant, without its fields.
    pub fn kind(&self) -> Kind {
        match self {
            Self::VertexCreated { .. } => Kind::VertexCreated,
            Self::VertexRemoved { .. } => Kind::VertexRemoved,
            Self::EdgeCreated { .. } => Kind::EdgeCreated,
            Self::EdgeRemoved { .. } => Kind::EdgeRemoved,
            Self::PropertySet { .. } => Kind::PropertySet,
            Self::PropertyRemoved { .. } => Kind::PropertyRemoved,
            Self::Resync(_) => Kind::Resync,
        }
    }

    /// What filters look at in this event, or `None` for a resync.
    pub fn facts(&self) -> Option<Facts<'_>> {
        let (element, id, label, edge_type, key) = match self {
            Self::VertexCreated { id, label } | Self::VertexRemoved { id, label } => {
                (Element::Vertex, id, label, None, None)
            }
            Self::EdgeCreated { id, label, edge_type, .. } => {
                (Element::Edge, id, label, Some(edge_type), None)
            }
            Self::EdgeRemoved { id, label, edge_type } => {
                (Element::Edge, id, label, edge_type.as_ref(), None)
            }
            Self::PropertySet { of, key } | Self::PropertyRemoved { of, key } => {
                (of.element, &of.id, &of.label, of.edge_type.as_ref(), Some(key))
            }
            Self::Resync(_) => return None,
        };
        Some(Facts { element, id: *id, label: label.as_ref(), edge_type, key })
    }
}

/// The values of an event's `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names are those of the wire format")]
pub enum Kind {
    VertexCreated,
    VertexRemoved,
    EdgeCreated,
    EdgeRemoved,
    PropertySet,
    PropertyRemoved,
    Resync,
}

impl Kind {
    /// Its name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::VertexCreated => "vertexCreated",
            Self::VertexRemoved => "vertexRemoved",
            Self::EdgeCreated => "edgeCreated",
            Self::EdgeRemoved => "edgeRemoved",
            Self::PropertySet => "propertySet",
            Self::PropertyRemoved => "propertyRemoved",
            Self::Resync => "resync",
        }
    }
}

/// The values of an event's `element`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names are those of the wire format")]
pub enum Element {
    Vertex,
    Edge,
}

impl Element {
    /// Its name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vertex => "vertex",
            Self::Edge => "edge",
        }
    }
}

/// Why subscribers must fetch again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    /// Events were skipped because a queue was full.
    Overflow,
    /// The cursor can't be served.
    SeekOutOfRange,
    /// Elements were renumbered.
    Trim,
    /// The graph was emptied.
    TabulaRasa,
    /// The graph was replaced, or had a very large import.
    Load,
    /// A transaction made changes that aren't announced one by one.
    DelegateWrite,
    /// The cursor names no event of this feed, so the client's ids may mean other elements. It is
    /// sent as `seekOutOfRange` with `"idsVoid":true`.
    #[serde(skip)]
    UnknownHistory,
}

impl Reason {
    /// Its name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Overflow => "overflow",
            Self::SeekOutOfRange | Self::UnknownHistory => "seekOutOfRange",
            Self::Trim => "trim",
            Self::TabulaRasa => "tabulaRasa",
            Self::Load => "load",
            Self::DelegateWrite => "delegateWrite",
        }
    }
}
