//! The handle through which all statements reach the back end.

use std::collections::HashSet;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit};

use super::appends::Appends;
use super::database::{Committed, Purpose, Transaction};
use super::health::Health;
use super::{Database, LogId, Result, Row, Statement, StorageError};
use crate::tenants::{Turn, take_turn};

/// One statement costs storage about as much as writing this many bytes.
const STATEMENT_COST: usize = 512;

/// A handle to the stored data. Clones are cheap.
#[derive(Clone)]
pub struct Store {
    pub(super) shared: Arc<Shared>,
    pub(super) health: Arc<Health>,
    /// Set in the handle of a lease in a cluster, which does all its work in this transaction.
    pub(super) transaction: Option<Arc<HeldTransaction>>,
    pub(super) purpose: Purpose,
}

pub(super) struct Shared {
    database: ArcSwap<Box<dyn Database>>,
    pub(super) lock_queues: LockQueues,
    pub(super) appends: Appends,
    /// The images that this process is still writing, which the janitor must leave alone.
    pub(super) staging: Mutex<HashSet<LogId>>,
    pub(super) has_garbage: Notify,
    /// Rows have been deleted of which the files must keep no trace.
    pub(super) has_erased: Notify,
    /// The logs that have moved, of which other nodes are yet to be told.
    announcements: Mutex<HashSet<LogId>>,
    has_announcements: Notify,
}

/// Many requests may want the row lock of the catalog or of the audit log. They wait here, so that
/// only one of them takes up a connection.
#[derive(Default)]
pub(super) struct LockQueues {
    pub(super) catalog: Arc<tokio::sync::Mutex<()>>,
    pub(super) audit: Arc<tokio::sync::Mutex<()>>,
}

/// The transaction that holds a row lock. It is empty once that has ended.
pub(super) struct HeldTransaction(pub Mutex<Option<Box<dyn Transaction>>>);

impl HeldTransaction {
    pub async fn run(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        let mut transaction = self.take()?;
        let rows = transaction.run(statements).await?;
        *self.0.lock() = Some(transaction);
        Ok(rows)
    }

    pub(super) fn take(&self) -> Result<Box<dyn Transaction>> {
        let ended = || StorageError::Unavailable("the transaction was rolled back".into());
        self.0.lock().take().ok_or_else(ended)
    }
}

/// Waits for the current tenant's turn to commit this much, of which it may have `most_at_once`
/// under way if they are small.
pub async fn commit_turn(
    statements: usize,
    bytes: usize,
    most_at_once: usize,
) -> Option<OwnedSemaphorePermit> {
    take_turn(Turn::commit_of(bytes + statements * STATEMENT_COST, most_at_once)).await
}

impl Store {
    pub(super) fn new(database: impl Database + 'static) -> Self {
        let shared = Shared {
            database: ArcSwap::from_pointee(Box::new(database)),
            lock_queues: LockQueues::default(),
            appends: Appends::default(),
            staging: Mutex::default(),
            has_garbage: Notify::new(),
            has_erased: Notify::new(),
            announcements: Mutex::default(),
            has_announcements: Notify::new(),
        };
        Self {
            shared: shared.into(),
            health: Arc::default(),
            transaction: None,
            purpose: Purpose::Ordinary,
        }
    }

    /// A handle for commits that lead to less data being stored. They work on a full disk.
    pub fn freeing_space(&self) -> Self {
        Self { purpose: Purpose::FreesSpace, ..self.clone() }
    }

    /// Waits until the database server has restarted or failed over, and closes the store. It
    /// works again after [`Store::take_over`].
    pub async fn superseded(&self) {
        self.database().superseded().await;
        self.close().await;
    }

    /// From now on, every handle uses the connections of `reopened`.
    pub fn take_over(&self, reopened: &Self) {
        self.shared.database.store(reopened.database());
    }

    /// Whether other nodes write to it too.
    pub fn is_shared(&self) -> bool {
        self.shared.database.load().is_shared()
    }

    /// Notes that other nodes should look at the log.
    pub fn announce(&self, log: LogId) {
        if self.is_shared() {
            self.shared.announcements.lock().insert(log);
            self.shared.has_announcements.notify_one();
        }
    }

    pub async fn announcements(&self) -> HashSet<LogId> {
        self.shared.has_announcements.notified().await;
        std::mem::take(&mut self.shared.announcements.lock())
    }

    /// Runs the statements atomically, and returns how many rows they changed once that is on disk.
    pub async fn commit(&self, statements: Vec<Statement>) -> Result<u64> {
        Ok(self.commit_and_read(statements).await?.changed)
    }

    pub(super) async fn commit_and_read(
        &self,
        mut statements: Vec<Statement>,
    ) -> Result<Committed> {
        assert!(self.transaction.is_none(), "the holder of a row lock commits through its lease");
        if let Some(first) = statements.first_mut() {
            first.purpose = self.purpose;
        }
        let bytes = statements.iter().map(Statement::bytes).sum();
        let database = self.database();
        let _turn =
            commit_turn(statements.len(), bytes, database.dialect().commits_of_one_tenant).await;
        database.commit(statements).await.inspect_err(|error| self.health.fail(error, bytes))
    }

    /// Writes what nothing refers to yet. Under a row lock, it commits when the lease does.
    pub(super) async fn stage(&self, statements: Vec<Statement>) -> Result<()> {
        match &self.transaction {
            Some(transaction) => transaction.run(statements).await.map(drop),
            None => self.commit(statements).await.map(drop),
        }
    }

    /// Finishes what was handed in, and takes no more.
    pub async fn close(&self) {
        self.database().close().await;
    }

    pub(super) fn database(&self) -> Arc<Box<dyn Database>> {
        self.shared.database.load_full()
    }

    /// The rows of each statement, all from one moment or under this handle's row lock.
    pub(super) async fn query_all(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        match &self.transaction {
            Some(transaction) => transaction.run(statements).await,
            None => {
                let _turn = take_turn(Turn::Query).await;
                self.database().query(statements).await
            }
        }
    }

    pub(super) async fn query<T>(
        &self,
        statement: Statement,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.query_all(vec![statement]).await?;
        rows.into_iter().flatten().map(|mut row| read(&mut row)).collect()
    }
}
