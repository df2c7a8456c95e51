//! Adds events to the audit log as part of a storage transaction.
//!
//! A few events are inserted by the transaction itself. Many would hold up every other commit, so
//! they are staged in a parcel, which the transaction only marks as committed. The parcel is
//! then moved to the log a slice at a time, and again after a crash; ids make that repeatable.

use std::sync::Arc;

use graphfeed_actors::Timestamp;

use super::Content;
use super::event::EventId;
use crate::storage::LogId;
use crate::storage::audit::NewRow;
use crate::storage::images::{Image, ImageKind, Staging};
use crate::storage::{Result, Statement, Store, decode, encode};

pub const SLICE_EVENTS: usize = 512;
const SLICE_BYTES: usize = 256 << 10;
/// On a single server, every tenant's commits wait while this many events are moved.
const MOVED_AT_ONCE: usize = 96;

pub struct Appending {
    origin: Arc<str>,
    time: Timestamp,
    timestamp: Option<String>,
    /// Full slices, encoded for the parcel.
    slices: Vec<Vec<u8>>,
    rows: Vec<NewRow>,
    row_bytes: usize,
}

/// Keep it until the statements have committed.
pub enum Staged {
    Nothing,
    Rows,
    Parcel(Staging),
}

/// What [`super::AuditLog::deliver`] has left to do after the commit.
#[must_use]
pub enum Appended {
    Nothing,
    Rows,
    Parcel(Image),
}

impl Appending {
    pub(super) fn new(origin: Arc<str>, time: Timestamp) -> Self {
        Self { origin, time, timestamp: None, slices: Vec::new(), rows: Vec::new(), row_bytes: 0 }
    }

    /// The row for an event of this server.
    pub fn own_row(&mut self, id: Option<EventId>, content: Content) -> NewRow {
        let timestamp = self.timestamp.get_or_insert_with(|| self.time.to_rfc3339());
        content.into_row(
            id.unwrap_or_else(EventId::generate),
            &self.origin,
            (timestamp, Some(self.time)),
        )
    }

    /// Roughly the size of the events so far.
    pub fn bytes(&self) -> usize {
        self.row_bytes + self.slices.iter().map(Vec::len).sum::<usize>()
    }

    pub fn add(&mut self, row: NewRow) {
        if self.rows.len() == SLICE_EVENTS || self.row_bytes >= SLICE_BYTES {
            self.slices.push(encode(&self.rows));
            self.rows.clear();
            self.row_bytes = 0;
        }
        self.row_bytes += row.body.len();
        self.rows.push(row);
    }

    /// Fails if it has no row, or so many that they need a parcel.
    pub(super) fn into_few_rows(self) -> Result<Vec<NewRow>, Self> {
        if self.slices.is_empty() && !self.rows.is_empty() { Ok(self.rows) } else { Err(self) }
    }

    /// Adds to `statements` what commits the events. `owner` is the log whose events they are.
    pub async fn stage(
        self,
        store: &Store,
        owner: LogId,
        statements: &mut Vec<Statement>,
    ) -> Result<Staged> {
        if self.rows.is_empty() {
            return Ok(Staged::Nothing);
        }
        if self.slices.is_empty() {
            statements.extend(store.audit_inserts(self.rows));
            return Ok(Staged::Rows);
        }
        let mut parcel = store.stage_image(owner, Vec::new()).await?;
        for slice in self.slices.into_iter().chain([encode(&self.rows)]) {
            parcel.add(slice).await?;
        }
        statements.push(parcel.completion(ImageKind::Parcel, 0));
        Ok(Staged::Parcel(parcel))
    }
}

impl Staged {
    pub fn committed(self) -> Appended {
        match self {
            Self::Nothing => Appended::Nothing,
            Self::Rows => Appended::Rows,
            Self::Parcel(parcel) => Appended::Parcel(parcel.image().clone()),
        }
    }
}

/// `moved` is awaited after each slice.
pub(super) async fn empty_parcel(
    store: &Store,
    parcel: &Image,
    moved: impl AsyncFn() -> Result<()>,
) -> Result<()> {
    let mut done = 0;
    loop {
        let slices = match store.image_page(parcel, done).await {
            Ok(slices) => slices,
            Err(error) => {
                // Another task or node may have emptied and removed it meanwhile.
                let parcels = store.images(ImageKind::Parcel, None).await?;
                return if parcels.iter().any(|left| left.id == parcel.id) {
                    Err(error)
                } else {
                    moved().await
                };
            }
        };
        if slices.is_empty() {
            return store.discard_image(ImageKind::Parcel, parcel.owner, parcel.id).await.map(drop);
        }
        done += slices.len();
        for slice in slices {
            let mut rows = decode::<Vec<NewRow>>(&slice)?.into_iter();
            let at_once = if store.is_shared() { SLICE_EVENTS } else { MOVED_AT_ONCE };
            while rows.len() > 0 {
                store.commit(store.audit_inserts(rows.by_ref().take(at_once).collect())).await?;
            }
            moved().await?;
        }
    }
}
