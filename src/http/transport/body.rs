//! Reads a request's body, within the limit on its size and its tenant's share of memory.

use actix_web::HttpRequest;
use actix_web::dev::Payload;
use actix_web::error::PayloadError;
use actix_web::http::header;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use sha2::{Digest, Sha256};

use super::connection::Connection;
use super::headers::text_header;
use crate::limits;
use crate::offload::offload_if;
use crate::problem::{Problem, Result};
use crate::tenants::Ticket;

/// A body up to this size is parsed on the worker.
const SMALL_BYTES: usize = 16 << 10;
const BLOCK_BYTES: usize = 256 << 10;
/// A body's text is in memory up to this many times: as it came, as values, and twice on its way
/// into records.
const EXPANSION: usize = 4;

pub struct Body {
    payload: Payload,
    bytes_read: usize,
    is_finished: bool,
    /// If this is there, each byte that is read goes into it.
    pub digest: Option<Box<Sha256>>,
}

impl Body {
    pub fn new(payload: Payload, digest: Option<Box<Sha256>>) -> Self {
        Self { payload, bytes_read: 0, is_finished: false, digest }
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn is_large(&self) -> bool {
        self.bytes_read > SMALL_BYTES
    }

    /// The whole body. The ticket is charged for it, and for what will be made from it.
    pub async fn read(&mut self, request: &HttpRequest, ticket: &Ticket) -> Result<Bytes> {
        let announced = check_head(request, limits::BODY_BYTES)?;
        if let Some(length) = announced.filter(|length| *length > SMALL_BYTES) {
            ticket.could_hold(length * EXPANSION)?;
        }
        if let Some(connection) = request.conn_data::<Connection>() {
            connection.let_body_follow().await;
        }
        // In blocks, since growing one buffer would copy many megabytes on the worker.
        let mut blocks = Vec::<Vec<u8>>::new();
        while let Some(block) = self.next_block(limits::BODY_BYTES).await? {
            // The charge grows as bytes arrive, so announcing a large body reserves nothing.
            ticket.hold(block.len() * EXPANSION)?;
            if blocks.is_empty() && (self.is_finished || announced == Some(block.len())) {
                return Ok(block);
            }
            match blocks.last_mut().filter(|last| last.len() < SMALL_BYTES) {
                Some(last) => last.extend_from_slice(&block),
                None => blocks.push(block.into()),
            }
        }
        Ok(offload_if(self.is_large(), move || blocks.concat()).await.into())
    }

    /// What has arrived of a body of at most `limit` bytes, up to about 256 KiB. It waits if that
    /// is nothing. Call [`check_head`] first.
    pub async fn next_block(&mut self, limit: usize) -> Result<Option<Bytes>> {
        if self.bytes_read >= BLOCK_BYTES {
            // A fast upload would otherwise keep the worker from looking at its other sockets.
            // Yielding here wouldn't do, as actix wakes this task again while it has bytes.
            let _ = actix_web::rt::spawn(tokio::task::yield_now()).await;
        }
        let (mut chunks, start) = (Vec::new(), self.bytes_read);
        while !self.is_finished && self.bytes_read - start < BLOCK_BYTES {
            let next = match self.payload.next().now_or_never() {
                Some(next) => next,
                None if !chunks.is_empty() => break,
                None => self.wait_for_chunk().await?,
            };
            let unreadable = |error| Problem::invalid(format!("The body can't be read: {error}."));
            let chunk = next.transpose().map_err(unreadable)?;
            self.is_finished = chunk.is_none();
            self.bytes_read += chunk.as_ref().map_or(0, Bytes::len);
            if let Some((digest, chunk)) = self.digest.as_mut().zip(chunk.as_ref()) {
                digest.update(chunk);
            }
            chunks.extend(chunk);
        }
        if self.bytes_read > limit {
            return Err(too_large(limit));
        }
        // A chunk keeps all of actix's read buffer alive, so only a whole body stays as it came.
        Ok(match &chunks[..] {
            [] => None,
            [_] if self.is_finished => chunks.pop(),
            _ => Some(chunks.concat().into()),
        })
    }

    async fn wait_for_chunk(&mut self) -> Result<Option<Result<Bytes, PayloadError>>> {
        Box::pin(tokio::time::timeout(limits::STALL, self.payload.next())).await.map_err(|_| {
            Problem::new(408, "Request timeout", "The body stopped arriving for 60 seconds.")
        })
    }

    /// Discards the rest. A client that is still sending may not see an answer that comes before
    /// that.
    pub async fn skip_rest(&mut self, limit: usize) {
        while let Ok(Some(_)) = self.next_block(limit).await {}
    }
}

/// Refuses a body that its headers show to be too large or encoded. Returns its announced length.
pub fn check_head(request: &HttpRequest, limit: usize) -> Result<Option<usize>> {
    let announced = text_header(request, header::CONTENT_LENGTH).and_then(|it| it.parse().ok());
    if announced.is_some_and(|length| length > limit) {
        return Err(too_large(limit));
    }
    match text_header(request, header::CONTENT_ENCODING).filter(|coding| *coding != "identity") {
        None => Ok(announced),
        Some(coding) => {
            let detail = format!("Send the body without {coding:?}.");
            Err(Problem::new(415, "Unsupported encoding", detail))
        }
    }
}

fn too_large(limit: usize) -> Problem {
    Problem::new(
        413,
        "Request too large",
        format!("The limit on this body is {} MiB.", limit >> 20),
    )
}
