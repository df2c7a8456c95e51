//! What becomes of a connection that is given up in the middle of a transaction.
//!
//! A commit that waits for a synchronous standby is never cancelled, since that would make it
//! visible although the standby lacks it. Closing its connection doesn't end its backend either. So
//! it keeps its place in the pool until the backend is done, and backends can't pile up. Once it is
//! overdue, new writes are refused, as they would only end in doubt too.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::pools::{Pooled, Pools};
use super::session::Session;
use super::unavailable;
use crate::storage::{Result, Statement, statement};

const PAUSE: Duration = Duration::from_millis(250);

const OVERDUE: &str =
    "an earlier commit has not ended; check PostgreSQL and its synchronous standby";

const IS_AT_WORK: &str = "
    SELECT 'yes' FROM pg_stat_activity WHERE pid = ?1::int8 AND pid <> pg_backend_pid()
        AND wait_event_type IS DISTINCT FROM 'Client'";

const LONG_WAITS_FOR_THE_STANDBY: &str = "
    SELECT 'yes' FROM pg_stat_activity WHERE wait_event = 'SyncRep'
        AND datname = current_database() AND usename = session_user
        AND query_start < now() - ?1::int8 * interval '1 second'";

/// Unless it is seen to be out of its transaction, it is closed and not reused.
pub struct Unfinished(Option<Pooled>);

impl Unfinished {
    pub fn new(connection: Pooled) -> Self {
        Self(Some(connection))
    }

    pub async fn roll_back(mut self) {
        if let Some(connection) = &self.0
            && let Ok(Ok(())) =
                timeout(connection.patience, connection.client.batch_execute("ROLLBACK")).await
        {
            self.0 = None;
        }
    }

    /// Waits until a commit that got no answer has ended, one way or the other.
    pub async fn outwait_commit(self, pools: Arc<Pools>, due: Instant) {
        let Some(connection) = &self.0 else { return };
        let answered = async {
            // A broken connection says nothing of its backend.
            if connection.client.batch_execute("ROLLBACK").await.is_err() {
                std::future::pending().await
            }
        };
        let backend_is_done = async {
            // The backend may not have read the commit yet, so the first look comes after a pause.
            loop {
                sleep(PAUSE).await;
                let is_done = matches!(
                    finds_any(&pools, statement!(IS_AT_WORK, connection.backend)).await,
                    Ok(false)
                );
                if is_done || pools.reads.is_closed() {
                    break;
                }
            }
        };
        let refuse_writes = async {
            sleep_until(due).await;
            let _overdue = Overdue::count(&pools);
            std::future::pending().await
        };
        tokio::select! {
            () = answered => {}
            () = backend_is_done => {}
            () = refuse_writes => {}
        }
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        drop(self.0.take().map(Pooled::take));
    }
}

pub fn refuse_if_a_commit_is_overdue(pools: &Pools) -> Result<()> {
    if pools.overdue_commits.load(Ordering::Relaxed) == 0 {
        return Ok(());
    }
    Err(unavailable(OVERDUE))
}

/// Looks at the commits of all nodes, so that a trial write doesn't join those that are stuck.
pub async fn refuse_if_the_standby_is_late(pools: &Arc<Pools>, patience: Duration) -> Result<()> {
    let seconds = patience.as_secs() as i64;
    if finds_any(pools, statement!(LONG_WAITS_FOR_THE_STANDBY, seconds)).await? {
        let cause = format!("a commit has waited over {seconds} s for the synchronous standby");
        return Err(unavailable(cause));
    }
    Ok(())
}

async fn finds_any(pools: &Arc<Pools>, query: Statement) -> Result<bool> {
    let session = Session::take(pools, &pools.reads).await?;
    let rows = session.read_at_one_moment(vec![query]).await?;
    Ok(rows.iter().any(|rows| !rows.is_empty()))
}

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
