//! The interface of a storage back end.

use std::borrow::Cow;

use async_trait::async_trait;
use graphfeed_actors::Seq;

use crate::problem::Problem;

pub type Result<T, E = StorageError> = std::result::Result<T, E>;

/// How many groups of small appends a node may have under way. Each takes a connection.
pub const APPEND_QUEUES: usize = 4;

/// Where the back ends' SQL differs.
pub struct Dialect {
    /// The back end's names for two column types: `key` is an integer primary key, and `bytes` a
    /// blob.
    pub key: &'static str,
    pub bytes: &'static str,
    /// Whether a sorted `UNION ALL` reads no more of its arms than its limit needs.
    pub merges_unions: bool,
    /// What follows a table's name to make a query use this index, if the planner needs telling.
    pub by_index: fn(&str) -> String,
    /// Whether one statement for many rows is much faster than one for each.
    pub has_costly_statements: bool,
    /// Whether the newest audit events stay out of the indexes for a while.
    pub defers_indexing: bool,
    /// How many small commits one tenant may have under way. They share an fsync in SQLite, and
    /// each takes one of a few connections in PostgreSQL.
    pub commits_of_one_tenant: usize,
}

/// The size of the disk that a database is on, or the limit of a database in memory.
pub struct Space {
    pub total: u64,
    pub available: u64,
    pub is_memory: bool,
}

#[async_trait]
pub trait Database: Send + Sync {
    fn dialect(&self) -> &'static Dialect;

    /// Whether other processes write to it too.
    fn is_shared(&self) -> bool;

    /// `None` if the back end can't tell.
    fn space(&self) -> Option<Space> {
        None
    }

    /// The rows of each statement, all from one moment.
    async fn query(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>>;

    /// Runs the statements atomically, and returns once that is on disk. Dropping the future
    /// doesn't cancel the commit.
    async fn commit(&self, statements: Vec<Statement>) -> Result<Committed>;

    /// Commits one statement with less work than [`Database::commit`], on the connection of one of
    /// the [`APPEND_QUEUES`]. Only a shared database is asked. It adds a last parameter: the
    /// `tableoid` that `logs` must have for anything to change.
    async fn commit_alone(&self, _queue: usize, _statement: Statement) -> Result<Committed> {
        unreachable!("this database isn't shared")
    }

    /// Starts a transaction with the query `lock`, which locks rows, and then runs `read`, whose
    /// rows it returns. `None` from a database that isn't shared, and so needs no lock.
    async fn begin(
        &self,
        _lock: Statement,
        _read: Statement,
    ) -> Result<Option<(Box<dyn Transaction>, Vec<Row>)>> {
        Ok(None)
    }

    /// Waits until the database server has restarted or failed over, after which its data may
    /// differ. From then on this handle makes no new connection, and must be replaced by one that
    /// is opened afresh.
    async fn superseded(&self) {
        std::future::pending().await
    }

    /// Afterwards, its files have nothing of the rows that were deleted, if it can see to that.
    async fn forget_deleted(&self) -> Result<()> {
        Ok(())
    }

    async fn close(&self);
}

/// Dropping it rolls it back.
#[async_trait]
pub trait Transaction: Send + Sync {
    /// Runs the statements, and returns the rows of each. The transaction stays open.
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>>;

    async fn commit(self: Box<Self>, statements: Vec<Statement>) -> Result<Committed>;
}

#[derive(Default)]
pub struct Committed {
    /// How many rows the statements changed.
    pub changed: u64,
    /// What the last query among them found.
    pub found: Vec<Row>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum StorageError {
    #[error("the disk is full")]
    Full,
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}; the write may be stored all the same")]
    InDoubt(String),
    #[error("the stored data is damaged: {0}")]
    Damaged(String),
}

impl StorageError {
    pub(super) fn closed() -> Self {
        Self::Unavailable("the server is stopping".into())
    }
}

impl From<StorageError> for Problem {
    fn from(error: StorageError) -> Self {
        let detail = format!("Storage failed: {error}.");
        match error {
            StorageError::Full => Self::new(507, "Storage full", detail).passing(),
            StorageError::Unavailable(_) => Self::new(503, "Storage unavailable", detail).passing(),
            StorageError::InDoubt(_) => Self::new(503, "Commit in doubt", detail).passing(),
            StorageError::Damaged(_) => Self::new(500, "Storage damaged", detail),
        }
    }
}

/// SQL with parameters written `?1`, `?2` and so on.
#[derive(Clone)]
pub struct Statement {
    pub(super) sql: Cow<'static, str>,
    pub(super) parameters: Vec<Cell>,
    /// A query ends early once its `body` column has given about this many bytes.
    pub(super) byte_limit: Option<usize>,
    /// The first statement of a commit carries the purpose of the whole commit.
    pub(super) purpose: Purpose,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Ordinary,
    /// The commit leads to less data, so it may use the room that is kept for that on a full disk.
    FreesSpace,
    /// The commit shows whether storage is ready, so it must not queue behind clients' writes.
    Trial,
}

macro_rules! statement {
    ($sql:expr $(, $parameter:expr)* $(,)?) => {
        $crate::storage::Statement {
            sql: $sql.into(),
            parameters: vec![$($parameter.into()),*],
            byte_limit: None,
            purpose: Default::default(),
        }
    };
}
pub(super) use statement;

impl Statement {
    pub(super) fn up_to_bytes(self, bytes: usize) -> Self {
        Self { byte_limit: Some(bytes), ..self }
    }

    pub(super) fn bytes(&self) -> usize {
        self.parameters.iter().map(Cell::bytes).sum()
    }
}

#[derive(Clone, Debug)]
pub enum Cell {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
    /// An array, which only PostgreSQL takes.
    List(Vec<Cell>),
}

impl Cell {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Null | Self::Integer(_) => 8,
            Self::Text(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
            Self::List(cells) => cells.iter().map(Self::bytes).sum(),
        }
    }
}

/// Cells, to be taken from left to right.
pub struct Row(pub std::vec::IntoIter<Cell>);

impl Row {
    pub fn take<T: FromCell>(&mut self) -> Result<T> {
        (self.0.next().and_then(T::from_cell))
            .ok_or_else(|| StorageError::Damaged("a column holds the wrong type".into()))
    }

    pub fn bytes(&self) -> usize {
        self.0.as_slice().iter().map(Cell::bytes).sum()
    }
}

pub trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

/// Converts a type to and from the cell that holds it.
macro_rules! stored_as {
    ($type:ty, $variant:ident, $into:expr, $from:expr) => {
        impl From<$type> for Cell {
            fn from(value: $type) -> Self {
                Self::$variant($into(value))
            }
        }

        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                if let Cell::$variant(value) = cell { $from(value) } else { None }
            }
        }
    };
}
pub(super) use stored_as;

stored_as!(i64, Integer, i64::from, Some);
stored_as!(usize, Integer, |n| n as i64, |n| usize::try_from(n).ok());
stored_as!(Seq, Integer, |seq: Seq| seq.0 as i64, |n| u64::try_from(n).ok().map(Seq));
stored_as!(String, Text, String::from, Some);
stored_as!(Vec<u8>, Blob, Vec::from, Some);

stored_as!(bool, Integer, i64::from, |n| Some(n != 0));

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Null = cell { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
