//! Reads a request's body, within the limits on its size and on all bodies together.

use actix_web::http::header;
use actix_web::{HttpRequest, web};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::headers::text_header;
use crate::limits;
use crate::offload::offload_if;
use crate::problem::{Problem, Result};

/// A body up to this size is never refused for want of room, and is parsed on the worker.
const SMALL_BYTES: usize = 64 << 10;
const BLOCK_BYTES: usize = 128 << 10;

/// The limits on one kind of body.
pub struct Allowance {
    each: usize,
    together: usize,
    /// A permit for each byte.
    room: Semaphore,
}

pub static JSON: Allowance = Allowance::new(limits::BODY_BYTES, limits::BODY_BYTES_IN_FLIGHT);
pub static IMPORT: Allowance = Allowance::new(limits::IMPORT_BYTES, limits::IMPORT_BYTES_IN_FLIGHT);

impl Allowance {
    const fn new(each: usize, together: usize) -> Self {
        Self { each, together, room: Semaphore::const_new(together) }
    }
}

pub struct Body {
    payload: web::Payload,
    /// Held to the end of the request, since what is made from the body is as large.
    room: Option<SemaphorePermit<'static>>,
}

impl Body {
    pub fn new(payload: web::Payload) -> Self {
        Self { payload, room: None }
    }

    pub fn is_large(&self) -> bool {
        self.room.is_some()
    }

    /// For a write that outlives its request if the client disconnects.
    pub fn hand_over_room(&mut self) -> impl Send + use<> {
        self.room.take()
    }

    pub async fn read(
        &mut self,
        request: &HttpRequest,
        allowance: &'static Allowance,
    ) -> Result<Bytes> {
        let limit = allowance.each;
        let too_large = || {
            Problem::new(
                413,
                "Request too large",
                format!("The limit on this body is {} MiB.", limit >> 20),
            )
        };
        let announced =
            text_header(request, header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
        if announced.is_some_and(|length: usize| length > limit) {
            return Err(too_large());
        }
        if let Some(coding) =
            text_header(request, header::CONTENT_ENCODING).filter(|coding| *coding != "identity")
        {
            return Err(Problem::new(
                415,
                "Unsupported encoding",
                format!("Send the body without {coding:?}."),
            ));
        }
        // In blocks, since growing one buffer would copy hundreds of megabytes on the worker.
        let (mut blocks, mut length) = (vec![Vec::new()], 0);
        while let Some(chunk) = self.next_chunk().await? {
            if announced == Some(chunk.len()) && chunk.len() <= SMALL_BYTES {
                return Ok(chunk);
            }
            length += chunk.len();
            if length > limit {
                return Err(too_large());
            }
            // Room is taken as bytes arrive, so announcing a large body reserves nothing.
            if length > SMALL_BYTES {
                self.take_room(allowance, chunk.len())?;
            }
            match blocks.last_mut().filter(|block| block.len() < BLOCK_BYTES) {
                Some(block) => block.extend_from_slice(&chunk),
                None => {
                    blocks.push(chunk.into());
                    // A fast upload would otherwise keep the worker from looking at its other sockets.
                    // Yielding here wouldn't do, as actix wakes this task again while it has bytes.
                    let _ = actix_web::rt::spawn(tokio::task::yield_now()).await;
                }
            }
        }
        Ok(offload_if(self.is_large(), move || blocks.concat()).await.into())
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let stalled =
            |_| Problem::new(408, "Request timeout", "The body stopped arriving for 60 seconds.");
        // A small body has mostly come with its head, and then needs no timer.
        let chunk = match self.payload.next().now_or_never() {
            Some(chunk) => chunk,
            None => {
                tokio::time::timeout(limits::STALL, self.payload.next()).await.map_err(stalled)?
            }
        };
        chunk
            .transpose()
            .map_err(|error| Problem::invalid(format!("The body can't be read: {error}.")))
    }

    fn take_room(&mut self, allowance: &'static Allowance, bytes: usize) -> Result<()> {
        let more = allowance.room.try_acquire_many(bytes as u32).map_err(|_| {
            let limit = allowance.together >> 20;
            let detail =
                format!("Other large requests fill the {limit} MiB for bodies. Try again.");
            Problem::new(503, "Server busy", detail).passing()
        })?;
        match &mut self.room {
            Some(held) => held.merge(more),
            None => self.room = Some(more),
        }
        Ok(())
    }
}
