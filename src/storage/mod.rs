//! What is stored, in SQL that both SQLite and PostgreSQL run. docs/storage.md has the format.
//!
//! [`Database`] is all that a back end implements. The other files each know a few tables, and
//! nothing of what the bytes in them mean.

pub mod audit;
pub mod catalog;
mod database;
mod health;
pub mod images;
mod janitor;
mod lease;
mod lineage;
pub mod logs;
mod postgres;
mod schema;
mod sqlite;
mod transfer;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use database::{Database, Row, statement};
pub use database::{Statement, StorageError};
use health::Health;
pub use lease::Lease;
use lease::{HeldTransaction, LockQueues};
pub use lineage::{Lineage, Seen, set_watermark};
use logs::LogId;
use parking_lot::Mutex;
pub use sqlite::{backup, check_exists};
use tokio::sync::Notify;

pub type Result<T, E = StorageError> = std::result::Result<T, E>;

/// A handle to the stored data. Clones are cheap.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    health: Arc<Health>,
    /// Set in the handle of a [`Lease`] in a cluster, which does all its work in this transaction.
    transaction: Option<Arc<HeldTransaction>>,
    frees_space: bool,
}

struct Shared {
    database: ArcSwap<Box<dyn Database>>,
    lock_queues: LockQueues,
    /// The images that this process is still writing, which the janitor must leave alone.
    staging: Mutex<HashSet<LogId>>,
    has_garbage: Notify,
    /// The logs that have moved, of which other nodes are yet to be told.
    announcements: Mutex<HashSet<LogId>>,
    has_announcements: Notify,
}

impl Store {
    pub fn open_directory(directory: &Path) -> Result<Self> {
        sqlite::Sqlite::open(directory).map(Self::new)
    }

    pub fn in_memory() -> Result<Self> {
        sqlite::Sqlite::in_memory().map(Self::new)
    }

    pub async fn open_postgres(url: &str) -> Result<Self> {
        postgres::Postgres::open(url).await.map(Self::new)
    }

    fn new(database: impl Database + 'static) -> Self {
        let shared = Shared {
            database: ArcSwap::from_pointee(Box::new(database)),
            lock_queues: LockQueues::default(),
            staging: Mutex::default(),
            has_garbage: Notify::new(),
            announcements: Mutex::default(),
            has_announcements: Notify::new(),
        };
        Self {
            shared: shared.into(),
            health: Arc::default(),
            transaction: None,
            frees_space: false,
        }
    }

    /// A handle for commits that lead to less data being stored. They work on a full disk.
    pub fn freeing_space(&self) -> Self {
        Self { frees_space: true, ..self.clone() }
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
    pub async fn commit(&self, mut statements: Vec<Statement>) -> Result<u64> {
        assert!(self.transaction.is_none(), "the holder of a row lock commits through its lease");
        if let Some(first) = statements.first_mut() {
            first.frees_space = self.frees_space;
        }
        let bytes = statements.iter().map(Statement::bytes).sum();
        self.database().commit(statements).await.inspect_err(|error| self.health.fail(error, bytes))
    }

    /// Writes what nothing refers to yet. Under a row lock, it commits when the lease does.
    async fn stage(&self, statements: Vec<Statement>) -> Result<()> {
        match &self.transaction {
            Some(transaction) => transaction.run(statements).await.map(drop),
            None => self.commit(statements).await.map(drop),
        }
    }

    /// A value that is fixed at the first start, such as the server's identity.
    pub async fn constant(&self, key: &str, first_value: String) -> Result<String> {
        let insert = "INSERT INTO meta (key, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        let inserted = self.commit(vec![statement!(insert, key, first_value)]).await;
        match self.get(key).await? {
            // A full disk refuses the insert, which matters only at the first start.
            Some(value) => Ok(value),
            None => inserted.and(Err(StorageError::Damaged(format!("{key} is missing")))),
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<String>> {
        let read = statement!("SELECT value FROM meta WHERE key = ?1", key);
        self.query(read, |row| row.take()).await.map(|mut values| values.pop())
    }

    /// The keys that start with `folder/`, less that start, and their values.
    pub async fn list(&self, folder: &str) -> Result<Vec<(String, String)>> {
        let prefix = format!("{folder}/");
        let select = "SELECT key, value FROM meta WHERE substr(key, 1, length(?1)) = ?1";
        self.query(statement!(select, prefix.as_str()), |row| {
            Ok((row.take::<String>()?.split_off(prefix.len()), row.take()?))
        })
        .await
    }

    /// Finishes what was handed in, and takes no more.
    pub async fn close(&self) {
        self.database().close().await;
    }

    fn database(&self) -> Arc<Box<dyn Database>> {
        self.shared.database.load_full()
    }

    /// The rows of each statement, all from one moment or under this handle's row lock.
    async fn query_all(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        match &self.transaction {
            Some(transaction) => transaction.run(statements).await,
            None => self.database().query(statements).await,
        }
    }

    async fn query<T>(
        &self,
        statement: Statement,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.query_all(vec![statement]).await?;
        rows.into_iter().flatten().map(|mut row| read(&mut row)).collect()
    }
}

/// Sets a value that [`Store::get`] reads.
pub fn put(key: &str, value: String) -> Statement {
    statement!(
        "INSERT INTO meta (key, value) VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2",
        key,
        value
    )
}

pub fn delete(key: &str) -> Statement {
    statement!("DELETE FROM meta WHERE key = ?1", key)
}

/// The form of record bodies and headers: postcard.
pub fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("stored types have a known length")
}

pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|error| StorageError::Damaged(format!("a record can't be decoded: {error}")))
}
