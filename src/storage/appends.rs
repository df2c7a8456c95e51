//! Small appends to the logs of a cluster, which share a transaction across namespaces.
//!
//! A writer that takes a lease learns the head first, and so has a connection and a commit to
//! itself. An [`Append`] is instead made on the head that its node already knows. It is stored only
//! if the log is still there and nobody holds its lock, so a busy log delays no other. Otherwise
//! its writer starts again with a lease.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::database::{Cell, Transaction};
use super::logs::{self, Point, Record};
use super::{LogId, Result, Row, Statement, StorageError, Store, statement};
use crate::grouping::Grouping;

/// A larger record gains little from a group, and would slow the others in it.
const LARGEST_RECORD_BYTES: usize = 16 << 10;
const GROUP_BYTES: usize = 256 << 10;
const GROUPS_AT_ONCE: usize = 1;

const LOCK: &str = "SELECT id FROM logs WHERE id = ANY(?1) FOR UPDATE SKIP LOCKED";
/// It is apart from the lock, so that it sees all that the lock's last holder committed.
const READ: &str = "SELECT id, seq, position, (SELECT version FROM namespaces WHERE log = id) \
    FROM logs WHERE id = ANY(?1)";
const WRITE: &str = "WITH new(log, seq, position, events, checksum, body, summary) AS ( \
        SELECT * FROM unnest(?1::int8[], ?2::int8[], ?3::int8[], ?4::int8[], ?5::int8[], \
            ?6::bytea[], ?7::bytea[])), \
    inserted AS (INSERT INTO records (log, seq, position, events, checksum, body) \
        SELECT log, seq, position, events, checksum, body FROM new) \
    UPDATE logs SET (seq, position, summary) = \
        (SELECT seq, position, summary FROM new WHERE log = id) WHERE id = ANY(?1)";

pub struct Append {
    pub log: LogId,
    /// The head and the version of the catalog entry that the record was made for. No records may
    /// lie beyond that head, which holds once this node has appended with a lease.
    pub head: Point,
    pub entry_version: usize,
    pub record: Record,
    pub summary: Vec<u8>,
}

pub(super) struct Appends(Arc<Grouping<Append, Result<bool>>>);

impl Default for Appends {
    fn default() -> Self {
        Self(Grouping::new(GROUP_BYTES, GROUPS_AT_ONCE))
    }
}

impl Store {
    /// Returns whether it was stored. A node may have only one under way for each log.
    pub async fn try_append(&self, append: Append) -> Result<bool> {
        let Append { log, record, summary, .. } = &append;
        if record.body.len() > LARGEST_RECORD_BYTES {
            return Ok(false);
        }
        let (log, point, checksum) = (*log, record.point, record.checksum());
        let (bytes, store) = (record.body.len() + summary.len(), self.clone());
        let commit = async move |group| store.append_group(group).await;
        let outcome = self.shared.appends.0.join(append, bytes, commit).await;
        match outcome.unwrap_or_else(|| Err(StorageError::InDoubt("it was interrupted".into()))) {
            Ok(false) => return Ok(false),
            outcome => self.settle(outcome.map(drop), log, point, checksum).await?,
        }
        self.announce(log);
        Ok(true)
    }

    async fn append_group(&self, mut group: Vec<Append>) -> Vec<Result<bool>> {
        let logs = Vec::from_iter(group.iter().map(|append| append.log));
        let transaction = match self.lock_unchanged(&mut group).await {
            Ok(_) if group.is_empty() => return vec![Ok(false); logs.len()],
            Ok(transaction) => transaction,
            Err(error) => return vec![Err(error); logs.len()],
        };
        let locked = HashSet::<_>::from_iter(group.iter().map(|append| append.log));
        let committed = transaction.commit(vec![write(group)]).await;
        let stored = committed.map(|_| true).inspect_err(|error| self.health.fail(error, 0));
        logs.iter()
            .map(|log| if locked.contains(log) { stored.clone() } else { Ok(false) })
            .collect()
    }

    /// Keeps only the appends whose logs it has locked, and found as they expect.
    async fn lock_unchanged(&self, group: &mut Vec<Append>) -> Result<Box<dyn Transaction>> {
        let logs = Cell::from_iter(group.iter().map(|append| append.log));
        let queries = vec![statement!(LOCK, logs.clone()), statement!(READ, logs)];
        let begun = self.database().begin(queries).await?;
        let (transaction, mut rows) = begun.expect("only a shared database gets appends");
        let locked = rows[0].iter_mut().map(Row::take).collect::<Result<HashSet<LogId>>>()?;
        let read = |row: &mut Row| Ok((row.take()?, (logs::read_point(row)?, row.take()?)));
        let found = rows[1].iter_mut().map(read).collect::<Result<HashMap<LogId, _>>>()?;
        group.retain(|Append { log, head, entry_version, .. }| {
            locked.contains(log) && found.get(log) == Some(&(*head, Some(*entry_version)))
        });
        Ok(transaction)
    }
}

fn write(group: Vec<Append>) -> Statement {
    let mut columns = <[Vec<Cell>; 7]>::default();
    for Append { log, record, summary, .. } in group {
        let cells = logs::cells(log, record).into_iter().chain([summary.into()]);
        columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
    }
    Statement { parameters: columns.map(Cell::List).into(), ..statement!(WRITE) }
}
