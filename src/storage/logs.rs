//! Logs of records.
//!
//! A record counts once its log's head has reached it. So a large transaction is written a
//! record at a time, with other tenants' commits in between, and appears with one small update.

use std::collections::HashMap;

use graphfeed_actors::Seq;

use super::database::Cell;
use super::{LogId, Result, Row, Statement, StorageError, Store, statement};

const PAGE_BYTES: usize = 1 << 20;
/// About how much one commit deletes, so that others' commits aren't held up.
pub(super) const DELETE_BYTES: usize = 256 << 10;

/// The place just after a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    /// The last event so far.
    pub seq: Seq,
    /// The number of records so far.
    pub position: usize,
}

#[derive(Clone)]
pub struct Record {
    pub point: Point,
    pub events: usize,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub struct Head {
    pub point: Point,
    /// The events after this one are still stored.
    pub floor: Seq,
    /// The version of the namespace's catalog entry.
    pub entry_version: Option<usize>,
    /// The namespace's encoded summary, as of the log's last commit. Format 1 had none.
    pub summary: Option<Vec<u8>>,
}

/// What other nodes have done to a log.
#[derive(Clone)]
pub enum SharedHead {
    /// There are no other nodes.
    NotShared,
    At(Head),
    Dropped,
}

impl StorageError {
    pub fn no_log(log: LogId) -> Self {
        Self::Damaged(format!("log {} is missing", log.0))
    }
}

impl Record {
    pub(super) fn checksum(&self) -> i64 {
        checksum(&self.body)
    }
}

pub(super) fn checksum(body: &[u8]) -> i64 {
    crc32fast::hash(body).into()
}

macro_rules! select_heads {
    () => {
        "SELECT id, seq, position, history_floor, entry_version, summary FROM logs"
    };
}

pub(super) fn lock_row(log: LogId) -> Statement {
    statement!("SELECT id FROM logs WHERE id = ?1 FOR UPDATE", log)
}

pub(super) fn select_head(log: LogId) -> Statement {
    statement!(concat!(select_heads!(), " WHERE id = ?1"), log)
}

pub fn create(log: LogId) -> Statement {
    statement!("INSERT INTO logs (id, seq, position, history_floor) VALUES (?1, 0, 0, 0)", log)
}

pub(super) fn insert(log: LogId, record: Record) -> Statement {
    let insert = "INSERT INTO records (log, seq, position, events, checksum, body) \
        VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
    Statement { parameters: cells(log, record).into(), ..statement!(insert) }
}

pub(super) fn cells(log: LogId, record: Record) -> [Cell; 6] {
    let (checksum, Record { point, events, body }) = (record.checksum(), record);
    [
        log.into(),
        point.seq.into(),
        point.position.into(),
        events.into(),
        checksum.into(),
        body.into(),
    ]
}

pub fn set_head(log: LogId, head: Point, summary: Option<Vec<u8>>) -> Statement {
    let update = "UPDATE logs SET seq = ?2, position = ?3, summary = ?4 WHERE id = ?1";
    statement!(update, log, head.seq, head.position, summary)
}

/// Removes what a transaction that never committed left past the head.
pub fn discard_after(log: LogId, head: Point) -> Statement {
    let delete = "DELETE FROM records WHERE log = ?1 AND (seq, position) > (?2, ?3)";
    statement!(delete, log, head.seq, head.position)
}

impl Store {
    pub async fn heads(&self) -> Result<HashMap<LogId, Head>> {
        let read = statement!(select_heads!());
        Ok(self.query(read, read_head).await?.into_iter().collect())
    }

    pub async fn head(&self, log: LogId) -> Result<Option<Head>> {
        Ok(self.query(select_head(log), read_head).await?.pop().map(|(_, head)| head))
    }

    /// A single server answers this without a query.
    pub async fn shared_head(&self, log: LogId) -> Result<SharedHead> {
        if !self.is_shared() {
            return Ok(SharedHead::NotShared);
        }
        Ok(self.head(log).await?.map_or(SharedHead::Dropped, SharedHead::At))
    }

    /// The next records between two points. Fails unless they follow `after` without a gap.
    pub async fn records(&self, log: LogId, after: Point, through: Point) -> Result<Vec<Record>> {
        let read = statement!(
            "SELECT seq, position, events, checksum, body FROM records \
             WHERE log = ?1 AND (seq, position) > (?2, ?3) AND (seq, position) <= (?4, ?5) \
             ORDER BY seq, position LIMIT 4096",
            log,
            after.seq,
            after.position,
            through.seq,
            through.position
        );
        let records = self.query(read.up_to_bytes(PAGE_BYTES), read_record).await?;
        let positions = records.iter().map(|record| record.point.position);
        if records.is_empty() || !positions.eq((after.position + 1..).take(records.len())) {
            let place = format!("log {} after record {}", log.0, after.position);
            return Err(StorageError::Damaged(format!("a record is missing from {place}")));
        }
        Ok(records)
    }

    /// Deletes the records up to a point, oldest first.
    pub async fn prune(&self, log: LogId, through: Point) -> Result<()> {
        self.delete_records(log, through, "").await
    }

    /// Deletes the records up to a point that history has no use for.
    pub async fn prune_eventless(&self, log: LogId, through: Point) -> Result<()> {
        self.delete_records(log, through, "AND events = 0").await
    }

    async fn delete_records(&self, log: LogId, through: Point, condition: &str) -> Result<()> {
        let chosen =
            format!("FROM records WHERE log = ?1 AND (seq, position) <= (?2, ?3) {condition}");
        let up_to = |sql: String, point: Point| statement!(sql, log, point.seq, point.position);
        loop {
            let sizes = format!(
                "SELECT seq, position, CAST(LENGTH(body) AS BIGINT) {chosen} ORDER BY seq, position LIMIT 512"
            );
            let sizes = self
                .query(up_to(sizes, through), |row| Ok((read_point(row)?, row.take::<usize>()?)))
                .await?;
            let mut bytes = 0;
            let slice = sizes.into_iter().take_while(|(_, size)| {
                bytes += size;
                bytes - size < DELETE_BYTES
            });
            let Some((last, _)) = slice.last() else { return Ok(()) };
            self.commit(vec![up_to(format!("DELETE {chosen}"), last)]).await?;
        }
    }
}

pub(super) fn read_head(row: &mut Row) -> Result<(LogId, Head)> {
    Ok((
        row.take()?,
        Head {
            point: read_point(row)?,
            floor: row.take()?,
            entry_version: row.take()?,
            summary: row.take()?,
        },
    ))
}

fn read_point(row: &mut Row) -> Result<Point> {
    Ok(Point { seq: row.take()?, position: row.take()? })
}

pub(super) fn read_record(row: &mut Row) -> Result<Record> {
    let (point, events, checksum) = (read_point(row)?, row.take()?, row.take::<i64>()?);
    let record = Record { point, events, body: row.take()? };
    if record.checksum() != checksum {
        return Err(StorageError::Damaged(format!("record {} fails its checksum", point.position)));
    }
    Ok(record)
}
