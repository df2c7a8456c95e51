//! The right to append to a log.
//!
//! In a cluster it is the log's row lock, held by a transaction. A single server has that right
//! anyway, so there it is nothing, and staged records are committed but lie beyond the head.

use std::time::Duration;

use super::database::Transaction;
use super::logs::{self, Head, LogId, Point, Record};
use super::{Result, Statement, StorageError, Store, statement};

/// How long a writer tries to learn what became of a commit.
const SETTLING: Duration = Duration::from_secs(5);
const SETTLING_PAUSE: Duration = Duration::from_millis(100);

pub struct Lease<'a> {
    store: &'a Store,
    log: LogId,
    transaction: Option<Box<dyn Transaction>>,
    /// In a cluster: where other nodes have left the log, or `Some(None)` if they dropped it.
    pub shared_head: Option<Option<Head>>,
}

impl Store {
    pub async fn lease(&self, log: LogId) -> Result<Lease<'_>> {
        let mut lease = Lease { store: self, log, transaction: None, shared_head: None };
        if self.is_shared()
            && let Some((transaction, mut rows)) =
                self.database.begin(logs::select_row(log), logs::select_head(log)).await?
        {
            let head = rows.first_mut().map(logs::read_head).transpose()?;
            (lease.transaction, lease.shared_head) =
                (Some(transaction), Some(head.map(|(_, head)| head)));
        }
        Ok(lease)
    }

    /// As [`Store::commit`], for statements that do no harm twice. If the outcome is in doubt,
    /// running them again settles it.
    pub async fn commit_repeatable(&self, statements: Vec<Statement>) -> Result<()> {
        let again = if self.is_shared() { statements.clone() } else { Vec::new() };
        match self.commit(statements).await {
            Err(doubt @ StorageError::InDoubt(_)) => {
                let repeat = async {
                    while self.commit(again.clone()).await.is_err() {
                        tokio::time::sleep(SETTLING_PAUSE).await;
                    }
                };
                tokio::time::timeout(SETTLING, repeat).await.map_err(|_| doubt)
            }
            outcome => outcome.map(drop),
        }
    }

    /// Whether the record committed. Getting the lock means that its transaction has ended.
    async fn settle(&self, log: LogId, point: Point, checksum: i64) -> bool {
        let select = "SELECT checksum FROM records WHERE log = ?1 AND seq = ?2 AND position = ?3";
        loop {
            if let Ok(_lock) = self.lease(log).await
                && let Ok(found) = self
                    .query(statement!(select, log, point.seq, point.position), |row| {
                        row.take::<i64>()
                    })
                    .await
            {
                return found == [checksum];
            }
            tokio::time::sleep(SETTLING_PAUSE).await;
        }
    }
}

impl Lease<'_> {
    /// Appends the records after `head`, atomically with the other statements. They are written
    /// one at a time, with other tenants' commits in between, and the last moves the head.
    pub async fn append(
        mut self,
        head: Point,
        mut records: Vec<Record>,
        others: Vec<Statement>,
    ) -> Result<()> {
        let (store, log) = (self.store, self.log);
        let Some(last) = records.pop() else {
            return if others.is_empty() { Ok(()) } else { self.commit(others).await };
        };
        let mut statements = vec![logs::discard_after(log, head)];
        for record in records {
            statements.push(logs::insert(log, record));
            self.stage(std::mem::take(&mut statements)).await?;
        }
        let (point, checksum) = (last.point, last.checksum());
        statements.extend(
            [logs::insert(log, last), logs::set_head(log, point)].into_iter().chain(others),
        );
        match self.commit(statements).await {
            Err(StorageError::InDoubt(cause)) => {
                match tokio::time::timeout(SETTLING, store.settle(log, point, checksum)).await {
                    Ok(true) => Ok(()),
                    Ok(false) => Err(StorageError::Unavailable(cause)),
                    Err(_) => Err(StorageError::InDoubt(cause)),
                }
            }
            outcome => outcome,
        }
    }

    pub(super) async fn stage(&mut self, statements: Vec<Statement>) -> Result<()> {
        match &mut self.transaction {
            Some(transaction) => transaction.run(statements).await.map(drop),
            None => self.store.commit(statements).await.map(drop),
        }
    }

    pub async fn commit(self, statements: Vec<Statement>) -> Result<()> {
        let Some(transaction) = self.transaction else {
            return self.store.commit(statements).await.map(drop);
        };
        transaction
            .commit(statements)
            .await
            .inspect_err(|error| self.store.health.fail(error, 0))?;
        self.store.announce(self.log);
        Ok(())
    }
}
