//! Refuses a write while an earlier commit is stuck, since the new one would only get stuck too.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::abandoned::OVERDUE;
use super::error::unavailable;
use super::pools::Pools;
use super::session::Session;
use crate::storage::{Result, statement};

const LONG_WAITS_FOR_THE_STANDBY: &str = "
    SELECT 'yes' FROM pg_stat_activity WHERE wait_event = 'SyncRep'
        AND datname = current_database() AND usename = session_user
        AND query_start < now() - ?1::int8 * interval '1 second'";

pub fn refuse_if_a_commit_is_overdue(pools: &Pools) -> Result<()> {
    if pools.overdue_commits.load(Ordering::Relaxed) == 0 {
        return Ok(());
    }
    Err(unavailable(OVERDUE))
}

/// Looks at the commits of all nodes, so that a trial write doesn't join those that are stuck.
pub async fn refuse_if_the_standby_is_late(pools: &Arc<Pools>, patience: Duration) -> Result<()> {
    let seconds = patience.as_secs() as i64;
    if Session::finds_any(pools, statement!(LONG_WAITS_FOR_THE_STANDBY, seconds)).await? {
        let cause = format!("a commit has waited over {seconds} s for the synchronous standby");
        return Err(unavailable(cause));
    }
    Ok(())
}
