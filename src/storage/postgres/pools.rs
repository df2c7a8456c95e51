//! The pools of connections.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use deadpool::Runtime;
use deadpool::managed::{self, Manager, Metrics, PoolError, RecycleError, RecycleResult};
use parking_lot::Mutex;

use super::address::Address;
use super::connection::Connection;
use super::error::{no_answer, unavailable};
use super::fence::Fence;
use crate::storage::database::APPEND_QUEUES;
use crate::storage::{Result, StorageError};

const WAIT_FOR_A_CONNECTION: Duration = Duration::from_secs(10);

pub type Pool = managed::Pool<Connector>;
pub type Pooled = managed::Object<Connector>;

/// Each kind of work has its own pool. So transactions that wait for a row lock hold up neither
/// reads nor other commits, nor the trial writes that show whether the node is ready.
pub struct Pools {
    pub locks: Pool,
    pub commits: Pool,
    pub reads: Pool,
    pub trials: Pool,
    /// Each has one connection, whose socket belongs to the thread that opened it.
    appends: [Pool; APPEND_QUEUES],
    /// How many commits are past their deadline, and may still be running.
    pub overdue_commits: AtomicUsize,
    connector: Connector,
}

#[derive(Clone)]
pub struct Connector {
    address: Arc<Address>,
    fence: Arc<Fence>,
    /// No connection from before this moment is used again.
    retired: Arc<Mutex<Instant>>,
}

impl Pools {
    pub fn new(address: Address, fence: Arc<Fence>) -> Self {
        let retired = Arc::new(Mutex::new(Instant::now()));
        let connector = Connector { address: Arc::new(address), fence, retired };
        let pool = |size| {
            Pool::builder(connector.clone())
                .max_size(size)
                .runtime(Runtime::Tokio1)
                .wait_timeout(Some(WAIT_FOR_A_CONNECTION))
                .build()
                .expect("the pool has a runtime")
        };
        let [locks, commits, reads, trials] = [16, 4, 6, 1].map(pool);
        let (appends, overdue_commits) = ([1; APPEND_QUEUES].map(pool), AtomicUsize::new(0));
        Self { locks, commits, reads, trials, appends, overdue_commits, connector }
    }

    /// The queue's own pool, unless a commit in doubt still has that connection.
    pub fn for_appends(&self, queue: usize) -> &Pool {
        let status = self.appends[queue].status();
        if status.size > status.available { &self.locks } else { &self.appends[queue] }
    }

    /// Takes a connection from one of these pools.
    pub async fn take(&self, pool: &Pool) -> Result<Pooled> {
        let taken = pool.get().await.inspect_err(|_| self.close_retired());
        taken.map_err(|error| match error {
            PoolError::Backend(error) => error,
            PoolError::Timeout(_) => {
                unavailable(format!("all connections stayed busy for {WAIT_FOR_A_CONNECTION:?}"))
            }
            _ => unavailable("the connections are closed"),
        })
    }

    /// Stops using all present connections. When one finds its server silent or read-only, the
    /// others lead to that same server.
    pub fn retire_connections(&self) {
        self.connector.retire_connections();
        self.close_retired();
    }

    fn close_retired(&self) {
        for pool in self.all() {
            drop(pool.retain(|_, metrics| !self.connector.is_retired(&metrics)));
        }
    }

    pub fn close(&self) {
        self.all().for_each(Pool::close);
    }

    fn all(&self) -> impl Iterator<Item = &Pool> {
        [&self.locks, &self.commits, &self.reads, &self.trials].into_iter().chain(&self.appends)
    }
}

impl Connector {
    fn retire_connections(&self) {
        *self.retired.lock() = Instant::now();
    }

    fn is_retired(&self, connection: &Metrics) -> bool {
        connection.created <= *self.retired.lock()
    }
}

impl Manager for Connector {
    type Type = Connection;
    type Error = StorageError;

    async fn create(&self) -> Result<Connection> {
        // Boxed, since it is large and the future of every statement would hold it.
        let connecting = Box::pin(self.address.connect(Connection::accept));
        let connection = connecting.await.map_err(unavailable)?;
        tokio::time::timeout(connection.answer_timeout, self.fence.admit(&connection.client))
            .await
            .map_err(|_| no_answer(connection.answer_timeout))??;
        Ok(connection)
    }

    async fn recycle(
        &self,
        connection: &mut Connection,
        metrics: &Metrics,
    ) -> RecycleResult<StorageError> {
        if connection.has_turned_read_only() {
            self.retire_connections();
        }
        if !connection.client.is_closed() && !self.is_retired(metrics) {
            return Ok(());
        }
        Err(RecycleError::message("it is closed or retired"))
    }
}
