//! Lets the servers of one workload take turns, so that a slow minute of the machine slows them all.

use tokio::sync::{Mutex, MutexGuard};

/// Whoever has it is the only one under load. Those who wait get it in order.
pub struct Turn<'a>(MutexGuard<'a, ()>);

impl<'a> Turn<'a> {
    pub async fn take(turns: &'a Mutex<()>) -> Self {
        Self(turns.lock().await)
    }

    /// Returns once each of the others has had a turn.
    pub async fn pass(self) -> Self {
        let turns = MutexGuard::mutex(&self.0);
        drop(self);
        Self::take(turns).await
    }
}
