//! Creates, changes and drops namespaces.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use graphfeed_actors::Timestamp;
use graphfeed_actors::graph::Text;
use tokio::sync::Semaphore;

use super::epochs::Epochs;
use super::names::{claim_name, give_up_name};
use super::registry::not_found;
use super::{Admin, DEFAULT_NAMESPACE, Definition, Namespace, Patch, Registry, Services};
use crate::audit::{Appended, AuditLog, Content, Lanes};
use crate::json::Value;
use crate::offload::uncancelled;
use crate::problem::{Problem, Result};
use crate::storage::catalog::Edit;
use crate::storage::{Lease, LogId, StorageError, queue_for};
use crate::tenants::{Turn, as_server, take_turn};

/// In a cluster, each change holds a database connection while it waits for its locks.
const CHANGES_AT_ONCE: usize = 4;

pub struct Catalog {
    pub registry: Registry,
    services: Arc<Services>,
    turns_to_change: Semaphore,
}

impl Catalog {
    pub async fn open(services: Arc<Services>) -> Result<Arc<Self>> {
        let (registry, turns_to_change) =
            (Registry::new(services.clone()), Semaphore::new(CHANGES_AT_ONCE));
        let catalog = Arc::new(Self { registry, services, turns_to_change });
        let registry = &catalog.registry;
        registry.read_changes(&catalog.services.store, &registry.lock().await).await?;
        if registry.existing(DEFAULT_NAMESPACE).is_err() {
            let default = Definition { name: DEFAULT_NAMESPACE.into(), ..Definition::default() };
            // Another node may have been first.
            (catalog.create(default).await).or_else(|problem| {
                registry.existing(DEFAULT_NAMESPACE).map(drop).or(Err(problem))
            })?;
        }
        Ok(catalog)
    }

    pub async fn create(self: &Arc<Self>, mut definition: Definition) -> Result<()> {
        self.change(None, async move |catalog, lease, edit| {
            catalog.registry.check_free(&definition.name, None)?;
            let limit = catalog.services.settings.borrow().namespaces.max_namespaces;
            if catalog.registry.count() >= limit.get() as usize {
                let detail =
                    format!("There are {limit} namespaces, as many as MaxNamespaces allows.");
                return Err(Problem::past_limit(detail));
            }
            let inherited = claim_name(lease.store(), &definition.name, edit).await?;
            definition.settings = definition.settings.or(inherited.settings);
            definition.ambiguous_through = inherited.ambiguous_through;
            edit.create(LogId::random(), definition.to_json(), Epochs::first().encode());
            Ok(())
        })
        .await
    }

    pub async fn patch(
        self: &Arc<Self>,
        name: String,
        patch: Patch,
        admin: Admin,
        lanes: Arc<Lanes>,
    ) -> Result<()> {
        self.change(Some(name.clone()), async move |catalog, lease, edit| {
            let namespace = catalog.registry.existing(&name)?;
            let mut definition = Definition::clone(&namespace.definition());
            if let Some(new_name) = patch.name.as_ref().filter(|new_name| **new_name != name) {
                namespace.published().refuse_if_mirror()?;
                give_up_name(lease.store(), &namespace, admin, edit).await?;
                catalog.registry.check_free(new_name, Some(&name))?;
                let inherited = claim_name(lease.store(), new_name, edit).await?;
                definition.settings = inherited.settings.or(definition.settings);
                definition.ambiguous_through = inherited.ambiguous_through;
            }
            patch.apply_to(&mut definition, &lanes)?;
            edit.redefine(namespace.journal.id, definition.to_json());
            Ok(())
        })
        .await
    }

    /// The drop of a namespace with an `auditLane` commits with an audit event.
    pub async fn remove(
        self: &Arc<Self>,
        name: String,
        admin: Admin,
        audit: Arc<AuditLog>,
        credential: Option<Text>,
    ) -> Result<()> {
        let mut record = audit.begin(Timestamp::now());
        let (catalog, subject) = (self.clone(), name.clone());
        uncancelled("drop", async move {
            let plan = async move |catalog: &Self, lease: &mut Lease, edit: &mut Edit| {
                let namespace = catalog.registry.existing(&name)?;
                namespace.published().refuse_if_mirror()?;
                lease.frees_space();
                edit.remove(namespace.journal.id);
                if let Some(event) = drop_event(&namespace.definition(), credential) {
                    edit.statements
                        .extend(lease.store().audit_inserts(vec![record.own_row(None, event)]));
                }
                give_up_name(lease.store(), &namespace, admin, edit).await
            };
            let dropped = catalog.change_in_turn(Some(subject), plan).await;
            // If this fails, the log tries again by itself.
            let _ = audit.deliver(Appended::Rows).await;
            dropped
        })
        .await
    }

    /// As [`Catalog::change_in_turn`], in a task that a disconnect can't cancel.
    async fn change(
        self: &Arc<Self>,
        subject: Option<String>,
        plan: impl AsyncFnOnce(&Self, &mut Lease, &mut Edit) -> Result<()> + 'static,
    ) -> Result<()> {
        let catalog = self.clone();
        uncancelled("change", async move { catalog.change_in_turn(subject, plan).await }).await
    }

    /// Stores and applies the edit that `plan` makes. It holds the `subject` namespace's turn and
    /// lease as a write would, and so takes its place in the order of that namespace's writes.
    async fn change_in_turn(
        &self,
        subject: Option<String>,
        plan: impl AsyncFnOnce(&Self, &mut Lease, &mut Edit) -> Result<()>,
    ) -> Result<()> {
        self.registry.refresh().await?;
        // The namespace's own turn is taken first. A change that waits for a long import then
        // holds nothing that changes to other namespaces need.
        let subject = subject.map(|name| self.registry.existing(&name)).transpose()?;
        let _turns = queue_for(async {
            let turn = OptionFuture::from(subject.as_ref().map(|it| it.journal.turn())).await;
            (turn, take_turn(Turn::SharedLock).await, self.turns_to_change.acquire().await)
        })
        .await?;
        as_server(self.store_change(subject.as_deref(), plan)).await
    }

    async fn store_change(
        &self,
        subject: Option<&Namespace>,
        plan: impl AsyncFnOnce(&Self, &mut Lease, &mut Edit) -> Result<()>,
    ) -> Result<()> {
        let (store, registry) = (&self.services.store, &self.registry);
        let log = subject.map_or(LogId::CATALOG, |namespace| namespace.journal.id);
        let mut lease = store.lease(log).await?;
        if subject.is_some_and(|it| it.definition().settings.audit_lane.is_some()) {
            lease.extend_to_audit_log().await?;
        }
        lease.extend_to_catalog().await?;
        let changing = registry.lock().await;
        registry.read_changes(lease.store(), &changing).await?;
        if let Some(namespace) = subject.filter(|namespace| namespace.has_ended()) {
            return Err(not_found(&namespace.definition().name));
        }
        let mut edit = Edit::after(registry.version());
        plan(self, &mut lease, &mut edit).await?;
        lease.commit(edit.statements).await?;
        registry.read_changes(store, &changing).await.map_err(|error| {
            subject.iter().for_each(|namespace| namespace.doubt_entry());
            StorageError::InDoubt(error.to_string()).into()
        })
    }
}

fn drop_event(definition: &Definition, credential: Option<Text>) -> Option<Content> {
    Some(Content {
        target_type: Some(Text::new_static("namespace")),
        target_id: Some(Text::new(&definition.name)),
        details: Some(Value::of(&serde_json::json!({ "namespace": definition.name }))),
        ..Content::of_server(
            "namespace_dropped",
            &definition.settings.audit_lane.as_ref()?.uuid,
            credential,
        )
    })
}
