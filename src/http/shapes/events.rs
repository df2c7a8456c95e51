//! The events of the graph feed, as the engine's `write_json` writes them.

use utoipa::ToSchema;

use super::ElementId;

/// A position in a feed. Pass it back unchanged.
#[derive(ToSchema)]
pub struct Cursor(String);

#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum EventKind {
    VertexCreated,
    VertexRemoved,
    EdgeCreated,
    EdgeRemoved,
    PropertySet,
    PropertyRemoved,
    Resync,
}

#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum ElementKind {
    Vertex,
    Edge,
}

/// After `trim`, `tabulaRasa` and `load`, the ids that a client holds are void.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum ResyncReason {
    Overflow,
    SeekOutOfRange,
    Trim,
    TabulaRasa,
    Load,
    DelegateWrite,
}

texts!(IsVertex = "vertex", IsEdge = "edge");
texts!(
    IsVertexCreated = "vertexCreated",
    IsVertexRemoved = "vertexRemoved",
    IsEdgeCreated = "edgeCreated",
    IsEdgeRemoved = "edgeRemoved",
    IsPropertySet = "propertySet",
    IsPropertyRemoved = "propertyRemoved",
    IsResync = "resync",
);

/// Declares an event about one element, with the fields that all of those have.
macro_rules! element_event {
    ($name:ident, $kind:ident, $element:ident, { $($fields:tt)* }) => {
        #[derive(ToSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            seq: u64,
            /// The time of the commit.
            #[schema(format = DateTime)]
            ts: String,
            #[schema(inline)]
            kind: $kind,
            #[schema(inline)]
            element: $element,
            id: ElementId,
            #[schema(nullable = false)]
            label: Option<String>,
            $($fields)*
        }
    };
}

element_event!(VertexCreated, IsVertexCreated, IsVertex, {});
element_event!(VertexRemoved, IsVertexRemoved, IsVertex, {});
element_event!(EdgeCreated, IsEdgeCreated, IsEdge, {
    /// The edge's type.
    edge_property_id: String,
    source: ElementId,
    target: ElementId,
});
element_event!(EdgeRemoved, IsEdgeRemoved, IsEdge, {});
element_event!(PropertySet, IsPropertySet, ElementKind, { key: String });
element_event!(PropertyRemoved, IsPropertyRemoved, ElementKind, { key: String });

/// The stream can't tell every change, so the client must fetch its data again.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resync {
    seq: u64,
    #[schema(format = DateTime)]
    ts: String,
    #[schema(inline)]
    kind: IsResync,
    reason: ResyncReason,
    /// The server doesn't know the client's cursor, so its ids may now mean other elements.
    #[schema(nullable = false)]
    ids_void: Option<bool>,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[schema(discriminator(property_name = "kind", mapping(
    ("vertexCreated" = "#/components/schemas/VertexCreated"),
    ("vertexRemoved" = "#/components/schemas/VertexRemoved"),
    ("edgeCreated" = "#/components/schemas/EdgeCreated"),
    ("edgeRemoved" = "#/components/schemas/EdgeRemoved"),
    ("propertySet" = "#/components/schemas/PropertySet"),
    ("propertyRemoved" = "#/components/schemas/PropertyRemoved"),
    ("resync" = "#/components/schemas/Resync")
)))]
pub enum GraphEvent {
    VertexCreated(VertexCreated),
    VertexRemoved(VertexRemoved),
    EdgeCreated(EdgeCreated),
    EdgeRemoved(EdgeRemoved),
    PropertySet(PropertySet),
    PropertyRemoved(PropertyRemoved),
    Resync(Resync),
}

#[derive(ToSchema)]
pub struct EventPage {
    events: Vec<GraphEvent>,
    /// The `since` of the next page.
    cursor: Cursor,
}

/// The events that a subscriber has asked for. An absent field allows everything.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    #[schema(required = false)]
    kinds: Vec<EventKind>,
    #[schema(required = false)]
    elements: Vec<ElementKind>,
    #[schema(required = false)]
    labels: Vec<String>,
    #[schema(required = false)]
    keys: Vec<String>,
    #[schema(required = false)]
    ids: Vec<ElementId>,
    #[schema(required = false)]
    edge_types: Vec<String>,
    #[schema(required = false)]
    commits: bool,
}
