//! What is known of whether storage takes writes.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Result, StorageError};

/// A cluster's database is not ready if a trial write takes longer.
pub(super) const TRIAL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Health {
    /// The last error since a trial write succeeded, and the size of the largest write that failed.
    pub failure: Mutex<Option<(StorageError, usize)>>,
    /// It is locked during a trial, so that those who ask meanwhile wait for that one.
    pub last_trial: tokio::sync::Mutex<Option<Trial>>,
}

pub struct Trial {
    pub started: Instant,
    /// When the trial ended, and its outcome. It is `None` if the client that started it has hung
    /// up.
    pub end: Option<(Instant, Result<()>)>,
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
