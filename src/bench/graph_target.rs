//! graphfeed as the target of a load.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use httparse::Header;
use serde::Deserialize;
use serde_json::json;

use super::body::header;
use super::scratch::Scratch;
use super::{Connection, Endpoint, Numbering, Plan, Request, Target};

/// The key that the load's commits set.
pub const PROPERTY: &str = "name";

/// A graphfeed server, loaded in scratch namespaces.
///
/// Each event sets a property on one of a fixed set of vertices, so the graph stays the same
/// size however long the load runs.
pub struct GraphTarget {
    endpoint: Endpoint,
    scratch: Scratch,
    cancelled: Cell<bool>,
}

/// The vertices with one label in one namespace.
pub struct GraphChannel {
    namespace: String,
    subscription: String,
    numbering: Numbering,
    vertices: Vec<u32>,
    batch: u64,
}

#[derive(Deserialize)]
struct FeedStatus {
    cursor: String,
}

impl GraphTarget {
    /// The names of the scratch namespaces will start with `prefix`.
    pub fn new(endpoint: Endpoint, prefix: &str) -> Self {
        Self { endpoint, scratch: Scratch::new(prefix), cancelled: Cell::new(false) }
    }

    /// Makes [`Target::create`] fail before its next namespace. Dropping its future instead
    /// could leave a namespace that is created after the others were removed.
    pub fn cancel(&self) {
        self.cancelled.set(true);
    }

    /// Drops the scratch namespaces.
    pub async fn clean_up(&self) -> Result<()> {
        self.scratch.remove(&self.endpoint).await
    }

    async fn create_namespace(
        &self,
        connection: &mut Connection<'_>,
        plan: &Plan,
    ) -> Result<Vec<GraphChannel>> {
        let subscribers = plan.subscribers.div_ceil(plan.channels()) * plan.labels;
        let namespace = self.scratch.create(&self.endpoint, connection, subscribers).await?;

        let per_label = plan.elements_per_channel();
        let vertices: Vec<_> = (0..plan.labels * per_label)
            .map(|index| json!({ "label": plan.label(index / per_label) }))
            .collect();
        let path = format!("{namespace}/vertices");
        let request = self.endpoint.json("PUT", &path, &serde_json::to_string(&vertices)?);
        let ids: Vec<u32> = serde_json::from_slice(&connection.call(&request).await?)?;
        ensure!(ids.len() == vertices.len(), "the server didn't create every vertex");

        let request = self.endpoint.json("GET", &format!("{namespace}/changefeed/status"), "");
        let FeedStatus { cursor } = serde_json::from_slice(&connection.call(&request).await?)?;
        let after = seq_of(&cursor).context("the feed's status has a malformed cursor")?;

        let channels = ids.chunks(per_label).enumerate().map(|(index, vertices)| {
            let (filter, numbering) = match plan.labels {
                1 => (String::new(), Numbering::Consecutive { after }),
                _ => (format!("&labels={}", plan.label(index)), Numbering::Rising),
            };
            GraphChannel {
                namespace: namespace.clone(),
                subscription: format!("{namespace}/changefeed?since={cursor}{filter}"),
                numbering,
                vertices: vertices.to_vec(),
                batch: plan.batch.into(),
            }
        });
        Ok(channels.collect())
    }
}

impl Target for GraphTarget {
    type Channel = GraphChannel;

    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    async fn create(&self, plan: &Plan) -> Result<Vec<GraphChannel>> {
        let (mut connection, mut channels) = (Connection::new(&self.endpoint), Vec::new());
        for _ in 0..plan.streams {
            ensure!(!self.cancelled.get(), "the set-up was cancelled");
            channels.extend(self.create_namespace(&mut connection, plan).await?);
        }
        Ok(channels)
    }

    fn numbering(&self, channel: &GraphChannel) -> Numbering {
        channel.numbering
    }

    fn subscription(&self, channel: &GraphChannel) -> Request {
        self.endpoint.event_stream(&channel.subscription)
    }

    fn commit(&self, channel: &GraphChannel, sent: u64) -> Request {
        let GraphChannel { namespace, vertices, batch, .. } = channel;
        // Each value is new, since a write that changes nothing has no event.
        let vertex = |value: u64| vertices[(value % vertices.len() as u64) as usize];
        if *batch == 1 {
            let path = format!("{namespace}/graphelement/{}/{PROPERTY}", vertex(sent));
            return self.endpoint.json("PUT", &path, &format!(r#"{{"value":{sent}}}"#));
        }
        let writes = (sent..sent + batch).map(|value| {
            let id = vertex(value);
            format!(r#"{{"graphElementId":{id},"propertyId":"{PROPERTY}","value":{value}}}"#)
        });
        let body = format!("[{}]", writes.collect::<Vec<_>>().join(","));
        self.endpoint.json("PUT", &format!("{namespace}/graphelements/properties"), &body)
    }

    fn last_seq(&self, _: u64, headers: &[Header]) -> Result<u64> {
        header(headers, "feed-cursor").and_then(seq_of).context("the reply has no Feed-Cursor")
    }
}

fn seq_of(cursor: &str) -> Option<u64> {
    cursor.rsplit_once(':')?.1.parse().ok()
}
