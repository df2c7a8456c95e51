//! The syntax of one line of an import.

use graphfeed_actors::graph::Text;
use serde::{Deserialize, Deserializer};

use super::file_ids::FileId;
use super::place::Origin;
use crate::graph::input::Pairs;
use crate::graph::typed;
use crate::json::{self, Items, Json, Key, Label, Object, Value};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Line {
    pub r#type: LineType,
    pub id: Option<FileId>,
    pub id_key: Option<Key>,
    pub label: Option<Label>,
    pub creation_date: Option<i64>,
    #[serde(default, deserialize_with = "pairs")]
    pub properties: Vec<(Text, Value)>,
    pub edge_property_id: Option<Key>,
    pub source: Option<FileId>,
    pub target: Option<FileId>,
    pub at: Option<Origin>,
    pub format: Option<String>,
    pub version: Option<u32>,
    pub vertex_count: Option<usize>,
    pub edge_count: Option<usize>,
    pub files: Option<Items<Text>>,
    pub edge_list: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum LineType {
    Meta,
    Vertex,
    Edge,
}

fn pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(Text, Value)>, D::Error> {
    deserializer.deserialize_any(Pairs)
}

impl Line {
    pub fn parse(text: &str) -> Result<Self, String> {
        let Object(line): Object<Self> = json::parse(text)
            .map_err(|cause| cause.replace(" at line 1 column ", " at column "))?;
        match line.misplaced_field() {
            Some(field) => Err(format!("`{field}` has no place in a line of this `type`")),
            None => Ok(line),
        }
    }

    fn misplaced_field(&self) -> Option<&'static str> {
        let (is_meta, is_edge) = (self.r#type == LineType::Meta, self.r#type == LineType::Edge);
        let fields = [
            ("id", self.id.is_some(), !is_meta),
            ("idKey", self.id_key.is_some(), !is_meta),
            ("at", self.at.is_some(), !is_meta),
            ("label", self.label.is_some(), !is_meta),
            ("properties", !self.properties.is_empty(), !is_meta),
            ("edgePropertyId", self.edge_property_id.is_some(), is_edge),
            ("source", self.source.is_some(), is_edge),
            ("target", self.target.is_some(), is_edge),
            ("format", self.format.is_some(), is_meta),
            ("version", self.version.is_some(), is_meta),
            ("vertexCount", self.vertex_count.is_some(), is_meta),
            ("edgeCount", self.edge_count.is_some(), is_meta),
            ("files", self.files.is_some(), is_meta),
            ("edgeList", self.edge_list.is_some(), is_meta),
        ];
        fields.into_iter().find(|(_, is_there, belongs)| *is_there && !belongs).map(|field| field.0)
    }
}

/// Turns `{"type":"System.…","value":…}` into its value, and leaves any other value as it is.
pub fn decode_typed(value: &mut Value) -> Result<(), String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Typed {
        r#type: Text,
        value: Json,
    }

    if value.as_str().starts_with('{')
        && let Ok(typed) = serde_json::from_str::<Typed>(value.as_str())
        && typed.r#type.starts_with(typed::PREFIX)
    {
        *value = typed::decode(&typed.r#type, &typed.value.0)?;
    }
    Ok(())
}
