//! Keeps an answer charged to its tenant until the client has taken it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use actix_web::HttpResponse;
use actix_web::body::{BodySize, BoxBody, MessageBody};
use bytes::Bytes;

use super::connection::Busy;
use crate::problem::Result;
use crate::tenants::{Charge, Intent, Ticket};

/// An answer up to this size is left to the connection's own buffer.
const SMALL_BYTES: usize = 16 << 10;
/// actix copies each chunk that it is given, so it gets no more than this at a time.
const CHUNK_BYTES: usize = 160 << 10;

struct HeldBody {
    body: BoxBody,
    /// The rest of the body's last chunk.
    unsent: Bytes,
    ticket: Arc<Ticket>,
    _charge: Charge,
    _busy: Option<Busy>,
}

/// Refuses a large answer to a read if the tenant has no room for it. A write has happened by now,
/// so its answer is always sent.
pub fn hold_until_sent(
    response: HttpResponse,
    ticket: Arc<Ticket>,
    busy: Option<Busy>,
) -> Result<HttpResponse> {
    let bytes = match response.body().size() {
        BodySize::Sized(bytes) if bytes as usize > SMALL_BYTES => bytes as usize,
        BodySize::Stream => 0,
        _ => return Ok(response),
    };
    let (mut charge, bytes) = (ticket.new_charge(), bytes + bytes.min(CHUNK_BYTES));
    match ticket.intent() {
        Intent::Read if bytes > 0 => charge.grow(bytes)?,
        _ => charge.set(bytes),
    }
    let hold = |body| HeldBody { body, unsent: Bytes::new(), ticket, _charge: charge, _busy: busy };
    Ok(response.map_body(|_, body| hold(body).boxed()))
}

impl MessageBody for HeldBody {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.body.size()
    }

    fn poll_next(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        let Self { body, unsent, ticket, .. } = self.get_mut();
        if unsent.is_empty() {
            match ready!(ticket.covers_poll(|| Pin::new(body).poll_next(context))) {
                Some(Ok(chunk)) => *unsent = chunk,
                end => return Poll::Ready(end),
            }
        }
        Poll::Ready(Some(Ok(unsent.split_to(unsent.len().min(CHUNK_BYTES)))))
    }
}
