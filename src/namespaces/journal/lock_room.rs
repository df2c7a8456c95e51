//! Keeps some of a node's connections free for small writes.
//!
//! A write to a shared journal holds a database connection while it runs, and while it waits for a
//! lock. So only a few writes of each slow kind may run at once, and the others wait here without a
//! connection.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::storage::{Result, queue_for};

const OF_EACH_KIND: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum SlowWrite {
    Large,
    /// It needs the audit log's row lock, which a node that has frozen may hold.
    Audited,
}

pub struct LockRoom {
    large: Semaphore,
    audited: Semaphore,
}

impl Default for LockRoom {
    fn default() -> Self {
        Self { large: Semaphore::new(OF_EACH_KIND), audited: Semaphore::new(OF_EACH_KIND) }
    }
}

impl LockRoom {
    pub async fn enter(&self, write: SlowWrite) -> Result<SemaphorePermit<'_>> {
        let permits = if write == SlowWrite::Large { &self.large } else { &self.audited };
        Ok(queue_for(permits.acquire()).await?.expect("it is never closed"))
    }
}
