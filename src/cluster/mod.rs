//! Keeps a node up with what the other nodes commit.
//!
//! A node only ever learns from the log. Redis tells it when to look, and it looks once a second
//! anyway, so a lost message costs time and never an event.

mod news;
mod reopening;

use std::sync::Arc;
use std::time::Duration;

pub use news::News;
use tokio::task::spawn_local;

use crate::audit::AuditLog;
use crate::namespaces::Catalog;
use crate::storage::logs::LogId;

const POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Follower {
    pub catalog: Arc<Catalog>,
    pub audit: Arc<AuditLog>,
}

impl Follower {
    /// A failure here is left to the next poll.
    fn look_at(&self, log: LogId) {
        let Self { catalog, audit } = self.clone();
        spawn_local(async move {
            match log {
                LogId::CATALOG => drop(catalog.refresh().await),
                LogId::AUDIT => drop(audit.refresh().await),
                log => drop(catalog.refresh_log(log).await),
            }
        });
    }

    pub async fn run_polls(self) {
        let mut is_failing = false;
        loop {
            tokio::time::sleep(POLL).await;
            self.look_at(LogId::AUDIT);
            match self.catalog.stale_logs().await {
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
