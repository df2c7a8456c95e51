//! A vertex or an edge, as a view or a query gives it.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// A vertex or an edge. It keeps the server's JSON, so no number loses a digit.
#[derive(Clone, Debug)]
pub struct Element {
    fields: Fields,
    json: Box<RawValue>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    id: i32,
    label: Option<Box<str>>,
    edge_property_id: Option<Box<str>>,
    source_vertex: Option<i32>,
    target_vertex: Option<i32>,
}

impl Element {
    pub fn id(&self) -> i32 {
        self.fields.id
    }

    pub fn label(&self) -> Option<&str> {
        self.fields.label.as_deref()
    }

    /// An edge's `edgePropertyId`.
    pub fn edge_type(&self) -> Option<&str> {
        self.fields.edge_property_id.as_deref()
    }

    /// The ids of an edge's source and target. A vertex has none.
    pub fn ends(&self) -> Option<(i32, i32)> {
        self.fields.source_vertex.zip(self.fields.target_vertex)
    }

    /// The JSON of each property's value. Each call reads them anew from [`Element::json`].
    pub fn properties(&self) -> BTreeMap<String, &RawValue> {
        #[derive(Deserialize)]
        struct Properties<'a> {
            #[serde(borrow)]
            properties: BTreeMap<String, &'a RawValue>,
        }

        serde_json::from_str(self.json()).map(|it: Properties| it.properties).unwrap_or_default()
    }

    /// One property as a `T`, or `None` if it is absent. It fails if the value is no `T`.
    pub fn property<'a, T: Deserialize<'a>>(&'a self, key: &str) -> serde_json::Result<Option<T>> {
        self.properties().remove(key).map(T::deserialize).transpose()
    }

    /// The whole element, as one line of JSON.
    pub fn json(&self) -> &str {
        self.json.get()
    }
}

impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Eq for Element {}

impl<'de> Deserialize<'de> for Element {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self { fields: serde_json::from_str(json.get()).map_err(D::Error::custom)?, json })
    }
}

impl Serialize for Element {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}
