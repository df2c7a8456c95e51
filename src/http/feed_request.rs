//! What a request asks of a graph feed, and the stream or the page that answers it.

use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use graphfeed_actors::graph::{self, GraphFeed, GraphFilter, GraphTopic};
use graphfeed_actors::{Cursor, FrameWriter, Markers, Page, Request, Since, Subscription};

use super::query::Query;
use super::transport::reply::{self, Reply};
use crate::limits;
use crate::offload::offload_if;
use crate::problem::{Problem, Result};
use crate::tenants::{Turn, take_turn};

/// A page of up to this many events is written on the worker.
const BRIEF_EVENTS: usize = 256;
pub const INVALID_FILTER: &str = "Invalid change feed filter";

pub struct FeedRequest {
    pub filter: GraphFilter,
    pub since: Option<Since>,
    markers: Markers,
    label: Option<String>,
}

impl FeedRequest {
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

        let mut turn = take_turn(Turn::Page).await;
        let mut page = self.first_events(feed, self.since, limit).await?;
        if page.entries.is_empty() && !wait.is_zero() {
            drop(turn);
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
            turn = take_turn(Turn::Page).await;
            page = self.first_events(feed, Some(at(position).into()), limit).await?;
        }

        let cursor = at(page.through);
        let (cursor, body) = offload_if(page.entries.len() > BRIEF_EVENTS, move || {
            let _turn = turn;
            write_page(&page, cursor)
        })
        .await;
        Ok((cursor, reply::bytes(StatusCode::OK, reply::JSON, body)))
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

/// Also returns the cursor that is in the page, which is earlier than `cursor` if it ends early.
fn write_page(page: &Page<GraphTopic>, mut cursor: Cursor) -> (Cursor, Vec<u8>) {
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
    // The tenant is charged for the page's length, so its spare capacity is freed.
    (cursor, out.into_bytes().into_boxed_slice().into())
}
