//! The namespaces by name.
//!
//! A change is first stored, and reaches memory by being read back. So memory never differs from
//! disk, and starting up is the same as any other change.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use dashmap::DashMap;
use graphfeed_actors::{Closing, Seq};

use super::epochs::Epochs;
use super::namespace::recover;
use super::{Context, Definition, Namespace, Patch};
use crate::config::check_name;
use crate::problem::{Problem, Result};
use crate::storage::catalog::{self, Edit, Entry};
use crate::storage::images::{Image, Kind};
use crate::storage::logs::{self, Head, LogId};
use crate::storage::{self, StorageError, decode, encode};

pub const DEFAULT_NAMESPACE: &str = "default";

pub struct Catalog {
    context: Arc<Context>,
    by_name: DashMap<String, Arc<Namespace>, foldhash::fast::RandomState>,
    /// The version that memory reflects. Held for the whole of a change.
    version: tokio::sync::Mutex<usize>,
}

impl Catalog {
    pub async fn open(context: Arc<Context>) -> Result<Arc<Self>> {
        let catalog = Arc::new(Self { context, by_name: DashMap::default(), version: 0.into() });
        catalog.start_new_epochs().await?;
        catalog.read_changes(&mut *catalog.version.lock().await).await?;
        if !catalog.by_name.contains_key(DEFAULT_NAMESPACE) {
            let name = DEFAULT_NAMESPACE.into();
            catalog.create(Definition { name, ..Definition::default() }).await?;
        }
        catalog.all().iter().for_each(|namespace| {
            namespace.state().iter().for_each(|state| namespace.compact_if_due(state));
        });
        Ok(catalog)
    }

    pub async fn find(&self, name: &str) -> Result<Arc<Namespace>> {
        if let Some(namespace) = self.by_name.get(name) {
            return Ok(namespace.clone());
        }
        if check_name(name).is_ok() && self.context.store.dropped_name(name).await?.is_some() {
            return Err(Closing::DROPPED.into());
        }
        Err(not_found(name))
    }

    /// As [`Catalog::find`], for managing namespaces, where a dropped one is simply not there.
    pub fn existing(&self, name: &str) -> Result<Arc<Namespace>> {
        self.by_name.get(name).map(|namespace| namespace.clone()).ok_or_else(|| not_found(name))
    }

    pub fn all(&self) -> Vec<Arc<Namespace>> {
        self.by_name.iter().map(|namespace| namespace.clone()).collect()
    }

    pub async fn create(self: &Arc<Self>, mut definition: Definition) -> Result<()> {
        self.change(None, async move |catalog, edit| {
            definition.ambiguous_through = catalog.claim_name(&definition.name).await?;
            let limit = catalog.context.settings.borrow().namespaces.max_namespaces;
            if catalog.by_name.len() >= limit.get() as usize {
                let detail =
                    format!("There are {limit} namespaces, as many as MaxNamespaces allows.");
                return Err(Problem::past_limit(detail));
            }
            let (definition, epochs) = (to_json(&definition), encode(&Epochs::first()));
            edit.create(Entry { log: LogId::random(), definition, epochs });
            Ok(())
        })
        .await
    }

    pub async fn patch(self: &Arc<Self>, name: String, patch: Patch) -> Result<()> {
        self.change(Some(name.clone()), async move |catalog, edit| {
            let namespace = catalog.existing(&name)?;
            let mut definition =
                namespace.definition().patched(patch, &catalog.context.audit.lanes())?;
            if definition.name != name {
                give_up_name(&namespace, edit)?;
                definition.ambiguous_through = catalog.claim_name(&definition.name).await?;
            }
            edit.redefine(namespace.log, to_json(&definition));
            Ok(())
        })
        .await
    }

    pub async fn remove(self: &Arc<Self>, name: String) -> Result<()> {
        self.change(Some(name.clone()), async move |catalog, edit| {
            let namespace = catalog.existing(&name)?;
            edit.remove(namespace.log);
            give_up_name(&namespace, edit)
        })
        .await
    }

    pub fn apply_settings(&self) {
        self.all().iter().for_each(|namespace| namespace.apply_settings());
    }

    /// Ends every stream and refuses new ones. Writes under way still finish.
    pub fn close_feeds(&self) {
        self.context.is_stopping.store(true, Ordering::Release);
        let feeds = self.all().into_iter().filter_map(|namespace| namespace.started_feed());
        feeds.for_each(|feed| feed.close(Closing::SHUTTING_DOWN));
    }

    /// Stores and applies the edit that `plan` makes, in a task that a disconnect can't cancel.
    /// No write to the `subject` namespace is under way meanwhile.
    async fn change(
        self: &Arc<Self>,
        subject: Option<String>,
        plan: impl AsyncFnOnce(&Self, &mut Edit) -> Result<()> + 'static,
    ) -> Result<()> {
        let catalog = self.clone();
        let change = actix_web::rt::spawn(async move {
            // The turn comes first, so that waiting out an import holds up no other change.
            let subject = subject.map(|name| catalog.existing(&name).map(|found| (name, found)));
            let subject = subject.transpose()?;
            let _turn = match &subject {
                Some((_, namespace)) => Some(namespace.turn.lock().await),
                None => None,
            };
            let mut version = catalog.version.lock().await;
            catalog.read_changes(&mut version).await?;
            if let Some((name, namespace)) = &subject
                && !Arc::ptr_eq(&catalog.existing(name)?, namespace)
            {
                return Err(not_found(name));
            }
            let mut edit = Edit::after(*version);
            plan(&catalog, &mut edit).await?;
            catalog.context.store.commit(edit.statements).await?;
            Ok(catalog.read_changes(&mut version).await?)
        });
        change.await.map_err(|_| Problem::internal("The change was interrupted."))?
    }

    /// Returns the highest seq that the name's earlier bearers gave out.
    async fn claim_name(&self, name: &str) -> Result<Seq> {
        check_name(name).map_err(Problem::invalid)?;
        if self.by_name.contains_key(name) {
            return Err(Problem::conflict(format!("The namespace {name:?} exists already.")));
        }
        Ok(self.context.store.dropped_name(name).await?.unwrap_or_default())
    }

    /// Also clears away what a crash left of transactions that never committed.
    async fn start_new_epochs(&self) -> storage::Result<()> {
        let store = &self.context.store;
        let heads = store.heads().await?;
        let mut statements = Vec::new();
        for Entry { log, epochs, .. } in store.catalog_changes(0).await?.entries {
            let head = heads.get(&log).ok_or_else(|| no_log(log))?.point;
            let mut epochs: Epochs = decode(&epochs)?;
            epochs.advance(head.seq);
            statements.push(catalog::set_epochs(log, encode(&epochs)));
            statements.push(logs::discard_after(log, head));
        }
        store.commit(statements).await.map(drop)
    }

    async fn read_changes(&self, version: &mut usize) -> storage::Result<()> {
        let changes = self.context.store.catalog_changes(*version).await?;

        // 1. Do all that can fail: find or recover the namespace of each entry.
        let names = changes.dropped.iter();
        let mut displaced: HashMap<_, _> =
            names.filter_map(|name| self.existing(name).ok()).map(|old| (old.log, old)).collect();
        let mut stored = Stored::for_entries(&self.context, changes.entries.len()).await?;
        let mut updates = Vec::new();
        for entry in &changes.entries {
            let definition: Definition = serde_json::from_str(&entry.definition)
                .map_err(|error| StorageError::Damaged(format!("a namespace's entry: {error}")))?;
            let same_name = self.existing(&definition.name).ok().filter(|old| old.log == entry.log);
            let namespace = match same_name.or_else(|| displaced.get(&entry.log).cloned()) {
                Some(namespace) => namespace,
                None => stored.recover(&self.context, entry, definition.clone()).await?,
            };
            updates.push((namespace, definition));
        }

        // 2. Apply it.
        changes.dropped.iter().for_each(|name| drop(self.by_name.remove(name)));
        for (namespace, definition) in updates {
            let name = definition.name.clone();
            namespace.redefine(definition);
            if displaced.remove(&namespace.log).is_some() {
                namespace.started_feed().inspect(|feed| feed.disconnect(Closing::DROPPED));
            }
            self.by_name.insert(name, namespace);
        }
        for dropped in displaced.into_values() {
            dropped.close();
            self.context.store.wake_janitor();
        }
        *version = changes.version;
        Ok(())
    }
}

/// The heads and latest snapshots of logs. For many entries, as at a start, all are read at once.
#[derive(Default)]
struct Stored(Option<(HashMap<LogId, Head>, HashMap<LogId, Image>)>);

impl Stored {
    const MANY: usize = 16;

    async fn for_entries(context: &Context, entries: usize) -> storage::Result<Self> {
        if entries < Self::MANY {
            return Ok(Self(None));
        }
        let snapshots = context.store.images(Kind::Snapshot, None).await?;
        let latest = snapshots.into_iter().map(|image| (image.owner, image)).collect();
        Ok(Self(Some((context.store.heads().await?, latest))))
    }

    async fn recover(
        &mut self,
        context: &Arc<Context>,
        Entry { log, epochs, .. }: &Entry,
        definition: Definition,
    ) -> storage::Result<Arc<Namespace>> {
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

fn give_up_name(namespace: &Namespace, edit: &mut Edit) -> Result<()> {
    let definition = namespace.definition();
    if definition.name == DEFAULT_NAMESPACE {
        return Err(Problem::conflict("The namespace `default` can't be dropped or renamed."));
    }
    let highest = namespace.view()?.cursor.seq.max(definition.ambiguous_through);
    edit.give_up_name(&definition.name, highest);
    Ok(())
}

fn to_json(definition: &Definition) -> String {
    serde_json::json!(definition).to_string()
}

fn not_found(name: &str) -> Problem {
    Problem::new(404, "Namespace not found", format!("There is no namespace {name:?}."))
}

fn no_log(log: LogId) -> StorageError {
    StorageError::Damaged(format!("log {} is missing", log.0))
}
