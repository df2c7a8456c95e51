//! How much disk a journal takes, for its quota.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Summary;
use super::compaction::Compaction;
use crate::storage::{LogId, Result, Store};

/// How long a measurement is reused. Another node's checkpoint may go unnoticed for this long.
const FRESH: Duration = Duration::from_secs(1);

/// One measurement. It stays right as the log grows.
#[derive(Clone, Copy, Default)]
pub struct DiskUse {
    /// The size of the history, the checkpoints and the snapshot.
    bytes_beside_log: usize,
    logged_at_snapshot: usize,
}

/// The last measurement, when it was made, and how many rounds of compaction there had been.
#[derive(Default)]
pub struct DiskMeter(Mutex<Option<(DiskUse, Instant, usize)>>);

impl DiskUse {
    pub fn bytes_at(&self, head: &Summary) -> usize {
        self.bytes_beside_log + head.logged.saturating_sub(self.logged_at_snapshot)
    }
}

impl DiskMeter {
    pub async fn read(
        &self,
        store: &Store,
        log: LogId,
        compaction: &Compaction,
    ) -> Result<DiskUse> {
        let (rounds, last) = (compaction.rounds(), *self.0.lock());
        if let Some((measured, time, rounds_then)) = last
            && rounds_then == rounds
            && time.elapsed() < FRESH
        {
            return Ok(measured);
        }
        let snapshot = compaction.note_snapshot(store.latest_snapshot(log).await?.as_ref())?;
        let bytes_beside_log = store.bytes_beside_log(log).await?;
        let measured = DiskUse { bytes_beside_log, logged_at_snapshot: snapshot.logged };
        *self.0.lock() = Some((measured, Instant::now(), rounds));
        Ok(measured)
    }

    /// Discards the last measurement, after a checkpoint was saved or deleted.
    pub fn forget(&self) {
        self.0.lock().take();
    }
}
