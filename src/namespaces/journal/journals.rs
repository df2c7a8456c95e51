//! Opens the journals of one server, which are all of one kind.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::kind::Kind;
use super::recovery::recover;
use super::{Journal, State};
use crate::storage::images::Kind as ImageKind;
use crate::storage::logs::Head;
use crate::storage::{LogId, Result, StorageError, Store};

/// A large write to a shared journal keeps its database connection for long. This limit leaves most
/// of the connections to small writes.
const LARGE_WRITES_AT_ONCE: usize = 4;
/// From this many journals on, one query for all heads is faster than a query for each.
const MANY: usize = 16;

pub struct Journals {
    store: Arc<Store>,
    kind: Kind,
    large_writes: Arc<Semaphore>,
}

impl Journals {
    pub fn new(store: Arc<Store>, is_volatile: bool) -> Self {
        let kind = match (store.is_shared(), is_volatile) {
            (true, _) => Kind::Shared,
            (false, true) => Kind::Volatile,
            (false, false) => Kind::Local,
        };
        Self { store, kind, large_writes: Arc::new(Semaphore::new(LARGE_WRITES_AT_ONCE)) }
    }

    /// Opens the journals, and recovers the state of each. It reads through `store`.
    pub async fn open(&self, store: &Store, logs: &[LogId]) -> Result<Vec<(Arc<Journal>, State)>> {
        // The heads of shared journals would be out of date by the time that their turn comes.
        let mut all = None;
        if logs.len() >= MANY && self.kind != Kind::Shared {
            let snapshots = store.images(ImageKind::Snapshot, None).await?.into_iter();
            let latest: HashMap<_, _> = snapshots.map(|image| (image.owner, image)).collect();
            all = Some((latest, store.heads().await?));
        }
        let mut opened = Vec::new();
        for &log in logs {
            let (snapshot, head) = match &mut all {
                Some((snapshots, heads)) => (snapshots.remove(&log), heads.remove(&log)),
                None => (store.latest_snapshot(log).await?, store.head(log).await?),
            };
            let head = head.ok_or_else(|| StorageError::no_log(log))?;
            let state = recover(store, log, snapshot.as_ref(), head.point).await?;
            let (store, large_writes) = (self.store.clone(), self.large_writes.clone());
            opened.push((Arc::new(Journal::new(self.kind, store, log, head, large_writes)), state));
        }
        Ok(opened)
    }

    /// How often to try a read that finds damage. Another node may drop or compact a journal while
    /// it is being read, and that looks the same.
    pub fn read_attempts(&self) -> usize {
        if self.kind == Kind::Shared { 5 } else { 1 }
    }

    /// The heads of the logs that other nodes may have moved.
    pub async fn shared_heads(&self) -> Result<HashMap<LogId, Head>> {
        if self.kind == Kind::Shared { self.store.heads().await } else { Ok(HashMap::new()) }
    }
}
