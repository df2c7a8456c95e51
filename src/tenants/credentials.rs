//! The tenants of the routes that aren't about one namespace.

use std::sync::Arc;

use dashmap::DashMap;
use graphfeed_actors::graph::Text;

use super::{Capacity, Tenant};

/// Each credential is a tenant. Without authentication, all callers are the same one.
pub struct CredentialTenants {
    server: Arc<Capacity>,
    nobody: Arc<Tenant>,
    by_credential: DashMap<Option<Text>, Arc<Tenant>, foldhash::fast::RandomState>,
}

impl CredentialTenants {
    pub fn new(server: Arc<Capacity>) -> Self {
        Self { nobody: Tenant::new(server.clone()), server, by_credential: DashMap::default() }
    }

    /// The tenant of the routes that need no credential.
    pub fn nobody(&self) -> Arc<Tenant> {
        self.nobody.clone()
    }

    pub fn of(&self, credential: Option<Text>) -> Arc<Tenant> {
        let entry = self.by_credential.entry(credential);
        entry.or_insert_with(|| Tenant::new(self.server.clone())).clone()
    }

    /// Forgets the tenants that have no request under way. Tokens can name any number of subjects,
    /// so the map would otherwise grow without end.
    pub fn forget_unused(&self) {
        self.by_credential.retain(|_, tenant| Arc::strong_count(tenant) > 1);
    }
}
