//! The routes of the graph feed.

use std::sync::Arc;

use actix_web::HttpResponse;
use futures_util::StreamExt;
use graphfeed_actors::graph::{GraphFeed, GraphFilter};
use graphfeed_actors::{Cursor, Seq};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::call::Call;
use crate::http::feed_request::{FeedRequest, INVALID_FILTER};
use crate::http::guard::guard;
use crate::http::query::Query;
use crate::http::shapes;
use crate::http::transport::reply::{self, Reply};
use crate::http::transport::sse;
use crate::namespaces::catalog::{Namespace, Source};
use crate::namespaces::commit::external::Publication;
use crate::namespaces::commit::vet_since;
use crate::problem::{Problem, Result};

pub async fn stream(call: &mut Call) -> Reply {
    let (namespace, wanted) = read_request(call).await?;
    let subscription = wanted.subscribe(&namespace.feed()?).await?;
    Ok(respond_with_stream(call, subscription))
}

/// For a namespace's stream, which ends when the caller's access does.
pub fn respond_with_stream(call: &Call, frames: impl sse::Frames) -> HttpResponse {
    let keep_alive = call.app.settings.borrow().change_feed.keep_alive_seconds;
    sse::respond(&call.request, frames, Some(keep_alive), Some(guard(call, |_| Ok(None))))
}

pub async fn page(call: &mut Call) -> Reply {
    let (namespace, wanted) = read_request(call).await?;
    let feed = namespace.feed()?;
    let mut guard =
        guard::<()>(call, |_| Ok(None)).filter_map(async |verdict| verdict.err()).boxed_local();
    let (cursor, reply) = tokio::select! {
        biased;
        Some(closing) = guard.next() => return Err(closing.into()),
        page = wanted.page(&feed, &call.request) => page?,
    };
    call.cursor = Some(cursor);
    reply
}

pub async fn status(call: &mut Call) -> Reply {
    let namespace = call.namespace().await?;
    namespace.refresh().await?;
    namespace.published().check_ready()?;
    let status = FeedStatus::of(&namespace.feed()?, call.caller.sees_subscribers()).await?;
    let sequence = namespace.published().summary()?.host_sequence.map(|(number, _)| number);
    call.cursor = Some(status.cursor);
    reply::ok(&FeedStatus { sequence, ..status })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Published)]
pub struct PublishReceipt {
    #[serde(serialize_with = "Cursor::serialize_as_text")]
    #[schema(value_type = String)]
    cursor: Cursor,
}

pub async fn publish(call: &mut Call) -> Reply {
    call.namespace_with(Source::External).await?;
    let sequence = Query::of(&call.request)?.parse("sequence", "a whole number from 0")?;
    let events: Publication = call.json().await?;
    let namespace = call.namespace_with(Source::External).await?;
    let work = move |transaction: &mut _, before: &_| events.add_to(transaction, before, sequence);
    let written = call.app.writer.write(&namespace, call.terms(&namespace)?, work).await?;
    let cursor = written.cursor;
    call.conclude(written)?;
    reply::ok(&PublishReceipt { cursor })
}

async fn read_request(call: &Call) -> Result<(Arc<Namespace>, FeedRequest)> {
    let mut wanted = FeedRequest::parse(&call.request, call.caller.label())?;
    let namespace = call.namespace().await?;
    if namespace.definition().source == Source::External && !wanted.filter.edge_types.is_empty() {
        let detail =
            "`edgeTypes`: an external namespace doesn't know the type of an edge in every event.";
        return Err(Problem { external: true, ..Problem::new(400, INVALID_FILTER, detail) });
    }
    namespace.refresh().await?;
    namespace.published().check_ready()?;
    wanted.since = vet_since(&call.app.writer, &namespace, wanted.since).await;
    Ok((namespace, wanted))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FeedStatus {
    enabled: bool,
    epoch: String,
    /// The seq of the newest event.
    #[schema(value_type = u64)]
    head: Seq,
    /// The seq of the oldest event that can be replayed.
    #[schema(value_type = u64)]
    oldest: Seq,
    #[serde(serialize_with = "Cursor::serialize_as_text")]
    #[schema(value_type = String)]
    cursor: Cursor,
    /// The last `sequence` that an external namespace's host has published.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    sequence: Option<u64>,
    subscriber_count: usize,
    /// For an admin.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    subscribers: Option<Vec<Subscriber>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Subscriber {
    id: u64,
    #[schema(value_type = shapes::Filter)]
    filter: Arc<GraphFilter>,
    /// The label of its key, or the subject of its token.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    key_label: Option<String>,
    /// Events that it has yet to be sent.
    lag: usize,
    overflows: u64,
}

impl FeedStatus {
    pub async fn of(feed: &GraphFeed, with_subscribers: bool) -> Result<Self> {
        let status = feed.status().await?;
        let subscriber_count = status.subscribers.len();
        let subscribers = status.subscribers.into_iter().map(|subscriber| Subscriber {
            id: subscriber.id,
            filter: subscriber.filter,
            key_label: subscriber.label,
            lag: subscriber.lag,
            overflows: subscriber.overflows,
        });
        Ok(Self {
            enabled: status.enabled,
            epoch: status.head.epoch.to_string(),
            head: status.head.seq,
            oldest: status.oldest,
            cursor: status.head,
            sequence: None,
            subscriber_count,
            subscribers: with_subscribers.then(|| subscribers.collect()),
        })
    }
}
