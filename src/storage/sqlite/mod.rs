//! The embedded back end: one thread writes, and a few connections read beside it.

mod directory;
mod reserve;
mod rows;
mod wal;
mod writer;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
pub use directory::{backup, check_exists};
use parking_lot::Mutex;
use reserve::{DiskSize, Reserve};
use rusqlite::{Connection, ErrorCode};
use tokio::sync::Semaphore;
use wal::Wal;
use writer::WriterThread;

use super::database::{Committed, Dialect, Space};
use super::{Database, Result, Row, Statement, StorageError};
use crate::threads::outcome;

const READERS: usize = 8;

pub struct Sqlite {
    writer: WriterThread,
    wal: Arc<Wal>,
    readers: Arc<Readers>,
    turns_to_read: Arc<Semaphore>,
    /// Keeps a second server out of the directory.
    lock: Mutex<Option<File>>,
    /// For a database in memory, how large it may grow.
    memory_limit: Option<u64>,
}

enum Readers {
    Pool {
        path: PathBuf,
        idle: Mutex<Vec<Connection>>,
    },
    /// A database in memory has only the writer's connection.
    Shared(Arc<Mutex<Connection>>),
}

impl Sqlite {
    pub fn open(directory: &Path) -> Result<Self> {
        let directory::Opened { connection, path, lock, reserve } = directory::open(directory)?;
        let readers = Readers::Pool { path, idle: Mutex::default() };
        Self::new(Arc::new(Mutex::new(connection)), readers, Some(lock), reserve)
    }

    pub fn in_memory(limit_bytes: usize) -> Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        directory::create_tables(&mut connection)?;
        let connection = Arc::new(Mutex::new(connection));
        let readers = Readers::Shared(connection.clone());
        let sqlite = Self::new(connection, readers, None, Reserve::default())?;
        Ok(Self { memory_limit: Some(limit_bytes as u64), ..sqlite })
    }

    fn new(
        writer: Arc<Mutex<Connection>>,
        readers: Readers,
        lock: Option<File>,
        reserve: Reserve,
    ) -> Result<Self> {
        let wal = Arc::new(Wal::of(&writer));
        Ok(Self {
            writer: WriterThread::start(writer, reserve, wal.clone())?,
            wal,
            readers: Arc::new(readers),
            turns_to_read: Arc::new(Semaphore::new(READERS)),
            lock: Mutex::new(lock),
            memory_limit: None,
        })
    }

    /// Waits for the reads under way, and holds up new ones until it is done.
    async fn reset_wal(&self) {
        let all_turns = self.turns_to_read.clone().acquire_many_owned(READERS as u32).await;
        // Another read may have done it meanwhile.
        if all_turns.is_ok() && self.wal.is_reset_due() {
            let wal = self.wal.clone();
            outcome(tokio::task::spawn_blocking(move || {
                let _all_turns = all_turns;
                wal.reset();
            }))
            .await;
        }
    }
}

#[async_trait]
impl Database for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &directory::DIALECT
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn space(&self) -> Option<Space> {
        if let Some(total) = self.memory_limit {
            let available = total.saturating_sub(self.writer.bytes_in_memory());
            return Some(Space { total, available, is_memory: true });
        }
        let DiskSize { total, available } = reserve::disk_size(self.lock.lock().as_ref()?);
        (total > 0).then_some(Space { total, available, is_memory: false })
    }

    async fn query(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        if self.wal.is_reset_due() {
            self.reset_wal().await;
        }
        let turn =
            self.turns_to_read.clone().acquire_owned().await.map_err(|_| StorageError::closed())?;
        let readers = self.readers.clone();
        outcome(tokio::task::spawn_blocking(move || {
            let _turn = turn;
            match &*readers {
                Readers::Shared(connection) => read(&mut connection.lock(), &statements),
                Readers::Pool { path, idle } => {
                    let connection = idle.lock().pop();
                    let mut connection = connection.map_or_else(|| directory::connect(path), Ok)?;
                    let rows = read(&mut connection, &statements);
                    idle.lock().push(connection);
                    rows
                }
            }
        }))
        .await
    }

    async fn commit(&self, statements: Vec<Statement>) -> Result<Committed> {
        self.writer.commit(statements).await
    }

    async fn forget_deleted(&self) -> Result<()> {
        let all_turns = self.turns_to_read.clone().acquire_many_owned(READERS as u32).await;
        let (all_turns, wal) = (all_turns.map_err(|_| StorageError::closed())?, self.wal.clone());
        outcome(tokio::task::spawn_blocking(move || {
            let _all_turns = all_turns;
            wal.truncate()
        }))
        .await
    }

    async fn close(&self) {
        let _all_turns = self.turns_to_read.acquire_many(READERS as u32).await;
        self.turns_to_read.close();
        if let Readers::Pool { idle, .. } = &*self.readers {
            idle.lock().clear();
        }
        // Closing the last connection folds the write-ahead log into the database.
        self.writer.stop().await;
        self.lock.lock().take();
    }
}

fn read(connection: &mut Connection, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
    let transaction = connection.transaction()?;
    let read_one = |statement: &Statement| {
        rows::read(&mut *transaction.prepare_cached(&statement.sql)?, statement)
    };
    statements.iter().map(read_one).collect()
}

impl From<rusqlite::Error> for StorageError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<std::io::Error> for StorageError {
    fn from(error: std::io::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}
