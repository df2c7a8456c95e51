//! Measures the memory of the feeds a few times a second, and frees what is no longer in use.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::audit::AuditLog;
use crate::config::Settings;
use crate::namespaces::catalog::{self, Catalog};
use crate::storage::Store;
use crate::tenants::{Capacity, CredentialTenants, Tenant};

const PERIOD: Duration = Duration::from_millis(250);
/// With `IdleSeconds = 0`, a namespace leaves memory about this long after each use.
const SHORTEST_PERIOD: Duration = Duration::from_millis(20);

pub struct Upkeep {
    pub capacity: Arc<Capacity>,
    pub catalog: Arc<Catalog>,
    pub credentials: Arc<CredentialTenants>,
    pub audit: Arc<AuditLog>,
    pub store: Arc<Store>,
    pub settings: watch::Receiver<Arc<Settings>>,
}

impl Upkeep {
    pub async fn run(self) {
        let catalog = Arc::downgrade(&self.catalog);
        self.capacity.on_shortage(move |bytes| {
            catalog.upgrade().iter().for_each(|it| catalog::reclaim_memory(&it.registry, bytes));
        });
        // This tenant is charged for memory that belongs to no real one: the audit feed's events,
        // and a volatile server's database.
        let common = Tenant::new(self.capacity.clone());
        loop {
            let idle = Duration::from_secs(self.settings.borrow().limits.idle_seconds.into());
            tokio::time::sleep(idle.clamp(SHORTEST_PERIOD, PERIOD)).await;
            catalog::unload_idle(&self.catalog.registry, idle, self.capacity.buffers_limit());
            common.note_events(self.audit.feed().held_bytes() + self.store.bytes_in_memory());
            self.credentials.forget_unused();
        }
    }
}
