//! What becomes of a connection that is given up in the middle of a transaction.
//!
//! A commit that waits for a synchronous standby is never cancelled, since that would make it
//! visible although the standby lacks it. Closing its connection doesn't end its backend either. So
//! the connection keeps its place in the pool until its backend is done, which keeps backends from
//! piling up. Once the commit is past its deadline it counts as *overdue*, and this node refuses
//! new writes, which would only end in doubt too.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::pools::{Pooled, Pools};
use crate::storage::{Result, Statement, statement};

const PAUSE: Duration = Duration::from_millis(250);

pub const OVERDUE: &str =
    "an earlier commit has not ended; check PostgreSQL and its synchronous standby";

const BACKEND_IS_BUSY: &str = "
    SELECT 'yes' FROM pg_stat_activity WHERE pid = ?1::int8 AND pid <> pg_backend_pid()
        AND wait_event_type IS DISTINCT FROM 'Client'";

/// A connection whose transaction may still be open. Dropping it closes the connection, unless a
/// rollback has succeeded and so made it safe to reuse.
pub struct Abandoned(Option<Pooled>);

impl Abandoned {
    pub fn new(connection: Pooled) -> Self {
        Self(Some(connection))
    }

    pub async fn roll_back(mut self) {
        if let Some(connection) = &self.0
            && let Ok(Ok(())) =
                timeout(connection.answer_timeout, connection.client.batch_execute("ROLLBACK"))
                    .await
        {
            self.0 = None;
        }
    }

    /// Waits until a commit that got no answer has ended, one way or the other. `finds_any` runs a
    /// query on another connection, and tells whether it found a row.
    pub async fn outwait_commit<Found: Future<Output = Result<bool>>>(
        self,
        pools: &Pools,
        due: Instant,
        finds_any: impl Fn(Statement) -> Found,
    ) {
        let Some(connection) = &self.0 else { return };
        let answered = async {
            // If the connection is broken, its backend may still be running the commit.
            if connection.client.batch_execute("ROLLBACK").await.is_err() {
                std::future::pending().await
            }
        };
        let backend_is_done = async {
            // The backend may not have read the commit yet, so the first look comes after a pause.
            loop {
                sleep(PAUSE).await;
                let is_done = matches!(
                    finds_any(statement!(BACKEND_IS_BUSY, connection.backend)).await,
                    Ok(false)
                );
                if is_done || pools.reads.is_closed() {
                    break;
                }
            }
        };
        let refuse_writes = async {
            sleep_until(due).await;
            let _overdue = Overdue::count(pools);
            std::future::pending().await
        };
        tokio::select! {
            () = answered => {}
            () = backend_is_done => {}
            () = refuse_writes => {}
        }
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        drop(self.0.take().map(Pooled::take));
    }
}

/// Counts one commit in `Pools::overdue_commits`, until it is dropped.
struct Overdue<'a>(&'a Pools);

impl<'a> Overdue<'a> {
    fn count(pools: &'a Pools) -> Self {
        if pools.overdue_commits.fetch_add(1, Ordering::Relaxed) == 0 {
            tracing::error!("writes are refused, as {OVERDUE}");
        }
        Self(pools)
    }
}

impl Drop for Overdue<'_> {
    fn drop(&mut self) {
        if self.0.overdue_commits.fetch_sub(1, Ordering::Relaxed) == 1 {
            tracing::info!("no commit is overdue any more");
        }
    }
}
