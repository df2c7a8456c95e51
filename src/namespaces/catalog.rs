//! The namespaces by name.
//!
//! A change is first stored, and reaches memory by being read back. So memory never differs from
//! disk, and starting up is the same as any other change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use dashmap::DashMap;
use graphfeed_actors::{Closing, Seq};

use super::epochs::Epochs;
use super::{Context, Definition, Namespace, Patch};
use crate::config::check_name;
use crate::offload::uncancelled;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::catalog::{Edit, Entry};
use crate::storage::logs::LogId;
use crate::storage::{StorageError, encode};

pub const DEFAULT_NAMESPACE: &str = "default";

pub struct Catalog {
    pub(super) context: Arc<Context>,
    pub(super) by_name: DashMap<String, Arc<Namespace>, foldhash::fast::RandomState>,
    pub(super) by_log: DashMap<LogId, Arc<Namespace>>,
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
            version: 0.into(),
            may_be_stale: false.into(),
            changing: tokio::sync::Mutex::default(),
            refreshing: Refresh::default(),
        });
        catalog.read_changes().await?;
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
                give_up_name(&namespace, edit).await?;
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
            give_up_name(&namespace, edit).await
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
        self.refresh().await?;
        let catalog = self.clone();
        uncancelled("change", async move {
            // The turn comes first, so that waiting out an import holds up no other change.
            let subject = subject.map(|name| catalog.existing(&name).map(|found| (name, found)));
            let subject = subject.transpose()?;
            let _turn = match &subject {
                Some((_, namespace)) => Some(namespace.turn.lock().await),
                None => None,
            };
            let _changing = catalog.changing.lock().await;
            let lease = catalog.context.store.lease(LogId::CATALOG).await?;
            catalog.read_changes().await?;
            if let Some((name, namespace)) = &subject
                && !Arc::ptr_eq(&catalog.existing(name)?, namespace)
            {
                return Err(not_found(name));
            }
            let mut edit = Edit::after(catalog.version.load(Ordering::Acquire));
            plan(&catalog, &mut edit).await?;
            lease.commit(edit.statements).await?;
            Ok(catalog.read_changes().await?)
        })
        .await
    }

    /// Returns the highest seq that the name's earlier bearers gave out.
    async fn claim_name(&self, name: &str) -> Result<Seq> {
        check_name(name).map_err(Problem::invalid)?;
        if self.by_name.contains_key(name) {
            return Err(Problem::conflict(format!("The namespace {name:?} exists already.")));
        }
        Ok(self.context.store.dropped_name(name).await?.unwrap_or_default())
    }
}

async fn give_up_name(namespace: &Namespace, edit: &mut Edit) -> Result<()> {
    let definition = namespace.definition();
    if definition.name == DEFAULT_NAMESPACE {
        return Err(Problem::conflict("The namespace `default` can't be dropped or renamed."));
    }
    // The log is ahead if other nodes write to it, and memory is if commits skip the log.
    let stored = namespace.context.store.head(namespace.log).await?.map(|head| head.point.seq);
    let highest = namespace
        .view()?
        .cursor
        .seq
        .max(stored.unwrap_or_default())
        .max(definition.ambiguous_through);
    edit.give_up_name(&definition.name, highest);
    Ok(())
}

fn to_json(definition: &Definition) -> String {
    serde_json::json!(definition).to_string()
}

fn not_found(name: &str) -> Problem {
    Problem::new(404, "Namespace not found", format!("There is no namespace {name:?}."))
}
