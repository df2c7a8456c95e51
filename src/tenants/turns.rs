//! How many jobs one tenant may have in each queue that all tenants share.
//!
//! Its other jobs wait for a *turn* before they enter that queue. So however many requests a tenant
//! sends, another tenant's job finds only a few ahead of it. This isn't `Journal::turn`, which
//! orders the writes to one namespace.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::threads::cores;

const QUERIES: usize = 2;
/// The bytes that one tenant's commits may have under way together. It is about what one fsync of a
/// large commit writes.
const COMMIT_BYTES: usize = 512 << 10;

#[derive(Clone, Copy)]
pub enum Turn {
    /// Work that would hold up a worker. A lone tenant can keep every core busy with it.
    HeavyWork,
    Query,
    /// Gathering and writing a page of a feed.
    Page,
    /// Opening a costly view. It has threads apart from other heavy work, so it delays no writer.
    View,
    /// A commit that costs storage about as much as writing this many bytes.
    Commit {
        bytes: usize,
    },
    /// A place in the queue for a lock that all tenants use, which is the catalog's or the audit
    /// log's.
    SharedLock,
}

pub struct Turns {
    heavy_work: Arc<Semaphore>,
    queries: Arc<Semaphore>,
    pages: Arc<Semaphore>,
    views: Arc<Semaphore>,
    commit_bytes: Arc<Semaphore>,
    shared_lock: Arc<Semaphore>,
}

impl Default for Turns {
    fn default() -> Self {
        let [heavy_work, queries, pages, views, commit_bytes, shared_lock] =
            [cores(), QUERIES, cores(), cores().div_ceil(2), COMMIT_BYTES, 1]
                .map(|permits| Arc::new(Semaphore::new(permits)));
        Self { heavy_work, queries, pages, views, commit_bytes, shared_lock }
    }
}

impl Turn {
    /// The turn for a commit of `bytes`. A small commit is counted as larger than it is, so that a
    /// tenant has no more than `most_at_once` under way.
    pub fn commit_of(bytes: usize, most_at_once: usize) -> Self {
        Self::Commit { bytes: bytes.max(COMMIT_BYTES / most_at_once) }
    }
}

impl Turns {
    pub fn take(&self, turn: Turn) -> impl Future<Output = OwnedSemaphorePermit> + use<> {
        let (semaphore, permits) = match turn {
            Turn::HeavyWork => (&self.heavy_work, 1),
            Turn::Query => (&self.queries, 1),
            Turn::Page => (&self.pages, 1),
            Turn::View => (&self.views, 1),
            Turn::Commit { bytes } => (&self.commit_bytes, bytes.min(COMMIT_BYTES)),
            Turn::SharedLock => (&self.shared_lock, 1),
        };
        let acquiring = semaphore.clone().acquire_many_owned(permits as u32);
        async { acquiring.await.expect("it is never closed") }
    }
}
