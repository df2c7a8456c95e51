//! How much disk a journal's history and checkpoints take, for its quota.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::compaction::Compaction;
use crate::storage::{LogId, Result, Store};

/// How long a measurement is reused. Another node's checkpoint may go unnoticed for this long.
const FRESH: Duration = Duration::from_secs(1);

/// The last measurement, when it was made, and how many rounds of compaction there had been.
#[derive(Default)]
pub struct DiskMeter(Mutex<Option<(usize, Instant, usize)>>);

impl DiskMeter {
    pub async fn read(&self, store: &Store, log: LogId, compaction: &Compaction) -> Result<usize> {
        let (rounds, last) = (compaction.rounds(), *self.0.lock());
        if let Some((measured, time, rounds_then)) = last
            && rounds_then == rounds
            && time.elapsed() < FRESH
        {
            return Ok(measured);
        }
        // The rest of the disk use is counted from the snapshot, which may be another node's.
        compaction.note_snapshot(store.latest_snapshot(log).await?.as_ref())?;
        let measured = store.bytes_beside_graph(log).await?;
        *self.0.lock() = Some((measured, Instant::now(), rounds));
        Ok(measured)
    }

    /// Discards the last measurement, after a checkpoint was saved or deleted.
    pub fn forget(&self) {
        self.0.lock().take();
    }
}
