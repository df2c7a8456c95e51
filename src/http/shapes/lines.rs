//! The lines of an import and of an export.

use utoipa::ToSchema;

use super::ElementId;
use super::elements::Properties;
use crate::graph::input::PropertiesInput;
use crate::json::{Key, Label};

/// One line of the file. Its ids serve only to join its edges to its vertices.
#[derive(ToSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ImportLine {
    /// It is optional. Its counts let the server notice a file that was cut short.
    #[serde(rename_all = "camelCase")]
    Meta {
        format: Option<ImportFormat>,
        version: Option<u32>,
        vertex_count: Option<u64>,
        edge_count: Option<u64>,
        /// The file has only edges, and each id that they name becomes a vertex.
        edge_list: Option<bool>,
        /// The names of the files that this one was converted from.
        files: Option<Vec<String>>,
    },
    #[serde(rename_all = "camelCase")]
    Vertex {
        id: Option<FileId>,
        /// The property that keeps the id.
        id_key: Option<Key>,
        at: Option<Origin>,
        label: Option<Label>,
        creation_date: Option<i64>,
        properties: Option<PropertiesInput>,
    },
    #[serde(rename_all = "camelCase")]
    Edge {
        id: Option<FileId>,
        /// The property that keeps the id.
        id_key: Option<Key>,
        at: Option<Origin>,
        label: Option<Label>,
        edge_property_id: Key,
        source: FileId,
        target: FileId,
        creation_date: Option<i64>,
        properties: Option<PropertiesInput>,
    },
}

#[derive(ToSchema)]
#[serde(untagged)]
pub enum FileId {
    Number(i64),
    Text(Key),
    InSpace(IdInSpace),
}

/// An id space, and a text that is an id within it.
#[derive(ToSchema)]
#[schema(min_items = 2, max_items = 2)]
pub struct IdInSpace(Vec<Key>);

/// An index into `files` and a line of that file, which errors then name.
#[derive(ToSchema)]
#[schema(min_items = 2, max_items = 2)]
pub struct Origin(Vec<u32>);

#[derive(ToSchema)]
pub enum ImportFormat {
    #[serde(rename = "graphfeed-jsonl")]
    Own,
    #[serde(rename = "fallen8-jsonl")]
    Fallen8,
}

/// One line of the file. The `meta` line comes first, then the vertices, and then the edges.
#[derive(ToSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ExportLine {
    #[serde(rename_all = "camelCase")]
    Meta { format: ImportFormat, version: u32, vertex_count: u64, edge_count: u64 },
    #[serde(rename_all = "camelCase")]
    Vertex {
        id: ElementId,
        #[schema(nullable = false)]
        label: Option<String>,
        #[schema(nullable = false)]
        creation_date: Option<i64>,
        properties: Properties,
    },
    #[serde(rename_all = "camelCase")]
    Edge {
        id: ElementId,
        #[schema(nullable = false)]
        label: Option<String>,
        edge_property_id: String,
        source: ElementId,
        target: ElementId,
        #[schema(nullable = false)]
        creation_date: Option<i64>,
        properties: Properties,
    },
}
