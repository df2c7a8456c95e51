//! Whether storage takes writes.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::logs::LogId;
use super::{Result, StorageError, Store, delete, put};

/// A full disk often still takes a few bytes, so a probe is as large as the write that failed,
/// within these bounds.
const PROBE_BYTES: std::ops::RangeInclusive<usize> = 256 << 10..=4 << 20;
/// Anyone may ask for readiness, and that must not become a way to load the disk.
const PROBE_PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Health {
    failure: Mutex<Option<(StorageError, usize)>>,
    last_probe: tokio::sync::Mutex<Option<Instant>>,
}

impl Health {
    pub fn fail(&self, error: &StorageError, bytes: usize) {
        let mut failure = self.failure.lock();
        if failure.is_none() {
            tracing::error!(%error, "storage fails writes");
        }
        let largest = failure.as_ref().map_or(bytes, |(_, earlier)| bytes.max(*earlier));
        *failure = Some((error.clone(), largest));
    }
}

impl Store {
    /// Fails from a failed write on, until a trial write goes through.
    pub async fn check_ready(&self) -> Result<()> {
        if self.is_shared() {
            self.head(LogId::CATALOG).await?;
        }
        let mut last_probe = self.health.last_probe.lock().await;
        let Some((error, bytes)) = self.health.failure.lock().clone() else { return Ok(()) };
        if last_probe.is_some_and(|last| last.elapsed() < PROBE_PAUSE) {
            return Err(error);
        }
        let filler = "x".repeat(bytes.clamp(*PROBE_BYTES.start(), *PROBE_BYTES.end()));
        let written = self.commit(vec![put("probe", filler)]).await;
        *last_probe = Some(Instant::now());
        written?;
        self.commit(vec![delete("probe")]).await?;
        *self.health.failure.lock() = None;
        tracing::info!("storage takes writes again");
        Ok(())
    }
}
