//! Sends an answer about a graph at the pace of its reader.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::http::{StatusCode, header};
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::call::Call;
use super::transport::reply::{self, Reply};
use crate::graph::Graph;
use crate::graph::render::Answer;
use crate::namespaces::catalog::{GraphAt, Namespace};
use crate::offload::offload;
use crate::problem::{Problem, Result};
use crate::tenants::{Charge, Pinned};

/// The memory that an answer is charged: one piece, and the connection's copy of the one before.
const PIECES_BYTES: usize = 384 << 10;
/// While an answer writes a vertex, it holds the list of that vertex's edges. The charge may grow
/// by this much for that without being refused.
const USUAL_HELD_BYTES: usize = 1 << 20;

/// The pieces of an answer that are yet to be sent.
struct Pieces {
    answer: Arc<Pinned<Answer>>,
    charge: Charge,
    is_finished: bool,
}

/// Answers with what `answer_of` makes of the namespace's graph. A small answer is made in place. A
/// large one is made on other threads, each piece when the client has taken the one before.
pub async fn send(
    call: &mut Call,
    media_type: &'static str,
    answer_of: impl FnOnce(Graph) -> Result<Answer>,
) -> Reply {
    let namespace = call.read_graph_namespace().await?;
    let found = namespace.graph().await?;
    let answer = answer_of(found.graph.clone());
    send_found(call, media_type, &namespace, found, answer).await
}

/// As [`send`], for an answer or a refusal that has been worked out from the graph in `found`.
pub async fn send_found(
    call: &mut Call,
    media_type: &'static str,
    namespace: &Namespace,
    found: GraphAt,
    answer: Result<Answer>,
) -> Reply {
    call.cursor = Some(found.cursor);
    // A trim may have come while the graph was being loaded.
    call.check_ids(namespace)?;
    let mut answer = answer?;
    drop(found.graph);
    if answer.is_brief() {
        let first = answer.next().unwrap_or_default();
        let whole = answer.fold(first, |whole, piece| [whole, piece].concat().into());
        return reply::bytes(StatusCode::OK, media_type, whole);
    }
    let mut charge = call.ticket.new_charge();
    charge.grow(PIECES_BYTES + answer.held_bytes())?;
    let answer = Arc::new(namespace.journal.tenant().pin(found.version, answer)?);
    let mut pieces = Pieces { answer, charge, is_finished: false };
    // While nothing has been sent, a refusal can still have its status.
    let first = pieces.next().await?.unwrap_or_default();
    if pieces.is_finished {
        return reply::bytes(StatusCode::OK, media_type, first);
    }
    let rest = stream::try_unfold(pieces, async |mut pieces| {
        Result::<_>::Ok(pieces.next().await?.map(|piece| (piece, pieces)))
    });
    let mut response = HttpResponse::Ok();
    response.insert_header((header::CONTENT_TYPE, media_type));
    Ok(reply::for_version(&call.request, response.streaming(stream::iter([Ok(first)]).chain(rest))))
}

impl Pieces {
    /// An error breaks the connection off, so the client can't take what it got for the whole.
    async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.is_finished {
            return Ok(None);
        }
        let answer = self.answer.clone();
        let next = |answer: &mut Answer| (answer.next(), answer.held_bytes(), answer.is_finished());
        let made = offload(move || answer.with(next)).await;
        let revoked = || Problem::busy("The server needed the memory that this slow read held.");
        let (piece, held_bytes, is_finished) = made.ok_or_else(revoked)?;
        self.is_finished = is_finished;
        match (PIECES_BYTES + held_bytes).saturating_sub(self.charge.bytes()) {
            ..=USUAL_HELD_BYTES => self.charge.set(PIECES_BYTES + held_bytes),
            more => self.charge.grow(more)?,
        }
        Ok(piece)
    }
}
