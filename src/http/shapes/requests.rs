//! Bodies whose serde types have only optional fields, and are checked after they are read.

use utoipa::ToSchema;

use super::ElementId;
use super::events::{ElementKind, ResyncReason};
use crate::json::{Json, Key, Label};

/// A property's new value.
#[derive(ToSchema)]
#[serde(untagged)]
pub enum PropertyValue {
    Plain(PlainValue),
    Typed(TypedValue),
}

#[derive(ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PlainValue {
    value: Json,
}

/// Fallen-8's form of a value.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TypedValue {
    /// It must be the key in the path.
    property_id: Option<Key>,
    /// A .NET type, such as `System.Int32`.
    full_qualified_type_name: Option<String>,
    property_value: Json,
    /// Has no effect: every write is answered once it has committed.
    wait_for_completion: Option<bool>,
}

/// Sets or removes one property. Give one of `value`, `propertyValue` and `remove`.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PropertyChange {
    graph_element_id: ElementId,
    /// The key.
    property_id: Key,
    #[schema(nullable = false)]
    value: Option<Json>,
    #[schema(nullable = false)]
    remove: Option<bool>,
    /// Fallen-8's form of `value`.
    #[schema(nullable = false)]
    property_value: Option<Json>,
    /// The .NET type of `propertyValue`.
    full_qualified_type_name: Option<String>,
    /// Has no effect: every write is answered once it has committed.
    wait_for_completion: Option<bool>,
}

/// An event of the feed, without `seq` and `ts`.
#[derive(ToSchema)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum ExternalEvent {
    VertexCreated {
        element: Option<ElementKind>,
        id: ElementId,
        label: Option<Label>,
    },
    VertexRemoved {
        element: Option<ElementKind>,
        id: ElementId,
        label: Option<Label>,
    },
    #[serde(rename_all = "camelCase")]
    EdgeCreated {
        element: Option<ElementKind>,
        id: ElementId,
        label: Option<Label>,
        edge_property_id: Key,
        source: ElementId,
        target: ElementId,
    },
    EdgeRemoved {
        element: Option<ElementKind>,
        id: ElementId,
        label: Option<Label>,
    },
    PropertySet {
        element: ElementKind,
        id: ElementId,
        label: Option<Label>,
        key: Key,
    },
    PropertyRemoved {
        element: ElementKind,
        id: ElementId,
        label: Option<Label>,
        key: Key,
    },
    Resync {
        reason: ResyncReason,
    },
}
