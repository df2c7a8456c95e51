//! The body of `POST /transaction`, as it is written.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use crate::graph::Properties;
use crate::graph::input::{Pairs, distinct_properties};
use crate::json::{Key, Label, present};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Operation)]
pub struct OperationInput {
    pub(super) op: Verb,
    /// A name by which later operations can refer to this one's element.
    #[serde(rename = "as")]
    pub(super) name: Option<Key>,
    pub(super) element: ReferenceInput,
    /// The values that properties must have beforehand, with `null` for one that must be absent.
    pub(super) expect: Option<Values>,
    pub(super) set: Option<Values>,
    /// The keys of the properties to remove.
    pub(super) unset: Option<Vec<Key>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    /// Updates the element that matches, or creates it if there is none.
    Merge,
    Update,
    Remove,
}

/// An element's id, the `as` of an earlier operation, or a description.
#[derive(ToSchema)]
#[schema(as = Reference)]
#[serde(untagged)]
pub enum ReferenceInput {
    Id(i32),
    Name(String),
    Description(Box<DescriptionInput>),
}

/// The fields that create an element. It matches the elements that have all of them.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = Description)]
pub struct DescriptionInput {
    #[serde(default, deserialize_with = "present")]
    pub(super) label: Option<Option<Label>>,
    pub(super) properties: Option<Values>,
    #[serde(default, deserialize_with = "present")]
    pub(super) creation_date: Option<Option<i64>>,
    /// An edge's type.
    pub(super) edge_property_id: Option<Key>,
    #[schema(no_recursion)]
    pub(super) source_vertex: Option<ReferenceInput>,
    #[schema(no_recursion)]
    pub(super) target_vertex: Option<ReferenceInput>,
}

/// Any JSON values, by key.
#[derive(ToSchema)]
#[schema(value_type = std::collections::BTreeMap<String, crate::json::Json>)]
pub struct Values(pub Properties);

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        distinct_properties(deserializer.deserialize_any(Pairs)?).map(Self).map_err(Error::custom)
    }
}

impl<'de> Deserialize<'de> for ReferenceInput {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ReferenceVisitor)
    }
}

/// serde's untagged enums would round the numbers in a description.
struct ReferenceVisitor;

impl<'de> Visitor<'de> for ReferenceVisitor {
    type Value = ReferenceInput;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an element's id, the `as` of an earlier operation, or a description")
    }

    fn visit_i64<E: Error>(self, id: i64) -> Result<Self::Value, E> {
        let too_large = |_| Error::custom("an element's id is an int32");
        i32::try_from(id).map(ReferenceInput::Id).map_err(too_large)
    }

    fn visit_u64<E: Error>(self, id: u64) -> Result<Self::Value, E> {
        self.visit_i64(i64::try_from(id).unwrap_or(i64::MAX))
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(ReferenceInput::Name(name.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(map)).map(ReferenceInput::Description)
    }
}
