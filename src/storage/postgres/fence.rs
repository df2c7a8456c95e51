//! Keeps a node on the one *run* of PostgreSQL, from a start to the next stop, that its memory was
//! filled from.
//!
//! After a restart or a failover, the same address may lead to data that lacks commits. So a
//! connection that reaches another run is refused, and the node opens the database afresh, as it
//! does at a start.

use std::sync::OnceLock;

use tokio::sync::SetOnce;
use tokio_postgres::Client;

use crate::storage::{Result, StorageError};

const RUN: &str = "SELECT extract(epoch FROM pg_postmaster_start_time()) || '/' || oid \
                   FROM pg_database WHERE datname = current_database()";

#[derive(Default)]
pub struct Fence {
    /// The run that the first connection reached.
    run: OnceLock<String>,
    crossed: SetOnce<()>,
}

impl Fence {
    /// Every new connection to a writable server must pass this before its first use.
    pub async fn admit(&self, connection: &Client) -> Result<()> {
        let run: String = connection.query_one(RUN, &[]).await?.try_get(0)?;
        if *self.run.get_or_init(|| run.clone()) == run {
            return Ok(());
        }
        let _ = self.crossed.set(());
        let cause = "PostgreSQL has restarted or failed over, and its data is being checked";
        Err(StorageError::Unavailable(cause.into()))
    }

    /// Waits until a connection has reached another run.
    pub async fn crossed(&self) {
        self.crossed.wait().await;
    }
}
