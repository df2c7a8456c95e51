//! The catalog as this node has it in memory.
//!
//! A change is first stored, and reaches memory by being read back. So memory never differs from
//! disk, and a start is the same as any other change.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use dashmap::DashMap;
use graphfeed_actors::{Closing, Seq};
use parking_lot::RwLock;
use tokio::sync::{Mutex, MutexGuard};

use super::epochs::Epochs;
use super::names::Spellings;
use super::published::EntryVersion;
use super::{Definition, Namespace, Services};
use crate::config::check_name;
use crate::namespaces::journal::DiskUse;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::catalog::Entry;
use crate::storage::logs::{Point, SharedHead};
use crate::storage::{self, LogId, StorageError, Store};
use crate::tenants::as_server;

/// From this many namespaces on, one query for all heads is faster than a query for each.
const MANY: usize = 16;

pub struct Registry {
    pub(super) services: Arc<Services>,
    by_name: DashMap<String, Arc<Namespace>, foldhash::fast::RandomState>,
    by_log: DashMap<LogId, Arc<Namespace>>,
    spellings: Spellings,
    /// The version of the stored catalog that memory reflects.
    version: AtomicUsize,
    /// The last try to read a change failed.
    may_be_stale: AtomicBool,
    /// Held while memory is brought to a new version, and for the whole of a change.
    changing: Mutex<()>,
    /// Written while the maps change. In the middle of a rename, a namespace seems to be gone.
    applying: RwLock<()>,
    refreshing: Refresh<StorageError>,
}

/// The right to bring the registry to a new version.
pub struct Changing<'a> {
    _guard: MutexGuard<'a, ()>,
}

impl Registry {
    pub(super) fn new(services: Arc<Services>) -> Self {
        Self {
            services,
            by_name: DashMap::default(),
            by_log: DashMap::default(),
            spellings: Spellings::default(),
            version: 0.into(),
            may_be_stale: true.into(),
            changing: Mutex::default(),
            applying: RwLock::default(),
            refreshing: Refresh::default(),
        }
    }

    pub async fn find(&self, name: &str) -> Result<Arc<Namespace>> {
        self.refresh().await?;
        if let Some(namespace) = self.by_name.get(name) {
            return Ok(namespace.clone());
        }
        if check_name(name).is_ok()
            && Box::pin(self.services.store.dropped_name(name)).await?.is_some()
        {
            return Err(Closing::DROPPED.into());
        }
        Err(not_found(name))
    }

    /// As [`Registry::find`], for managing namespaces, where a dropped one is simply not there.
    pub fn existing(&self, name: &str) -> Result<Arc<Namespace>> {
        self.known(name).ok_or_else(|| not_found(name))
    }

    /// What this node has under the name, which another node may have changed since.
    pub fn known(&self, name: &str) -> Option<Arc<Namespace>> {
        self.by_name.get(name).map(|namespace| namespace.clone())
    }

    pub fn all(&self) -> Vec<Arc<Namespace>> {
        self.by_name.iter().map(|namespace| namespace.clone()).collect()
    }

    /// Those with these names, or all. None is left out because it is being renamed.
    pub(super) fn in_scope(&self, names: Option<&[String]>) -> Vec<Arc<Namespace>> {
        let _whole = self.applying.read();
        let named = |names: &[String]| names.iter().filter_map(|name| self.known(name)).collect();
        names.map_or_else(|| self.all(), named)
    }

    /// Reads the namespace that has this log now, while no rename can end it. `None` if it is gone.
    pub fn read_latest<T>(&self, log: LogId, read: impl FnOnce(&Namespace) -> T) -> Option<T> {
        let _whole = self.applying.read();
        self.with_log(log).map(|namespace| read(&namespace))
    }

    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    pub fn apply_settings(&self) {
        self.all().iter().for_each(|namespace| _ = namespace.published().apply_settings());
    }

    /// Ends every stream and refuses new ones. Writes under way still finish.
    pub fn shut_down_feeds(&self) {
        self.services.is_stopping.store(true, Ordering::Release);
        let feeds = self.all().into_iter().filter_map(|it| it.published().started_feed());
        feeds.for_each(|feed| feed.shut_down());
        self.services.moves.announce(LogId::CATALOG);
    }

    /// Afterwards, memory reflects every change that any node had made when this was called.
    pub async fn refresh(&self) -> storage::Result<()> {
        let store = &self.services.store;
        if !store.is_shared() && !self.may_be_stale.load(Ordering::Acquire) {
            return Ok(());
        }
        // Boxed, or every request of a single server would carry this future's size.
        Box::pin(as_server(self.refreshing.run(async {
            let stored = store.head(LogId::CATALOG).await?;
            if stored.ok_or(StorageError::no_log(LogId::CATALOG))?.point.position > self.version() {
                self.read_changes(store, &self.lock().await).await?;
            }
            Ok(())
        })))
        .await
    }

    /// For when another node has moved this log. A namespace that isn't in use here doesn't follow.
    pub async fn refresh_log(&self, log: LogId) -> Result<()> {
        let refresh = async |namespace: Arc<Namespace>| {
            if !self.must_follow(&namespace) {
                return Ok(());
            }
            namespace.journal.upkeep.clone().covers(namespace.refresh()).await
        };
        match self.with_log(log) {
            Some(namespace) if refresh(namespace.clone()).await.is_ok() => Ok(()),
            // It may be new, or have a new name.
            _ => {
                self.refresh().await?;
                refresh(self.with_log(log).ok_or(Closing::DROPPED)?).await
            }
        }
    }

    fn must_follow(&self, namespace: &Namespace) -> bool {
        self.services.moves.are_watched() || namespace.published().is_active()
    }

    /// The logs of the namespaces in use here that other nodes have moved past what is in memory.
    pub async fn stale_logs(&self) -> storage::Result<Vec<LogId>> {
        self.refresh().await?;
        let heads = self.services.journals.shared_heads().await?.into_iter();
        let stale = heads.filter(|(log, head)| {
            let is_stale = |it: Arc<Namespace>| it.is_behind(head) && self.must_follow(&it);
            self.with_log(*log).is_some_and(is_stale)
        });
        Ok(stale.map(|(log, _)| log).collect())
    }

    /// The logs of the namespaces with these names, or of all, whose heads are then as of now. No
    /// graph is loaded for this.
    pub async fn current(&self, names: Option<&[String]>) -> Result<Vec<LogId>> {
        self.refresh().await?;
        let wanted = self.in_scope(names);
        let mut heads = match wanted.len() {
            ..MANY => None,
            _ => Some(self.services.journals.shared_heads().await?),
        };
        for namespace in &wanted {
            let followed =
                match heads.as_mut().and_then(|heads| heads.remove(&namespace.journal.id)) {
                    Some(head) => namespace.follow(SharedHead::At(head)).await,
                    None => namespace.refresh().await,
                };
            // One that has just been renamed or dropped is for the next refresh to sort out.
            if let Err(problem) = followed
                && problem.title != Closing::DROPPED.title
            {
                return Err(problem);
            }
        }
        Ok(wanted.iter().map(|namespace| namespace.journal.id).collect())
    }

    /// For these namespaces, or for all. It is `None` while storage can't be read.
    pub async fn disk_use(&self, logs: Option<&[LogId]>) -> Option<DiskUse> {
        self.services.journals.disk_use(logs).await.ok()
    }

    /// How far memory has followed each log, the catalog's own included.
    pub fn positions(&self) -> Vec<(LogId, Point)> {
        let own = Point { seq: Seq(0), position: self.version() };
        let of = |it: Arc<Namespace>| Some((it.journal.id, it.published().summary().ok()?.head));
        self.all().into_iter().filter_map(of).chain([(LogId::CATALOG, own)]).collect()
    }

    /// Gives up all that is in memory, since the database may lack some of it. The streams end,
    /// and the next refresh reads every namespace anew.
    pub async fn start_over(&self) {
        let _changing = self.lock().await;
        self.all().iter().for_each(|namespace| namespace.published().end(Closing::FAULTED));
        self.version.store(0, Ordering::Release);
    }

    /// Fails unless `name` is valid and unused. In a rename, `former` is the old name, which the
    /// new one may look like.
    pub(super) fn check_free(&self, name: &str, former: Option<&str>) -> Result<()> {
        check_name(name).map_err(Problem::invalid)?;
        if self.by_name.contains_key(name) {
            return Err(Problem::conflict(format!("The namespace {name:?} exists already.")));
        }
        let is_taken = |other: &String| former != Some(other) && self.by_name.contains_key(other);
        if self.spellings.look_alikes(name).iter().any(is_taken) {
            return Err(Problem::conflict(format!(
                "A namespace exists whose name looks the same as {name:?}, but is composed of other \
                 Unicode characters."
            )));
        }
        Ok(())
    }

    pub(super) fn version(&self) -> usize {
        self.version.load(Ordering::Acquire)
    }

    pub(super) async fn lock(&self) -> Changing<'_> {
        Changing { _guard: self.changing.lock().await }
    }

    pub(super) async fn read_changes(
        &self,
        store: &Store,
        _: &Changing<'_>,
    ) -> storage::Result<()> {
        let outcome = self.try_read_changes(store).await;
        self.may_be_stale.store(outcome.is_err(), Ordering::Release);
        outcome
    }

    fn with_log(&self, log: LogId) -> Option<Arc<Namespace>> {
        self.by_log.get(&log).map(|namespace| namespace.clone())
    }

    async fn try_read_changes(&self, store: &Store) -> storage::Result<()> {
        let changes = store.catalog_changes(self.version()).await?;
        // All that can fail comes first, so that a failure leaves memory as it was.
        let updates = changes.entries.iter().map(|entry| self.namespace_of(entry));
        let updates = updates.collect::<storage::Result<Vec<_>>>()?;
        let mut displaced = match self.version() {
            0 => self.all(),
            _ => changes.dropped.iter().filter_map(|name| self.existing(name).ok()).collect(),
        };
        let lost_their_names: HashSet<_> = displaced.iter().map(Arc::as_ptr).collect();
        let _applying = self.applying.write();
        for (mut namespace, entry) in updates {
            if lost_their_names.contains(&Arc::as_ptr(&namespace))
                || namespace.definition().name != entry.definition.name
            {
                namespace = namespace.rename(entry);
            } else {
                namespace.published().redefine(entry);
            }
            self.insert(&namespace, &mut displaced);
        }
        displaced.iter().for_each(|old| self.remove_unless_replaced(old));
        self.version.store(changes.version, Ordering::Release);
        Ok(())
    }

    /// The namespace that is in memory already, or else a new one.
    fn namespace_of(&self, stored: &Entry) -> storage::Result<(Arc<Namespace>, EntryVersion)> {
        let definition = Arc::new(Definition::parse(&stored.definition)?);
        let entry = EntryVersion { version: stored.version, definition };
        let epochs = Epochs::decode(&stored.epochs)?;
        let is_usable = |known: &Arc<Namespace>| known.holds_data_of(&epochs) && !known.has_ended();
        if let Some(known) = self.with_log(stored.log).filter(is_usable) {
            return Ok((known, entry));
        }
        let (journal, summary) = self.services.journals.open(stored.log, &stored.head)?;
        Ok((Namespace::new(self.services.clone(), journal, entry.clone(), epochs, summary), entry))
    }

    /// Adds to `displaced` the namespaces that had its log or its name.
    fn insert(&self, namespace: &Arc<Namespace>, displaced: &mut Vec<Arc<Namespace>>) {
        let name = &namespace.definition().name;
        let is_another = |old: &Arc<Namespace>| !Arc::ptr_eq(old, namespace);
        let had_its_log = self.by_log.insert(namespace.journal.id, namespace.clone());
        if let Some(old) = had_its_log.filter(is_another) {
            // Unless it was just renamed, and so has ended already, its data has been restored.
            old.published().end(Closing::FAULTED);
            displaced.push(old);
        }
        displaced.extend(self.by_name.insert(name.clone(), namespace.clone()).filter(is_another));
        self.spellings.add(name);
        self.services.moves.announce(namespace.journal.id);
    }

    /// Removes `old` from both maps, unless another namespace has taken its place. If none has
    /// taken over its log, it was dropped and not renamed.
    fn remove_unless_replaced(&self, old: &Arc<Namespace>) {
        let name = &old.definition().name;
        if self.by_name.remove_if(name, |_, known| Arc::ptr_eq(known, old)).is_some() {
            self.spellings.remove(name);
        }
        if self.by_log.remove_if(&old.journal.id, |_, known| Arc::ptr_eq(known, old)).is_some() {
            old.published().end(Closing::DROPPED);
            self.services.moves.announce(old.journal.id);
            self.services.store.wake_janitor();
        }
    }
}

pub(super) fn not_found(name: &str) -> Problem {
    Problem::new(404, "Namespace not found", format!("There is no namespace {name:?}."))
}
