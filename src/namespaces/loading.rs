//! Brings the catalog in memory up to the stored one: at the start, after a change, and when
//! another node has made one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::epochs::Epochs;
use super::namespace::recover;
use super::{Catalog, Context, Definition, Namespace};
use crate::problem::Problem;
use crate::storage::catalog::{self, Entry};
use crate::storage::images::{Image, Kind};
use crate::storage::logs::{self, Head, LogId};
use crate::storage::{Result, StorageError, Store, decode, encode};

/// In a cluster, what is being read may be dropped or compacted meanwhile, which looks like damage.
const ATTEMPTS_WHEN_SHARED: usize = 5;

/// Also clears away what a crash left of transactions that never committed.
pub async fn start_new_epochs(store: &Store) -> Result<()> {
    let heads = store.heads().await?;
    let mut statements = Vec::new();
    for Entry { log, epochs, .. } in store.catalog_changes(0).await?.entries {
        let head = heads.get(&log).ok_or_else(|| no_log(log))?.point;
        let mut epochs: Epochs = decode(&epochs)?;
        epochs.advance(head.seq);
        statements
            .extend([catalog::set_epochs(log, encode(&epochs)), logs::discard_after(log, head)]);
    }
    store.commit(statements).await.map(drop)
}

impl Catalog {
    /// Afterwards, memory reflects every change that any node had made when this was called.
    pub async fn refresh(&self) -> Result<()> {
        if !self.context.store.is_shared() && !self.may_be_stale.load(Ordering::Acquire) {
            return Ok(());
        }
        let work = async {
            let stored = self
                .context
                .store
                .head(LogId::CATALOG)
                .await?
                .ok_or_else(|| no_log(LogId::CATALOG))?;
            if stored.point.position > self.version.load(Ordering::Acquire) {
                let _changing = self.changing.lock().await;
                self.read_changes().await?;
            }
            Ok(())
        };
        Box::pin(self.refreshing.run(work)).await
    }

    pub async fn refresh_log(&self, log: LogId) -> Result<(), Problem> {
        match self.by_log.get(&log).map(|namespace| namespace.clone()) {
            Some(namespace) => namespace.refresh().await,
            None => Ok(self.refresh().await?),
        }
    }

    /// The logs that other nodes have moved past what is in memory.
    pub async fn stale_logs(&self) -> Result<Vec<LogId>> {
        if !self.context.store.is_shared() {
            return Ok(Vec::new());
        }
        self.refresh().await?;
        let heads = self.context.store.heads().await?.into_iter();
        let is_stale = |(log, head): &(LogId, Head)| {
            self.by_log.get(log).is_some_and(|known| known.is_behind(*head))
        };
        Ok(heads.filter(is_stale).map(|(log, _)| log).collect())
    }

    /// The caller holds `changing`.
    pub(super) async fn read_changes(&self) -> Result<()> {
        let mut attempts = if self.context.store.is_shared() { ATTEMPTS_WHEN_SHARED } else { 1 };
        loop {
            attempts -= 1;
            match self.try_read_changes().await {
                Err(StorageError::Damaged(_)) if attempts > 0 => {}
                outcome => {
                    self.may_be_stale.store(outcome.is_err(), Ordering::Release);
                    return outcome;
                }
            }
        }
    }

    async fn try_read_changes(&self) -> Result<()> {
        let changes =
            self.context.store.catalog_changes(self.version.load(Ordering::Acquire)).await?;

        // 1. Do all that can fail: find or recover the namespace of each entry.
        let mut stored = Stored::for_entries(&self.context.store, changes.entries.len()).await?;
        let mut updates = Vec::new();
        for entry in &changes.entries {
            let definition: Definition = serde_json::from_str(&entry.definition)
                .map_err(|error| StorageError::Damaged(format!("a namespace's entry: {error}")))?;
            let namespace = match self.by_log.get(&entry.log).map(|known| known.clone()) {
                Some(namespace) => namespace,
                None => stored.recover(&self.context, entry, definition.clone()).await?,
            };
            updates.push((namespace, definition));
        }

        // 2. Take away the names that were given up.
        let bearers = changes.dropped.iter().filter_map(|name| self.by_name.remove(name));
        let mut displaced: HashMap<_, _> = bearers.map(|(_, old)| (old.log, old)).collect();

        // 3. Put each entry under its name. One that had lost a name was renamed.
        for (namespace, definition) in updates {
            let (name, ambiguous_through) = (definition.name.clone(), definition.ambiguous_through);
            namespace.redefine(definition);
            if displaced.remove(&namespace.log).is_some() {
                namespace
                    .started_feed()
                    .inspect(|feed| feed.rename(name.clone(), ambiguous_through));
            }
            self.by_log.insert(namespace.log, namespace.clone());
            self.by_name.insert(name, namespace);
        }

        // 4. The rest of those were dropped.
        for (log, dropped) in displaced {
            self.by_log.remove(&log);
            dropped.close();
            self.context.store.wake_janitor();
        }
        self.version.store(changes.version, Ordering::Release);
        Ok(())
    }
}

/// The heads and latest snapshots of logs. For many entries, as at a start, all are read at once.
struct Stored(Option<(HashMap<LogId, Head>, HashMap<LogId, Image>)>);

impl Stored {
    const MANY: usize = 16;

    async fn for_entries(store: &Store, entries: usize) -> Result<Self> {
        // In a cluster they would be out of date by the time that their turn comes.
        if entries < Self::MANY || store.is_shared() {
            return Ok(Self(None));
        }
        let snapshots = store.images(Kind::Snapshot, None).await?;
        let latest = snapshots.into_iter().map(|image| (image.owner, image)).collect();
        Ok(Self(Some((store.heads().await?, latest))))
    }

    async fn recover(
        &mut self,
        context: &Arc<Context>,
        Entry { log, epochs, .. }: &Entry,
        definition: Definition,
    ) -> Result<Arc<Namespace>> {
        let (store, log) = (&context.store, *log);
        let (snapshot, head) = match &mut self.0 {
            Some((heads, snapshots)) => (snapshots.remove(&log), heads.remove(&log)),
            None => (store.images(Kind::Snapshot, Some(log)).await?.pop(), store.head(log).await?),
        };
        let head = head.ok_or_else(|| no_log(log))?;
        let state = recover(store, log, snapshot.as_ref(), head).await?;
        Ok(Namespace::new(context.clone(), log, head, definition, decode(epochs)?, state))
    }
}

fn no_log(log: LogId) -> StorageError {
    StorageError::Damaged(format!("log {} is missing", log.0))
}
