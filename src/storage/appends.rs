//! Small appends to the logs of a cluster, which share one statement across namespaces.
//!
//! A writer that takes a lease learns the head first, and so needs two round trips and a commit of
//! its own. An [`Append`] is instead made on the head that its node already knows. It is stored only
//! if the log is still there and nobody holds its lock, so a busy log delays no other. Otherwise
//! its writer starts again with a lease.
//!
//! Each worker gathers its appends in one of a few *queues*, and each queue has a connection of its
//! own. So unless workers outnumber the queues, a group is sent and answered on a single thread.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::database::{APPEND_QUEUES, Cell};
use super::lease::settle;
use super::logs::{self, Point, Record, SharedHead};
use super::{LogId, Result, Row, Statement, StorageError, Store, statement};
use crate::grouping::Grouping;

/// A larger record gains little from a group, and would slow the others in it.
const LARGEST_RECORD_BYTES: usize = 16 << 10;
const GROUP_BYTES: usize = 256 << 10;
/// After this long, a group may be stuck on a silent connection, so no more appends queue behind it.
const STALLED: Duration = Duration::from_millis(250);

/// The inner `SELECT` hides the arrays' length from the planner, which then plans only once. It can
/// use no index for `IS NOT DISTINCT`, so it finds each log by its id.
const APPEND: &str = "WITH unchanged AS ( \
        SELECT new.* FROM unnest((SELECT ?1::int8[]), ?2::int8[], ?3::int8[], ?4::int8[], \
            ?5::int8[], ?6::bytea[], ?7::bytea[], ?8::int8[], ?9::int8[], ?10::int8[]) \
            AS new(log, seq, position, events, checksum, body, summary, old_seq, old_position, version), \
        LATERAL (SELECT FROM logs WHERE id = new.log AND tableoid::text = ?11 \
            AND (logs.seq, logs.position, entry_version) \
                IS NOT DISTINCT FROM (old_seq, old_position, version) \
            FOR UPDATE SKIP LOCKED) AS locked), \
    inserted AS (INSERT INTO records (log, seq, position, events, checksum, body) \
        SELECT log, seq, position, events, checksum, body FROM unchanged) \
    UPDATE logs SET (seq, position, summary) = (new.seq, new.position, new.summary) \
    FROM unchanged AS new WHERE id = new.log AND id = ANY((SELECT ?1)::int8[]) RETURNING id";

#[derive(Clone)]
pub struct Append {
    pub log: LogId,
    /// The head and the version of the catalog entry that the record was made for. No records may
    /// lie beyond that head, which holds once this node has appended with a lease.
    pub head: Point,
    pub entry_version: usize,
    pub record: Record,
    pub summary: Vec<u8>,
}

pub(super) struct Appends([Arc<Grouping<Append, Result<bool>>>; APPEND_QUEUES]);

impl Default for Appends {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Grouping::new(GROUP_BYTES)))
    }
}

fn queue_of_this_thread() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static QUEUE: usize = THREADS.fetch_add(1, Ordering::Relaxed) % APPEND_QUEUES);
    QUEUE.with(|queue| *queue)
}

impl Store {
    /// Returns whether it was stored. A node may have only one under way for each log.
    pub async fn try_append(&self, append: Append) -> Result<bool> {
        let queue = queue_of_this_thread();
        let grouping = &self.shared.appends.0[queue];
        if append.record.body.len() > LARGEST_RECORD_BYTES || grouping.time_under_way() > STALLED {
            return Ok(false);
        }
        let (bytes, store) = (append.record.body.len() + append.summary.len(), self.clone());
        let commit = async move |group| store.append_group(queue, group).await;
        let outcome = grouping.join(append.clone(), bytes, commit).await;
        let is_stored = match outcome.unwrap_or_else(|| Err(interrupted())) {
            Err(doubt @ StorageError::InDoubt(_)) => {
                let finish = async || self.finish_append(append.clone()).await;
                Box::pin(settle(doubt.clone(), finish)).await?.ok_or(doubt)?
            }
            outcome => outcome?,
        };
        if is_stored {
            self.announce(append.log);
        }
        Ok(is_stored)
    }

    async fn append_group(&self, queue: usize, group: Vec<Append>) -> Vec<Result<bool>> {
        let logs = Vec::from_iter(group.iter().map(|append| append.log));
        let stored = async {
            let committed = self.database().commit_alone(queue, append_all(group)).await;
            let mut found = committed.inspect_err(|error| self.health.fail(error, 0))?.found;
            found.iter_mut().map(Row::take).collect::<Result<HashSet<LogId>>>()
        };
        let stored = stored.await;
        let outcome =
            |log| stored.as_ref().map(|stored| stored.contains(log)).map_err(Clone::clone);
        logs.iter().map(outcome).collect()
    }

    /// For an append in doubt, whose statement may still be on its way. So if the log is as the
    /// append expects, this stores it, after which that statement can't.
    async fn finish_append(&self, append: Append) -> Result<Option<bool>> {
        let Append { log, head, entry_version, record, summary } = append;
        let lease = self.lease(log).await?;
        let is_unchanged = matches!(&lease.shared_head,
            SharedHead::At(now) if (now.point, now.entry_version) == (head, Some(entry_version)));
        if !is_unchanged {
            return lease.confirm(head, record.point, record.checksum()).await;
        }
        lease.append(head, vec![record], summary, Vec::new()).await.map(|()| Some(true))
    }
}

fn append_all(group: Vec<Append>) -> Statement {
    let mut columns = <[Vec<Cell>; 10]>::default();
    for Append { log, head, entry_version, record, summary } in group {
        let rest = [summary.into(), head.seq.into(), head.position.into(), entry_version.into()];
        let cells = logs::cells(log, record).into_iter().chain(rest);
        columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
    }
    Statement { parameters: columns.map(Cell::List).into(), ..statement!(APPEND) }
}

fn interrupted() -> StorageError {
    StorageError::InDoubt("the commit was interrupted".into())
}
