//! The namespaces by name.
//!
//! A change is first stored, and reaches memory by being read back. So memory never differs from
//! disk, and starting up is the same as any other change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use dashmap::DashMap;
use graphfeed_actors::Closing;
use tokio::sync::Semaphore;

use super::epochs::Epochs;
use super::names::{Admin, Spellings, give_up_name};
use super::{Context, Definition, Namespace, Patch};
use crate::config::check_name;
use crate::offload::uncancelled;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::catalog::Edit;
use crate::storage::logs::LogId;
use crate::storage::{Lease, StorageError, encode};

pub const DEFAULT_NAMESPACE: &str = "default";
/// In a cluster each holds a connection while it waits for its locks.
const CHANGES_AT_ONCE: usize = 4;

pub struct Catalog {
    pub(super) context: Arc<Context>,
    pub(super) by_name: DashMap<String, Arc<Namespace>, foldhash::fast::RandomState>,
    pub(super) by_log: DashMap<LogId, Arc<Namespace>>,
    pub(super) spellings: Spellings,
    turns_to_change: Semaphore,
    /// The version that memory reflects.
    pub(super) version: AtomicUsize,
    /// The last try to read a change failed.
    pub(super) may_be_stale: AtomicBool,
    /// Held while memory is brought to a new version, and for the whole of a change.
    pub(super) changing: tokio::sync::Mutex<()>,
    pub(super) refreshing: Refresh<StorageError>,
}

impl Catalog {
    pub async fn open(context: Arc<Context>) -> Result<Arc<Self>> {
        let catalog = Arc::new(Self {
            context,
            by_name: DashMap::default(),
            by_log: DashMap::default(),
            spellings: Spellings::default(),
            turns_to_change: Semaphore::new(CHANGES_AT_ONCE),
            version: 0.into(),
            may_be_stale: false.into(),
            changing: tokio::sync::Mutex::default(),
            refreshing: Refresh::default(),
        });
        catalog.read_changes(&catalog.context.store).await?;
        if !catalog.by_name.contains_key(DEFAULT_NAMESPACE) {
            let created = catalog
                .create(Definition { name: DEFAULT_NAMESPACE.into(), ..Definition::default() })
                .await;
            // Another node may have been first.
            created.or_else(|problem| {
                catalog.existing(DEFAULT_NAMESPACE).map(drop).map_err(|_| problem)
            })?;
        }
        catalog.all().iter().for_each(|namespace| {
            namespace.state().iter().for_each(|state| namespace.compact_if_due(state));
        });
        Ok(catalog)
    }

    pub async fn find(&self, name: &str) -> Result<Arc<Namespace>> {
        self.refresh().await?;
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

    pub async fn create(self: &Arc<Self>, definition: Definition) -> Result<()> {
        self.change(None, async move |catalog, lease, edit| {
            let legacy = catalog.claim_name(lease.store(), &definition.name, None, edit).await?;
            let limit = catalog.context.settings.borrow().namespaces.max_namespaces;
            if catalog.by_name.len() >= limit.get() as usize {
                let detail =
                    format!("There are {limit} namespaces, as many as MaxNamespaces allows.");
                return Err(Problem::past_limit(detail));
            }
            let settings = definition.operator_settings().or(legacy.settings);
            let definition = Definition {
                ambiguous_through: legacy.ambiguous_through,
                ..definition.with(settings)
            };
            edit.create(LogId::random(), definition.to_json(), encode(&Epochs::first()));
            Ok(())
        })
        .await
    }

    pub async fn patch(self: &Arc<Self>, name: String, patch: Patch, admin: Admin) -> Result<()> {
        self.change(Some(name.clone()), async move |catalog, lease, edit| {
            let namespace = catalog.existing(&name)?;
            let mut definition = Definition::clone(&namespace.definition());
            if let Some(new_name) = patch.name.as_ref().filter(|new_name| **new_name != name) {
                give_up_name(lease.store(), &namespace, admin, edit).await?;
                let legacy = catalog.claim_name(lease.store(), new_name, Some(&name), edit).await?;
                let settings = legacy.settings.or(definition.operator_settings());
                definition = definition.with(settings);
                definition.ambiguous_through = legacy.ambiguous_through;
            }
            let definition = definition.patched(patch, &catalog.context.audit.lanes())?;
            edit.redefine(namespace.log, definition.to_json());
            Ok(())
        })
        .await
    }

    pub async fn remove(self: &Arc<Self>, name: String, admin: Admin) -> Result<()> {
        self.change(Some(name.clone()), async move |catalog, lease, edit| {
            let namespace = catalog.existing(&name)?;
            lease.frees_space();
            edit.remove(namespace.log);
            give_up_name(lease.store(), &namespace, admin, edit).await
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
    /// It holds the `subject` namespace's turn and lease as a write would, and so takes its place
    /// in the order of that namespace's writes.
    async fn change(
        self: &Arc<Self>,
        subject: Option<String>,
        plan: impl AsyncFnOnce(&Self, &mut Lease, &mut Edit) -> Result<()> + 'static,
    ) -> Result<()> {
        self.refresh().await?;
        let catalog = self.clone();
        uncancelled("change", async move {
            let store = &catalog.context.store;
            // The turn comes first, so that waiting out an import holds up no other change.
            let subject = subject.map(|name| catalog.existing(&name)).transpose()?;
            let _turn = match &subject {
                Some(namespace) => Some(namespace.turn.lock().await),
                None => None,
            };
            let _turn_to_change = catalog.turns_to_change.acquire().await;
            let mut lease =
                store.lease(subject.as_ref().map_or(LogId::CATALOG, |it| it.log)).await?;
            lease.extend_to_catalog().await?;
            let _changing = catalog.changing.lock().await;
            catalog.read_changes(lease.store()).await?;
            if let Some(namespace) = subject.as_ref().filter(|namespace| namespace.state().is_err())
            {
                return Err(not_found(&namespace.definition().name));
            }
            let mut edit = Edit::after(catalog.version.load(Ordering::Acquire));
            plan(&catalog, &mut lease, &mut edit).await?;
            lease.commit(edit.statements).await?;
            catalog.read_changes(store).await.map_err(|error| {
                subject.iter().for_each(|it| it.is_entry_in_doubt.store(true, Ordering::Release));
                StorageError::InDoubt(error.to_string()).into()
            })
        })
        .await
    }
}

fn not_found(name: &str) -> Problem {
    Problem::new(404, "Namespace not found", format!("There is no namespace {name:?}."))
}
