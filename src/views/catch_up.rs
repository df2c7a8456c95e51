//! The update that takes one client from where it is to the view's current contents.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use graphfeed_actors::Seq;
use parking_lot::Mutex;

use super::contents::Contents;
use super::update::{Header, Update, UpdateId};
use super::view::View;
use crate::freeing::DroppedElsewhere;
use crate::offload::offload;
use crate::tenants::{Charge, Intent, Tenant, Turn, take_turn};

/// An update of elements that take up to this much memory is written on the worker.
const BRIEF_BYTES: usize = 64 << 10;
const PIECE_BYTES: usize = 128 << 10;
/// While slow clients hold half of the tenant's share, pieces are so small that they count as part of
/// their connection. So those clients hold up neither other streams nor the tenant's requests.
const SMALL_PIECE_BYTES: usize = 4 << 10;

/// Pieces of frames. An error means that the server has taken the rest away.
pub type Pieces = LocalBoxStream<'static, Result<Bytes, Revoked>>;

pub struct Revoked;

enum Progress {
    Due { header: Header, contents: Contents, after: Option<Seq> },
    Writing(Box<Update>),
}

/// A large update is made on other threads, each piece when the client has taken the one before.
struct Writer {
    progress: DroppedElsewhere<Arc<Mutex<Option<Progress>>>>,
    tenant: Arc<Tenant>,
    /// For the piece that is being sent, and for `held_bytes`.
    charge: Charge,
    held_bytes: usize,
}

/// `from` is the client's position, and `seq` one of the graph that the contents reflect.
pub fn pieces(
    view: &View,
    contents: Contents,
    from: Option<Seq>,
    seq: Seq,
    tenant: &Arc<Tenant>,
) -> Option<Pieces> {
    if from.is_some_and(|from| from >= contents.position) {
        return None;
    }
    let after = from.filter(|from| contents.reaches_back_to(*from));
    let id = UpdateId { view: view.number, position: contents.position };
    let header = Header { id, seq: seq.max(contents.seq), is_reset: after.is_none() };
    if contents.is_within(BRIEF_BYTES, after) {
        let frames = start(header, &contents, after).0.into_text();
        return Some(stream::iter([Ok(frames.into())]).boxed_local());
    }
    let charge = Charge::new(tenant.clone(), Intent::Read);
    let version = contents.version();
    let progress = Arc::new(Mutex::new(Some(Progress::Due { header, contents, after })));
    view.add_reader(version, Arc::downgrade(&progress) as _);
    let writer = Writer {
        progress: DroppedElsewhere::new(progress),
        tenant: tenant.clone(),
        charge,
        held_bytes: 0,
    };
    let next = async |mut writer: Writer| Ok(writer.next().await?.map(|piece| (piece, writer)));
    Some(stream::try_unfold(writer, next).boxed_local())
}

impl Writer {
    async fn next(&mut self) -> Result<Option<Bytes>, Revoked> {
        self.charge.set(self.held_bytes);
        // With this turn, only a few pieces wait in front of a large write.
        let _turn = take_turn(Turn::Page).await;
        let is_crowded = !self.tenant.has_half_its_share_free();
        let (progress, size) =
            (Arc::clone(&self.progress), if is_crowded { SMALL_PIECE_BYTES } else { PIECE_BYTES });
        let made = offload(move || progress.lock().as_mut().map(|progress| progress.next(size)));
        let (piece, more_bytes) = made.await.ok_or(Revoked)?;
        self.held_bytes += more_bytes;
        self.charge
            .set(self.held_bytes + piece.as_ref().filter(|_| !is_crowded).map_or(0, Vec::len));
        Ok(piece.map(Bytes::from))
    }
}

impl Progress {
    /// Also returns the memory that it has come to hold.
    fn next(&mut self, size: usize) -> (Option<Vec<u8>>, usize) {
        match self {
            Self::Writing(update) => (update.next_piece(size), 0),
            Self::Due { header, contents, after } => {
                let (mut update, bytes) = start(*header, contents, *after);
                let piece = update.next_piece(size);
                *self = Self::Writing(update.into());
                (piece, bytes)
            }
        }
    }
}

fn start(header: Header, contents: &Contents, after: Option<Seq>) -> (Update, usize) {
    let (removed, put, bytes) = match after {
        Some(after) => contents.changes_after(after),
        None => (Vec::new(), contents.elements(), 0),
    };
    (Update::new(header, removed, put), bytes)
}
