//! The namespaces, and the names that were dropped. Each change has a version, so a reader can
//! ask for what is new.

use graphfeed_actors::{Seq, Timestamp};

use super::LogId;
use super::logs::{self, Head, Point};
use super::{Result, Row, Statement, Store, images, statement};
use crate::limits;

const SELECT_ENTRIES: &str = "SELECT id, seq, position, history_floor, entry_version, summary, \
    definition, epochs FROM namespaces JOIN logs ON id = log";

pub struct Entry {
    pub log: LogId,
    /// The version of the catalog that last changed it.
    pub version: usize,
    pub definition: String,
    pub epochs: Vec<u8>,
    /// The head of its log, read at the same moment.
    pub head: Head,
}

pub struct Changes {
    pub version: usize,
    /// These names were given up. Some may be in use again.
    pub dropped: Vec<String>,
    pub entries: Vec<Entry>,
}

/// The statements of one change.
pub struct Edit {
    version: usize,
    pub statements: Vec<Statement>,
}

impl Edit {
    pub fn after(version: usize) -> Self {
        let version = version + 1;
        let head = Point { seq: Seq(0), position: version };
        Self { version, statements: vec![logs::set_head(LogId::CATALOG, head, None)] }
    }

    pub fn create(&mut self, log: LogId, definition: String, epochs: Vec<u8>) {
        let insert = "INSERT INTO namespaces (log, definition, epochs) VALUES (?1, ?2, ?3)";
        self.statements.extend([logs::create(log), statement!(insert, log, definition, epochs)]);
        self.note_version(log);
    }

    /// In a cluster, the caller holds the log's lease.
    pub fn redefine(&mut self, log: LogId, definition: String) {
        let update = "UPDATE namespaces SET definition = ?2 WHERE log = ?1";
        self.statements.push(statement!(update, log, definition));
        self.note_version(log);
    }

    fn note_version(&mut self, log: LogId) {
        let update = "UPDATE logs SET entry_version = ?2 WHERE id = ?1";
        self.statements.push(statement!(update, log, self.version));
    }

    /// Leaves the namespace's data to the janitor.
    pub fn remove(&mut self, log: LogId) {
        self.statements.extend([
            statement!("DELETE FROM namespaces WHERE log = ?1", log),
            statement!("DELETE FROM logs WHERE id = ?1", log),
            images::row(log, log, "garbage", Timestamp::now(), Vec::new()),
        ]);
    }

    /// `seq` is the highest that has been given out under the name.
    pub fn give_up_name(&mut self, name: &str, seq: Seq) {
        let remember = "INSERT INTO dropped (name, version, seq) VALUES (?1, ?2, ?3) \
                        ON CONFLICT (name) DO UPDATE SET version = ?2, seq = ?3";
        let forget = "DELETE FROM dropped WHERE version <= \
                      (SELECT version FROM dropped ORDER BY version DESC LIMIT 1 OFFSET ?1)";
        self.statements.push(statement!(remember, name, self.version, seq));
        self.statements.push(statement!(forget, limits::DROPPED_NAMES));
    }
}

pub fn set_epochs(log: LogId, epochs: Vec<u8>) -> Statement {
    statement!("UPDATE namespaces SET epochs = ?2 WHERE log = ?1", log, epochs)
}

impl Store {
    pub async fn catalog_changes(&self, after_version: usize) -> Result<Changes> {
        let reads = vec![
            statement!("SELECT position FROM logs WHERE id = ?1", LogId::CATALOG),
            statement!("SELECT name FROM dropped WHERE version > ?1", after_version),
            statement!(format!("{SELECT_ENTRIES} WHERE entry_version > ?1"), after_version),
        ];
        let mut results = self.query_all(reads).await?.into_iter();
        let mut rows = || results.next().into_iter().flatten();
        Ok(Changes {
            version: rows().next().map_or(Ok(0), |mut row| row.take())?,
            dropped: rows().map(|mut row| row.take()).collect::<Result<_>>()?,
            entries: rows().map(|mut row| read_entry(&mut row)).collect::<Result<_>>()?,
        })
    }

    pub async fn catalog_entry(&self, log: LogId) -> Result<Option<Entry>> {
        let select = format!("{SELECT_ENTRIES} WHERE log = ?1");
        Ok(self.query(statement!(select, log), read_entry).await?.pop())
    }

    /// If the name was given up: the highest seq that was given out under it.
    pub async fn dropped_name(&self, name: &str) -> Result<Option<Seq>> {
        let read = statement!("SELECT seq FROM dropped WHERE name = ?1", name);
        Ok(self.query(read, |row| row.take()).await?.pop())
    }
}

fn read_entry(row: &mut Row) -> Result<Entry> {
    let (log, head) = logs::read_head(row)?;
    let version = head.entry_version.unwrap_or_default();
    Ok(Entry { log, version, definition: row.take()?, epochs: row.take()?, head })
}
