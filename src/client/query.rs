//! A query, and the result of asking it once.

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::element::Element;
use super::error::Error;
use super::request::send;

/// A query in graphfeed's subset of Cypher, with its parameters.
///
/// `Query::default()` sends no query. That selects the whole graph or, with a token for one view,
/// the token's view.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Query {
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    params: BTreeMap<String, Box<RawValue>>,
}

/// What a query selected at one commit.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Subgraph {
    pub vertices: Vec<Element>,
    pub edges: Vec<Element>,
    /// Following the graph feed from here gives the events after that commit.
    #[serde(skip)]
    pub cursor: String,
}

impl Query {
    pub fn new(text: impl Into<String>) -> Self {
        Self { query: Some(text.into()), ..Self::default() }
    }

    /// Gives `$name` a value. It fails if JSON can't hold the value. A [`RawValue`] is sent as it
    /// is, so it can carry a number of any length.
    pub fn param(mut self, name: impl Into<String>, value: impl Serialize) -> Result<Self, Error> {
        let name = name.into();
        let value = to_raw_value(&value)
            .map_err(|cause| Error::Unusable(format!("the parameter {name}: {cause}")))?;
        self.params.insert(name, value);
        Ok(self)
    }
}

pub async fn ask(request: RequestBuilder) -> Result<Subgraph, Error> {
    let response = send(request).await?;
    let cursor = response.headers().get("feed-cursor").and_then(|value| value.to_str().ok());
    let cursor = cursor.map(String::from).ok_or_else(|| {
        Error::Connection("the answer has no Feed-Cursor; check the URL, and any proxy".into())
    })?;
    Ok(Subgraph { cursor, ..response.json().await? })
}
