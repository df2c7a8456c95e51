//! Lets the servers of one workload take turns, so that a slow minute of the machine slows them all.

use anyhow::Result;
use tokio::sync::{Mutex, MutexGuard};

use crate::server::Server;

/// Whoever has it is the only one under load. Those who wait get it in order.
pub struct Turn<'a>(MutexGuard<'a, ()>);

impl<'a> Turn<'a> {
    pub async fn take(turns: &'a Mutex<()>) -> Self {
        Self(turns.lock().await)
    }

    /// Returns once each of the others has had a turn. The server is frozen meanwhile, so the work
    /// that it has put off takes its own time, and not theirs.
    pub async fn pass(self, server: &Server) -> Result<Self> {
        let turns = MutexGuard::mutex(&self.0);
        server.signal("STOP")?;
        drop(self);
        let turn = Self::take(turns).await;
        server.signal("CONT").map(|()| turn)
    }
}
