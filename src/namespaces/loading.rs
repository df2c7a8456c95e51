//! Brings the catalog in memory up to the stored one: at the start, after a change, and when
//! another node has made one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use graphfeed_actors::{Closing, Seq};

use super::epochs::Epochs;
use super::namespace::recover;
use super::{Catalog, Context, Definition, Namespace};
use crate::problem::Problem;
use crate::storage::catalog::{self, Edit, Entry};
use crate::storage::images::{Image, Kind};
use crate::storage::logs::{self, Head, LogId, Point};
use crate::storage::{Result, Statement, StorageError, Store, decode, encode};

/// In a cluster, what is being read may be dropped or compacted meanwhile, which looks like damage.
const ATTEMPTS_WHEN_SHARED: usize = 5;

/// The statements that start a new epoch for each namespace. They also clear away what a crash
/// left of transactions that never committed. `watermark` is given if commits may have been lost.
pub async fn new_epochs(store: &Store, watermark: Option<Seq>) -> Result<Vec<Statement>> {
    let (heads, catalog) = (store.heads().await?, store.catalog_changes(0).await?);
    let mut edit = Edit::after(catalog.version);
    for Entry { log, epochs, definition, .. } in catalog.entries {
        let head = heads.get(&log).ok_or_else(|| no_log(log))?.point;
        let mut epochs: Epochs = decode(&epochs)?;
        epochs.advance(head.seq);
        edit.statements
            .extend([catalog::set_epochs(log, encode(&epochs)), logs::discard_after(log, head)]);
        if let Some(watermark) = watermark {
            let mut definition = Definition::parse(&definition)?;
            definition.note_restore(head.seq, watermark);
            edit.redefine(log, definition.to_json());
        }
    }
    Ok(edit.statements)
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
                self.read_changes(&self.context.store).await?;
            }
            Ok(())
        };
        Box::pin(self.refreshing.run(work)).await
    }

    pub async fn refresh_log(&self, log: LogId) -> Result<(), Problem> {
        match self.by_log.get(&log).map(|namespace| namespace.clone()) {
            Some(namespace) if namespace.refresh().await.is_ok() => Ok(()),
            // It may be new, or have a new name.
            _ => {
                self.refresh().await?;
                let namespace = self.by_log.get(&log).map(|namespace| namespace.clone());
                namespace.ok_or(Closing::DROPPED)?.refresh().await
            }
        }
    }

    /// How far memory has followed each log, the catalog's own included.
    pub fn positions(&self) -> Vec<(LogId, Point)> {
        let own = Point { seq: Seq(0), position: self.version.load(Ordering::Acquire) };
        let of =
            |namespace: Arc<Namespace>| Some((namespace.log, namespace.state().ok()?.marks.head));
        self.all().into_iter().filter_map(of).chain([(LogId::CATALOG, own)]).collect()
    }

    /// Gives up all that is in memory, since the database may lack some of it. The streams end,
    /// and the next refresh reads every namespace anew.
    pub async fn start_over(&self) {
        let _changing = self.changing.lock().await;
        self.all().iter().for_each(|namespace| namespace.end(Closing::FAULTED));
        self.version.store(0, Ordering::Release);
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
    pub(super) async fn read_changes(&self, store: &Store) -> Result<()> {
        let mut attempts = if self.context.store.is_shared() { ATTEMPTS_WHEN_SHARED } else { 1 };
        loop {
            attempts -= 1;
            match self.try_read_changes(store).await {
                Err(StorageError::Damaged(_)) if attempts > 0 => {}
                outcome => {
                    self.may_be_stale.store(outcome.is_err(), Ordering::Release);
                    return outcome;
                }
            }
        }
    }

    async fn try_read_changes(&self, store: &Store) -> Result<()> {
        let version = self.version.load(Ordering::Acquire);
        let changes = store.catalog_changes(version).await?;

        // 1. Do all that can fail: find or recover the namespace of each entry.
        let mut stored = Stored::for_entries(store, changes.entries.len()).await?;
        let mut updates = Vec::new();
        for entry in &changes.entries {
            let definition = Definition::parse(&entry.definition)?;
            let epochs: Epochs = decode(&entry.epochs)?;
            let known = self.by_log.get(&entry.log).map(|known| known.clone());
            let namespace = match known
                .filter(|known| known.stored_epoch == epochs.current && known.state().is_ok())
            {
                Some(namespace) => namespace,
                None => {
                    stored.recover(&self.context, store, entry, definition.clone(), epochs).await?
                }
            };
            updates.push((namespace, entry.version, definition));
        }

        // 2. Find the namespaces that have lost their names.
        let mut displaced = if version == 0 {
            self.all()
        } else {
            changes.dropped.iter().filter_map(|name| self.existing(name).ok()).collect()
        };
        let lost_their_names: HashSet<_> =
            displaced.iter().map(Arc::as_ptr).map(<*const _>::addr).collect();

        // 3. Put each entry under its name.
        for (mut namespace, version, definition) in updates {
            let name = definition.name.clone();
            if lost_their_names.contains(&Arc::as_ptr(&namespace).addr())
                || namespace.definition().name != name
            {
                namespace = namespace.rename(version, definition);
            } else {
                namespace.redefine(version, definition);
            }
            let is_another = |old: &Arc<Namespace>| !Arc::ptr_eq(old, &namespace);
            if let Some(old) =
                self.by_log.insert(namespace.log, namespace.clone()).filter(is_another)
            {
                // Unless it was just renamed, its history has been restored.
                old.end(Closing::FAULTED);
                displaced.push(old);
            }
            displaced
                .extend(self.by_name.insert(name.clone(), namespace.clone()).filter(is_another));
            self.spellings.add(&name);
        }

        // 4. Take out the rest. Those that no entry has replaced were dropped.
        for old in displaced {
            let is_it = |known: &Arc<Namespace>| Arc::ptr_eq(known, &old);
            if let Some((name, _)) =
                self.by_name.remove_if(&old.definition().name, |_, known| is_it(known))
            {
                self.spellings.remove(&name);
            }
            if self.by_log.remove_if(&old.log, |_, known| is_it(known)).is_some() {
                old.end(Closing::DROPPED);
                store.wake_janitor();
            }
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
        store: &Store,
        &Entry { log, version, .. }: &Entry,
        definition: Definition,
        epochs: Epochs,
    ) -> Result<Arc<Namespace>> {
        let (snapshot, head) = match &mut self.0 {
            Some((heads, snapshots)) => (snapshots.remove(&log), heads.remove(&log)),
            None => (store.images(Kind::Snapshot, Some(log)).await?.pop(), store.head(log).await?),
        };
        let head = head.ok_or_else(|| no_log(log))?;
        let state = recover(store, log, snapshot.as_ref(), head).await?;
        Ok(Namespace::new(context.clone(), log, head, (version, definition), epochs, state))
    }
}

fn no_log(log: LogId) -> StorageError {
    StorageError::Damaged(format!("log {} is missing", log.0))
}
