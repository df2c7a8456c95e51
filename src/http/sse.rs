//! A subscription as a response body.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use actix_web::body::{BodySize, MessageBody};
use actix_web::http::header;
use actix_web::{HttpRequest, HttpResponse};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use graphfeed_actors::{Closing, Subscription, Topic};

use super::call::Call;
use super::reply::{for_version, streaming};
use crate::access::Caller;
use crate::problem::Result;

/// actix keeps a connection's write buffer at whatever size it has grown to, unless that is past
/// 128 KiB. So a chunk either fits the buffer as it is, or is large enough to have it freed.
const SMALL_CHUNK_BYTES: usize = 7100;
const LARGE_CHUNK_BYTES: usize = 135_000;

const SCOPE_LOST: Closing = Closing {
    title: "Forbidden",
    status: 403,
    detail: "The stream is no longer within its credential's scope.",
};

/// Yields whenever a stream's access may have changed: perhaps a new filter, or the reason to end.
pub type Guard<T> = LocalBoxStream<'static, Result<Option<<T as Topic>::Filter>, Closing>>;

/// Repeats the route's access check, and then `review`, for as long as the stream is open.
pub fn guard<T: Topic>(
    call: &Call,
    review: impl Fn(&Caller) -> Result<Option<T::Filter>> + 'static,
) -> Guard<T> {
    let (need, name) = (call.need, call.name.clone());
    let verdicts = call.app.gate.follow(call.caller.clone()).map(move |caller| {
        let caller = caller?;
        caller.check(need, &name).and_then(|()| review(&caller)).map_err(|_| SCOPE_LOST)
    });
    // Under tokio's task budget the check could be put off, and an event sent in front of it.
    let mut verdicts = Box::pin(verdicts);
    futures_util::stream::poll_fn(move |context| {
        std::pin::pin!(tokio::task::unconstrained(verdicts.next())).poll(context)
    })
    .boxed_local()
}

pub fn respond<T: Topic>(
    request: &HttpRequest,
    subscription: Subscription<T>,
    guard: Option<Guard<T>>,
) -> HttpResponse {
    let response = streaming("text/event-stream")
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .insert_header(("x-accel-buffering", "no"))
        .body(EventStream { subscription, guard, frames: Bytes::new() });
    for_version(request, response)
}

struct EventStream<T: Topic> {
    subscription: Subscription<T>,
    guard: Option<Guard<T>>,
    /// Whole frames that are on their way out.
    frames: Bytes,
}

impl<T: Topic> EventStream<T> {
    fn poll_guard(&mut self, context: &mut Context<'_>) {
        while let Some(Poll::Ready(verdict)) =
            self.guard.as_mut().map(|guard| guard.poll_next_unpin(context))
        {
            match verdict {
                Some(Ok(None)) => {}
                Some(Ok(Some(filter))) => self.subscription.refilter(filter),
                Some(Err(closing)) => {
                    self.subscription.close(closing);
                    self.guard = None;
                }
                None => self.guard = None,
            }
        }
    }
}

impl<T: Topic> MessageBody for EventStream<T> {
    type Error = Infallible;

    fn size(&self) -> BodySize {
        BodySize::Stream
    }

    fn poll_next(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Infallible>>> {
        let this = self.get_mut();
        if this.frames.is_empty() {
            // First, so that nothing is sent once access has ended.
            this.poll_guard(context);
            let Some(frames) = ready!(this.subscription.poll_next_unpin(context)) else {
                return Poll::Ready(None);
            };
            this.frames = frames;
        }
        let chunk = match this.frames.len() {
            SMALL_CHUNK_BYTES..LARGE_CHUNK_BYTES => this.frames.split_to(SMALL_CHUNK_BYTES),
            _ => std::mem::take(&mut this.frames),
        };
        Poll::Ready(Some(Ok(chunk)))
    }
}
