//! A subscription as a response body.

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::pin::Pin;
use std::task::{Context, Poll};

use actix_web::http::Version;
use actix_web::{HttpRequest, HttpResponse};
use bytes::Bytes;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{Stream, StreamExt};
use graphfeed_actors::{Closing, Markers, Subscription, Topic};

use super::connection::Connection;
use super::headers;
use super::reply::for_version;
use super::takeover::Takeover;
use crate::problem::Problem;
use crate::tenants::Ticket;
use crate::views::ViewStream;

/// actix keeps a connection's write buffer at whatever size it has grown to, unless that is past
/// 128 KiB. So a chunk either fits the buffer as it is, or is large enough to have it freed.
const SMALL_CHUNK_BYTES: usize = 7100;
const LARGE_CHUNK_BYTES: usize = 135_000;

/// Yields whenever a stream's access may have changed: perhaps a new filter, or the reason to end.
pub type Guard<Filter> = LocalBoxStream<'static, Result<Option<Filter>, Closing>>;

/// A stream of frames that a guard can narrow or end.
pub trait Frames: Stream<Item = Bytes> + Unpin + 'static {
    type Filter: 'static;

    fn refilter(&mut self, filter: Self::Filter);

    fn close(&mut self, closing: Closing);
}

impl<T: Topic> Frames for Subscription<T> {
    type Filter = T::Filter;

    fn refilter(&mut self, filter: T::Filter) {
        self.refilter(filter);
    }

    fn close(&mut self, closing: Closing) {
        self.close(closing);
    }
}

impl Frames for ViewStream {
    type Filter = Infallible;

    fn refilter(&mut self, never: Infallible) {
        match never {}
    }

    fn close(&mut self, closing: Closing) {
        self.close(closing);
    }
}

/// A refusal in the form of a stream that closes at once. An EventSource tries again after this,
/// whereas it stops for good at any status but 200.
pub fn refuse_for_now(request: &HttpRequest, problem: &Problem) -> HttpResponse {
    let comment = format!("closed {} {}", problem.status, problem.title);
    let retry = Markers::Named.retry_line().unwrap_or_default();
    let frames = Bytes::from(retry + &Markers::Named.closing_frames(problem, &comment));
    let body = stream::iter([Ok::<_, Infallible>(frames)]);
    for_version(request, headers::event_stream().force_close().streaming(body))
}

pub fn respond<S: Frames>(
    request: &HttpRequest,
    subscription: S,
    keep_alive_seconds: Option<NonZeroU32>,
    guard: Option<Guard<S::Filter>>,
) -> HttpResponse {
    let ticket = Ticket::current().inspect(|ticket| _ = ticket.become_stream());
    let frames = Guarded { subscription, guard };
    let mut response = headers::event_stream();
    if let Some(seconds) = keep_alive_seconds {
        response.insert_header((headers::FEED_KEEP_ALIVE, seconds.get()));
    }
    let response = match request.conn_data::<Connection>().cloned() {
        Some(connection) => {
            let is_chunked = request.version() >= Version::HTTP_11;
            let mut takeover = Some(Takeover::new(frames, is_chunked, ticket));
            response.force_close().streaming(stream::poll_fn(move |_| {
                takeover.take().into_iter().for_each(|takeover| connection.take_over(takeover));
                Poll::<Option<Result<Bytes, Infallible>>>::Pending
            }))
        }
        // A host's own `HttpServer` keeps its connections.
        None => response.streaming(
            frames.flat_map(|frames| stream::iter(chunks(frames))).map(Ok::<_, Infallible>),
        ),
    };
    for_version(request, response)
}

fn chunks(mut frames: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || match frames.len() {
        0 => None,
        SMALL_CHUNK_BYTES..LARGE_CHUNK_BYTES => Some(frames.split_to(SMALL_CHUNK_BYTES)),
        _ => Some(std::mem::take(&mut frames)),
    })
}

struct Guarded<S: Frames> {
    subscription: S,
    guard: Option<Guard<S::Filter>>,
}

impl<S: Frames> Stream for Guarded<S> {
    type Item = Bytes;

    /// The guard comes first, so that nothing is sent once access has ended.
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let Self { subscription, guard } = self.get_mut();
        while let Some(Poll::Ready(verdict)) =
            guard.as_mut().map(|guard| guard.poll_next_unpin(context))
        {
            match verdict {
                Some(Ok(None)) => {}
                Some(Ok(Some(filter))) => subscription.refilter(filter),
                Some(Err(closing)) => {
                    subscription.close(closing);
                    *guard = None;
                }
                None => *guard = None,
            }
        }
        subscription.poll_next_unpin(context)
    }
}
