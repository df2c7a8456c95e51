//! The right to append to a log.
//!
//! In a cluster it is the log's row lock, held by a transaction. The holder does all its work in
//! that transaction, through [`Lease::store`], so it never waits for a second connection. A single
//! server has the right anyway. There a lease locks nothing, and staged records are committed but
//! lie beyond the head.
//!
//! Whoever takes several locks takes them in this order: namespaces, the audit log, the catalog.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};

use super::database::{Committed, Purpose};
use super::logs::{self, Point, Record, SharedHead};
use super::store::HeldTransaction;
use super::{LogId, Result, Row, Statement, StorageError, Store, statement};
use crate::tenants::{Turn, take_turn};

/// How long a writer tries to learn what became of a commit.
const SETTLING: Duration = Duration::from_secs(5);
const SETTLING_PAUSE: Duration = Duration::from_millis(100);
const QUEUE_DEADLINE: Duration = Duration::from_secs(30);

pub struct Lease {
    store: Store,
    log: LogId,
    _place_in_queue: Option<(Option<OwnedSemaphorePermit>, OwnedMutexGuard<()>)>,
    /// Where other nodes had left the log when the lock was taken.
    pub shared_head: SharedHead,
}

/// Waits, with a deadline, behind other requests of this node that may be waiting for a row lock.
/// Without the deadline, each would wait for the lock timeouts of all those before it.
pub async fn queue_for<T>(place: impl Future<Output = T>) -> Result<T> {
    let too_long = |_| {
        let seconds = QUEUE_DEADLINE.as_secs();
        StorageError::Unavailable(format!("earlier writes have held a lock for over {seconds} s"))
    };
    tokio::time::timeout(QUEUE_DEADLINE, place).await.map_err(too_long)
}

/// Tries until it has learned what became of a commit in `doubt`, or the time is up.
pub(super) async fn settle<T>(
    doubt: StorageError,
    attempt: impl AsyncFn() -> Result<T>,
) -> Result<T> {
    let repeat = async {
        loop {
            match attempt().await {
                Ok(outcome) => return outcome,
                Err(_) => tokio::time::sleep(SETTLING_PAUSE).await,
            }
        }
    };
    tokio::time::timeout(SETTLING, repeat).await.map_err(|_| doubt)
}

impl Store {
    pub async fn lease(&self, log: LogId) -> Result<Lease> {
        if !self.is_shared() {
            return Ok(Lease {
                store: self.clone(),
                log,
                _place_in_queue: None,
                shared_head: SharedHead::NotShared,
            });
        }
        Box::pin(self.lock(log, logs::lock_row(log))).await
    }

    /// A lease of the catalog that also locks every other log.
    pub async fn lease_everything(&self) -> Result<Lease> {
        self.lock(LogId::CATALOG, statement!("SELECT id FROM logs ORDER BY id DESC FOR UPDATE"))
            .await
    }

    async fn lock(&self, log: LogId, rows: Statement) -> Result<Lease> {
        let queue = match log {
            LogId::CATALOG => Some(&self.shared.lock_queues.catalog),
            LogId::AUDIT => Some(&self.shared.lock_queues.audit),
            _ => None,
        };
        let mut lease = Lease {
            store: self.clone(),
            log,
            _place_in_queue: None,
            shared_head: SharedHead::NotShared,
        };
        if let Some(queue) = queue {
            let place =
                async { (take_turn(Turn::SharedLock).await, queue.clone().lock_owned().await) };
            lease._place_in_queue = Some(queue_for(place).await?);
        }
        let begun = self.database().begin(rows, logs::select_head(log)).await?;
        if let Some((transaction, mut rows)) = begun {
            let head = rows.first_mut().map(logs::read_head).transpose()?;
            lease.store.transaction = Some(Arc::new(HeldTransaction(Some(transaction).into())));
            lease.shared_head = head.map_or(SharedHead::Dropped, |(_, head)| SharedHead::At(head));
        }
        Ok(lease)
    }

    /// Runs `commit`, which must be safe to repeat. If its outcome is in doubt in a cluster, it is
    /// run again until it succeeds or the time is up.
    pub async fn settle_by_repeating<T>(&self, commit: impl AsyncFn() -> Result<T>) -> Result<T> {
        match commit().await {
            Err(doubt @ StorageError::InDoubt(_)) if self.is_shared() => {
                settle(doubt, commit).await
            }
            outcome => outcome,
        }
    }

    /// As [`Store::commit`], for statements that are safe to repeat. It tells of the last try.
    pub async fn commit_repeatable(&self, statements: Vec<Statement>) -> Result<Committed> {
        if !self.is_shared() {
            return self.commit_and_read(statements).await;
        }
        self.settle_by_repeating(async || self.commit_and_read(statements.clone()).await).await
    }
}

impl Lease {
    /// The handle through which the holder reads and stages.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether another node may have held this lease before.
    pub fn may_follow_another_node(&self) -> bool {
        !matches!(self.shared_head, SharedHead::NotShared)
    }

    /// Takes the audit log's lock now, for a commit that will also need the catalog's.
    pub async fn extend_to_audit_log(&self) -> Result<()> {
        self.lock_too(LogId::AUDIT).await
    }

    /// Also takes the catalog's lock. Other nodes are then told that the catalog has changed.
    pub async fn extend_to_catalog(&mut self) -> Result<()> {
        self.lock_too(LogId::CATALOG).await?;
        self.log = LogId::CATALOG;
        Ok(())
    }

    async fn lock_too(&self, log: LogId) -> Result<()> {
        if let Some(transaction) = &self.store.transaction {
            transaction.run(vec![logs::lock_row(log)]).await?;
        }
        Ok(())
    }

    /// Lets the commit work on a full disk, as with [`Store::freeing_space`].
    pub fn frees_space(&mut self) {
        self.store.purpose = Purpose::FreesSpace;
    }

    /// Writes records that follow `after`, one at a time, with other tenants' commits in between.
    /// They count once [`Lease::append`] has moved the head past them.
    pub async fn stage(&self, after: Point, records: Vec<Record>) -> Result<()> {
        let mut is_first = true;
        for record in records {
            let discard =
                std::mem::take(&mut is_first).then(|| logs::discard_after(self.log, after));
            let insert = logs::insert(self.log, record);
            self.store.stage(discard.into_iter().chain([insert]).collect()).await?;
        }
        Ok(())
    }

    /// Appends the records after `head`, or after those that were staged up to there, atomically
    /// with the other statements. The last record moves the head.
    pub async fn append(
        self,
        head: Point,
        mut records: Vec<Record>,
        summary: Vec<u8>,
        others: Vec<Statement>,
    ) -> Result<()> {
        let log = self.log;
        let Some(last) = records.pop() else {
            return if others.is_empty() { Ok(()) } else { self.commit(others).await.map(drop) };
        };
        let mut statements =
            Vec::from_iter(records.is_empty().then(|| logs::discard_after(log, head)));
        self.stage(head, records).await?;
        let (point, checksum) = (last.point, last.checksum());
        statements.extend(
            [logs::insert(log, last), logs::set_head(log, point, Some(summary))]
                .into_iter()
                .chain(others),
        );
        let store = Store { transaction: None, ..self.store.clone() };
        match self.commit(statements).await {
            // SQLite's doubt is about what a restart will find, which no read can settle.
            Err(StorageError::InDoubt(cause)) if store.is_shared() => {
                // Getting the lock means that the transaction has ended.
                let look = async || store.lease(log).await?.confirm(head, point, checksum).await;
                let doubt = StorageError::InDoubt(cause.clone());
                let is_stored = Box::pin(settle(doubt.clone(), look)).await?.ok_or(doubt)?;
                is_stored.then_some(()).ok_or(StorageError::Unavailable(cause))
            }
            outcome => outcome.map(drop),
        }
    }

    /// Whether the log has the record that a commit in doubt wrote after `head`. If so, the lease
    /// commits, which shows that a synchronous standby has the record too. It is `None` if the log
    /// has been dropped or pruned since, and can't tell.
    pub(super) async fn confirm(
        self,
        head: Point,
        point: Point,
        checksum: i64,
    ) -> Result<Option<bool>> {
        if matches!(&self.shared_head, SharedHead::At(now) if now.point.position < point.position) {
            return Ok(Some(false));
        }
        let select = "SELECT checksum FROM records \
            WHERE log = ?1 AND (seq, position) > (?2, ?3) AND position = ?4 ORDER BY seq LIMIT 1";
        let select = statement!(select, self.log, head.seq, head.position, point.position);
        let is_stored =
            self.store.query(select, Row::take::<i64>).await?.pop().map(|it| it == checksum);
        if is_stored == Some(true) {
            self.commit(Vec::new()).await?;
        }
        Ok(is_stored)
    }

    /// Returns how many rows the statements changed.
    pub async fn commit(self, statements: Vec<Statement>) -> Result<u64> {
        let Some(transaction) = &self.store.transaction else {
            return self.store.commit(statements).await;
        };
        let committed = transaction.take()?.commit(statements).await;
        let changed = committed.inspect_err(|error| self.store.health.fail(error, 0))?.changed;
        self.store.announce(self.log);
        Ok(changed)
    }
}

impl Drop for Lease {
    /// Rolls back, even if a clone of the handle lives on.
    fn drop(&mut self) {
        drop(self.store.transaction.as_ref().map(|transaction| transaction.take()));
    }
}
