//! A graph, or a view of one, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use crate::support::*;

/// By id. A clone is free, so every version can be kept.
pub type Graph = imbl::OrdMap<u64, Arc<Element>>;

/// The fields of a view's element, which are also those of the request that creates it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Element {
    pub label: String,
    pub edge_property_id: Option<String>,
    pub source_vertex: Option<u64>,
    pub target_vertex: Option<u64>,
    pub properties: BTreeMap<String, Value>,
}

impl Element {
    /// An edge's source and target.
    pub fn ends(&self) -> Option<(u64, u64)> {
        self.source_vertex.zip(self.target_vertex)
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.properties.get(key)?.as_u64()
    }

    pub fn with_only(&self, keys: &[&str]) -> Arc<Self> {
        let mut element = self.clone();
        element.properties.retain(|key, _| keys.contains(&key.as_str()));
        element.into()
    }
}

/// The elements in one of the server's JSON lists.
pub fn entries(list: Value) -> impl Iterator<Item = (u64, Arc<Element>)> {
    let Value::Array(list) = list else { panic!("{list} is no list") };
    list.into_iter().map(|mut element| {
        let id = element.as_object_mut().unwrap().remove("id").unwrap();
        (id.as_u64().unwrap(), Arc::new(serde_json::from_value(element).unwrap()))
    })
}

/// Each edge's id, source and target.
pub fn edges(graph: &Graph) -> Vec<(u64, u64, u64)> {
    let edge = |(id, element): (&u64, &Arc<Element>)| element.ends().map(|(s, t)| (*id, s, t));
    graph.iter().filter_map(edge).collect()
}
