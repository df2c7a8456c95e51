//! The routes of the graph feed.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use futures_util::StreamExt;
use graphfeed_actors::graph::{self, GraphFeed, GraphFilter, GraphTopic};
use graphfeed_actors::{Cursor, FrameWriter, Markers, Page, Request, Seq, Since, Subscription};
use serde::Serialize;
use utoipa::ToSchema;

use super::call::Call;
use super::query::Query;
use super::reply::{self, Reply};
use super::sse;
use crate::limits;
use crate::namespaces::external::Publication;
use crate::namespaces::{Namespace, Source};
use crate::problem::{Problem, Result};

pub const INVALID_FILTER: &str = "Invalid change feed filter";

pub async fn stream(call: &mut Call) -> Reply {
    let (namespace, wish) = wish_of(call).await?;
    let subscription = wish.subscribe(&namespace.feed()?).await?;
    Ok(sse::respond(
        &call.request,
        subscription,
        Some(sse::guard::<GraphTopic>(call, |_| Ok(None))),
    ))
}

pub async fn page(call: &mut Call) -> Reply {
    let (namespace, wish) = wish_of(call).await?;
    let feed = namespace.feed()?;
    let mut guard = sse::guard::<GraphTopic>(call, |_| Ok(None))
        .filter_map(async |verdict| verdict.err())
        .boxed_local();
    let (cursor, reply) = tokio::select! {
        biased;
        Some(closing) = guard.next() => return Err(closing.into()),
        page = wish.page(&feed, &call.request) => page?,
    };
    call.cursor = Some(cursor);
    reply
}

pub async fn status(call: &mut Call) -> Reply {
    let namespace = call.namespace().await?;
    namespace.refresh().await?;
    let status = FeedStatus::of(&namespace.feed()?, call.caller.sees_subscribers()).await?;
    call.cursor = Some(status.cursor);
    reply::ok(&status)
}

#[derive(Serialize, ToSchema)]
pub struct Published {
    #[serde(serialize_with = "Cursor::serialize_as_text")]
    #[schema(value_type = String)]
    cursor: Cursor,
}

pub async fn publish(call: &mut Call) -> Reply {
    call.namespace_with(Source::External).await?;
    let sequence = Query::of(&call.request)?.parse("sequence", "a whole number from 0")?;
    let events: Publication = call.json().await?;
    let written = call
        .commit(Source::External, move |transaction, before| {
            events.add_to(transaction, before, sequence)
        })
        .await?;
    let cursor = written.cursor;
    call.conclude(written)?;
    reply::ok(&Published { cursor })
}

async fn wish_of(call: &Call) -> Result<(Arc<Namespace>, Wish)> {
    let mut wish = Wish::parse(&call.request, call.caller.label())?;
    let namespace = call.namespace().await?;
    if namespace.definition().source == Source::External && !wish.filter.edge_types.is_empty() {
        let detail =
            "`edgeTypes`: an external namespace doesn't know the type of an edge in every event.";
        return Err(Problem::new(400, INVALID_FILTER, detail));
    }
    namespace.refresh().await?;
    wish.since = namespace.vet(wish.since).await;
    Ok((namespace, wish))
}

/// What a request asks of a feed.
pub struct Wish {
    filter: GraphFilter,
    since: Option<Since>,
    markers: Markers,
    label: Option<String>,
}

impl Wish {
    pub fn parse(request: &HttpRequest, label: Option<String>) -> Result<Self> {
        let as_filter = |problem: Problem| Problem { title: INVALID_FILTER, ..problem };
        let query = Query::of(request).map_err(as_filter)?;
        let filter = GraphFilter::from_query(query.pairs())
            .map_err(|cause| Problem::new(400, INVALID_FILTER, cause.to_string()))?;
        Ok(Self {
            filter,
            since: query.cursor("since")?,
            markers: query.markers().map_err(as_filter)?,
            label,
        })
    }

    pub async fn subscribe(self, feed: &GraphFeed) -> Result<Subscription<GraphTopic>> {
        let Self { filter, since, markers, label } = self;
        Ok(feed.subscribe(Request { filter, since, markers, label }).await?)
    }

    /// The page, and the cursor that is in it.
    pub async fn page(self, feed: &GraphFeed, request: &HttpRequest) -> Result<(Cursor, Reply)> {
        let query = Query::of(request)?;
        let (limit, wait) = (query.limit()?, query.parse::<f64>("wait", "a number of seconds")?);
        let wait = Duration::try_from_secs_f64(wait.unwrap_or(0.0))
            .map_err(|_| Problem::invalid("`wait` must be a number of seconds, from 0."))?;
        let at = |seq| Cursor { seq, ..feed.head() };

        let mut page = self.first_events(feed, self.since, limit).await?;
        if page.entries.is_empty() && !wait.is_zero() {
            let mut position = page.through;
            let (filter, label) = (self.filter.clone(), self.label.clone());
            let mut waiting = Self { filter, since: Some(at(position).into()), label, ..self }
                .subscribe(feed)
                .await?;
            let news = tokio::time::timeout(
                wait.min(limits::LONG_POLL),
                waiting.wait_for_event(&mut position),
            );
            news.await.unwrap_or(Ok(()))?;
            page = self.first_events(feed, Some(at(position).into()), limit).await?;
        }

        let mut cursor = at(page.through);
        let mut out = FrameWriter::new(cursor.epoch, 128 + page.entries.len() * 128);
        out.raw("{\"events\":[");
        for (index, entry) in page.entries.iter().enumerate() {
            if out.bytes_written() >= limits::PAGE_BYTES {
                cursor.seq = entry.seq.minus(1);
                break;
            }
            graph::write_json(entry, out.raw(if index == 0 { "" } else { "," }));
        }
        out.raw("],\"cursor\":\"").raw(&cursor.to_string()).raw("\"}");
        Ok((cursor, reply::bytes(StatusCode::OK, reply::JSON, out.into_bytes())))
    }

    /// Reads on past history that doesn't match, so that an empty page means "caught up".
    async fn first_events(
        &self,
        feed: &GraphFeed,
        mut since: Option<Since>,
        limit: usize,
    ) -> Result<Page<GraphTopic>> {
        let head = feed.head();
        loop {
            let page = feed.read(since, &self.filter, limit).await?;
            if !page.entries.is_empty() || page.through >= head.seq {
                return Ok(page);
            }
            since = Some(Cursor { seq: page.through, ..head }.into());
        }
    }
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
    subscriber_count: usize,
    /// For an admin.
    #[serde(skip_serializing_if = "Option::is_none")]
    subscribers: Option<Vec<Subscriber>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Subscriber {
    id: u64,
    #[schema(value_type = Object)]
    filter: Arc<GraphFilter>,
    /// The label of its key, or the subject of its token.
    #[serde(skip_serializing_if = "Option::is_none")]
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
            subscriber_count,
            subscribers: with_subscribers.then(|| subscribers.collect()),
        })
    }
}
