//! Carries a running node over a restart or a failover of PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use graphfeed_actors::Seq;

use super::Follower;
use crate::backoff::Backoff;
use crate::config::Secret;
use crate::restore;
use crate::storage::{Result, Seen, Store};

impl Follower {
    /// `watermark` is the one that the data had when this node read it.
    pub async fn run_reopenings(self, store: Arc<Store>, url: Secret, mut watermark: Seq) {
        loop {
            store.superseded().await;
            tracing::warn!("PostgreSQL has restarted or failed over, so its data is checked");
            let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));
            let mut last_failure = String::new();
            watermark = loop {
                match self.reopen(&store, &url, watermark).await {
                    Ok(watermark) => break watermark,
                    Err(error) if error.to_string() == last_failure => {}
                    Err(error) => {
                        tracing::error!(%error, "the database can't be opened again yet");
                        last_failure = error.to_string();
                    }
                }
                tokio::time::sleep(backoff.next_pause()).await;
            };
            tracing::info!("the database is open again");
        }
    }

    /// Returns the data's watermark, which differs from `known` if commits may have been lost.
    async fn reopen(&self, store: &Store, url: &Secret, known: Seq) -> Result<Seq> {
        let reopened = Store::open_postgres(url.reveal()).await?;
        let seen = Seen {
            logs: self.catalog.registry.positions(),
            audit_head: self.audit.feed().head().seq,
        };
        // If another node has found the loss already, this node's positions are of the lost
        // history.
        let is_found = reopened.watermark().await? > known;
        restore::prepare(&reopened, (!is_found).then_some(&seen)).await?;
        let watermark = reopened.watermark().await?;
        if watermark != known {
            self.audit.start_over(&reopened).await?;
            self.catalog.registry.start_over().await;
        }
        store.take_over(&reopened);
        Ok(watermark)
    }
}
