//! Vertices and edges, as `graph::render` writes them.

use std::collections::BTreeMap;

use utoipa::ToSchema;

use crate::json::Json;

/// Vertices and edges share one range of ids.
#[derive(ToSchema)]
pub struct ElementId(i32);

#[derive(ToSchema)]
pub struct Count(u64);

/// Any JSON values, by key.
#[derive(ToSchema)]
pub struct Properties(BTreeMap<String, Json>);

#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Vertex {
    id: ElementId,
    #[schema(nullable = false)]
    label: Option<String>,
    #[schema(nullable = false)]
    creation_date: Option<i64>,
    properties: Properties,
    /// The edges that start here, by type.
    out_edges: BTreeMap<String, Vec<ElementId>>,
    /// The edges that end here, by type.
    in_edges: BTreeMap<String, Vec<ElementId>>,
}

#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Edge {
    id: ElementId,
    #[schema(nullable = false)]
    label: Option<String>,
    /// The edge's type.
    edge_property_id: String,
    source_vertex: ElementId,
    target_vertex: ElementId,
    #[schema(nullable = false)]
    creation_date: Option<i64>,
    properties: Properties,
}

#[derive(ToSchema)]
#[serde(untagged)]
pub enum Element {
    Vertex(Vertex),
    Edge(Edge),
}

#[derive(ToSchema)]
pub struct Graph {
    vertices: Vec<Vertex>,
    edges: Vec<Edge>,
}

#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    elements: Vec<Element>,
    not_found: Vec<ElementId>,
}

/// A vertex in a view or in the answer to a query. It has no lists of edges.
// If it allowed other fields, every edge would be a vertex too.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ViewVertex {
    id: ElementId,
    #[schema(nullable = false)]
    label: Option<String>,
    #[schema(nullable = false)]
    creation_date: Option<i64>,
    properties: Properties,
}

#[derive(ToSchema)]
#[serde(untagged)]
pub enum ViewElement {
    Vertex(ViewVertex),
    Edge(Edge),
}

/// The part of the graph that a query selects.
#[derive(ToSchema)]
pub struct Subgraph {
    vertices: Vec<ViewVertex>,
    edges: Vec<Edge>,
}
