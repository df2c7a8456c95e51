//! Looks at the logs that other nodes write.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_local;

use crate::audit::AuditLog;
use crate::namespaces::catalog::Catalog;
use crate::storage::LogId;

const POLL: Duration = Duration::from_secs(1);
const ADOPTION_PERIOD: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Follower {
    pub catalog: Arc<Catalog>,
    pub audit: Arc<AuditLog>,
}

impl Follower {
    /// A failure here is left to the next poll.
    pub(super) fn look_at(&self, log: LogId) {
        let Self { catalog, audit } = self.clone();
        spawn_local(async move {
            match log {
                LogId::CATALOG => drop(catalog.registry.refresh().await),
                LogId::AUDIT => drop(audit.refresh().await),
                log => drop(catalog.registry.refresh_log(log).await),
            }
        });
    }

    /// Delivers the audit events that a node has committed, and died before it could deliver.
    pub async fn run_adoptions(self) {
        loop {
            tokio::time::sleep(ADOPTION_PERIOD).await;
            self.audit.finish_deliveries().await;
        }
    }

    pub async fn run_polls(self) {
        let mut is_failing = false;
        loop {
            tokio::time::sleep(POLL).await;
            self.look_at(LogId::AUDIT);
            match self.catalog.registry.stale_logs().await {
                Ok(stale) => {
                    stale.into_iter().for_each(|log| self.look_at(log));
                    if std::mem::take(&mut is_failing) {
                        tracing::info!("the database can be read again");
                    }
                }
                Err(error) if !std::mem::replace(&mut is_failing, true) => {
                    tracing::error!(%error, "the database can't be read");
                }
                Err(_) => {}
            }
        }
    }
}
