//! A vertex or an edge, as a file of any format describes it.

use std::borrow::Cow;

use super::value::Value;

#[derive(Default)]
pub struct Element<'a> {
    pub id: Option<Id<'a>>,
    /// The property that keeps the id, if the file names one.
    pub id_key: Option<&'a str>,
    pub labels: Vec<&'a str>,
    pub edge: Option<Edge<'a>>,
    pub properties: Vec<(&'a str, Value<'a>)>,
}

pub struct Edge<'a> {
    pub source: Id<'a>,
    pub target: Id<'a>,
    pub edge_type: Option<&'a str>,
    pub is_undirected: bool,
}

/// Equal texts in different spaces are different ids.
pub struct Id<'a> {
    pub space: Option<&'a str>,
    pub text: Cow<'a, str>,
}

impl<'a> Element<'a> {
    pub fn set_if_absent(&mut self, key: &'a str, value: Value<'a>) {
        if self.properties.iter().all(|(other, _)| *other != key) {
            self.properties.push((key, value));
        }
    }
}
