//! Finds out by a trial write whether storage takes writes.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::database::Purpose;
use super::health::{TRIAL_PATIENCE, Trial};
use super::{Result, Statement, StorageError, Store, delete, put};

/// A full disk often still takes a few bytes, so a trial write is as large as the write that
/// failed, within these bounds.
const TRIAL_BYTES: std::ops::RangeInclusive<usize> = 256 << 10..=4 << 20;
/// Anyone may ask for readiness, and that must not become a way to load the disk.
const TRIAL_PAUSE: Duration = Duration::from_millis(250);
const TRIAL_KEY: &str = "probe";

impl Store {
    /// Answers by a trial write. A single server needs one only after a write has failed, but a
    /// cluster's database can stop taking writes with no sign.
    pub async fn check_ready(&self) -> Result<()> {
        let asked = Instant::now();
        let mut last_trial = self.health.last_trial.lock().await;
        if !self.is_shared() && self.health.failure.lock().is_none() {
            return Ok(());
        }
        if let Some(Trial { started, end }) = &*last_trial {
            match end {
                Some((_, Ok(()))) if *started >= asked => return Ok(()),
                Some((ended, Err(error))) if asked < *ended + TRIAL_PAUSE => {
                    return Err(error.clone());
                }
                _ => sleep_until(*started + TRIAL_PAUSE).await,
            }
        }
        let trial = last_trial.insert(Trial { started: Instant::now(), end: None });
        let outcome =
            if self.is_shared() { self.try_shared_write().await } else { self.try_write().await };
        trial.end = Some((Instant::now(), outcome.clone()));
        if outcome.is_ok() && self.health.failure.lock().take().is_some() {
            tracing::info!("storage takes writes again");
        }
        outcome
    }

    async fn commit_trial(&self, statements: Vec<Statement>) -> Result<u64> {
        Self { purpose: Purpose::Trial, ..self.clone() }.commit(statements).await
    }

    async fn try_write(&self) -> Result<()> {
        let bytes = self.health.failure.lock().as_ref().map_or(0, |(_, bytes)| *bytes);
        self.commit_trial(vec![put(TRIAL_KEY, filler(bytes))]).await?;
        self.commit_trial(vec![delete(TRIAL_KEY)]).await.map(drop)
    }

    async fn try_shared_write(&self) -> Result<()> {
        let value = match *self.health.failure.lock() {
            Some((StorageError::Full, bytes)) => filler(bytes),
            _ => String::new(),
        };
        // The key is its own, so that it never waits for another node's lock.
        let key = format!("{TRIAL_KEY}/{}", uuid::Uuid::new_v4());
        let write = self.commit_trial(vec![put(&key, value), delete(&key)]);
        let Ok(outcome) = timeout(TRIAL_PATIENCE, write).await else {
            let error = StorageError::Unavailable(format!(
                "PostgreSQL: a trial write took over {TRIAL_PATIENCE:?}; check the server and its \
                 synchronous standby"
            ));
            self.health.fail(&error, 0);
            return Err(error);
        };
        outcome.map(drop)
    }
}

fn filler(failed_bytes: usize) -> String {
    "x".repeat(failed_bytes.clamp(*TRIAL_BYTES.start(), *TRIAL_BYTES.end()))
}
