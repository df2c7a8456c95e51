//! The events that outlast their records.
//!
//! Once a snapshot has replaced a record, only its events are of use. They move to a table of their
//! own, many to a row, and the record goes with the values that it held.

use graphfeed_actors::Seq;

use super::logs::{DELETE_BYTES, Point, Record, checksum, read_record};
use super::{LogId, Result, Row, StorageError, Store, statement};

/// A page becomes events in memory, for each subscriber that is catching up.
const PAGE_BYTES: usize = 32 << 10;

/// Events that follow each other.
pub struct HistoryRow {
    /// The seq of the last one.
    pub seq: Seq,
    pub body: Vec<u8>,
}

impl Store {
    /// The next rows that hold events after `after`.
    pub async fn history_rows(&self, log: LogId, after: Seq) -> Result<Vec<HistoryRow>> {
        let select = "SELECT seq, checksum, body FROM history \
                      WHERE log = ?1 AND seq > ?2 ORDER BY seq LIMIT 64";
        self.query(statement!(select, log, after).up_to_bytes(PAGE_BYTES), read_row).await
    }

    /// The next records that hold events after `after`, and none past `head`.
    pub async fn records_with_events(
        &self,
        log: LogId,
        after: Seq,
        head: Seq,
    ) -> Result<Vec<Record>> {
        let select = "SELECT seq, position, events, checksum, body FROM records \
                      WHERE log = ?1 AND seq > ?2 AND seq <= ?3 AND events > 0 \
                      ORDER BY seq, position LIMIT 1024";
        self.query(statement!(select, log, after, head).up_to_bytes(PAGE_BYTES), read_record).await
    }

    /// The oldest records up to a point, as many as one commit should delete.
    pub async fn oldest_records(&self, log: LogId, through: Point) -> Result<Vec<Record>> {
        let select = "SELECT seq, position, events, checksum, body FROM records \
                      WHERE log = ?1 AND (seq, position) <= (?2, ?3) ORDER BY seq, position LIMIT 2048";
        let read = statement!(select, log, through.seq, through.position);
        self.query(read.up_to_bytes(DELETE_BYTES), read_record).await
    }

    pub async fn has_records_through(&self, log: LogId, point: Point) -> Result<bool> {
        let select =
            "SELECT seq FROM records WHERE log = ?1 AND (seq, position) <= (?2, ?3) LIMIT 1";
        let read = statement!(select, log, point.seq, point.position);
        Ok(!self.query(read, Row::take::<Seq>).await?.is_empty())
    }

    /// Replaces the records up to a point with rows that hold their events. Two nodes may do this
    /// at once, so rows can overlap.
    pub async fn move_to_history(
        &self,
        log: LogId,
        through: Point,
        rows: Vec<HistoryRow>,
    ) -> Result<()> {
        // If the namespace has been dropped, the janitor may have passed already.
        let insert = "INSERT INTO history (log, seq, checksum, body) \
                      SELECT id, ?2, ?3, ?4 FROM logs WHERE id = ?1 ON CONFLICT DO NOTHING";
        let delete = "DELETE FROM records WHERE log = ?1 AND (seq, position) <= (?2, ?3)";
        let inserts = rows
            .into_iter()
            .map(|HistoryRow { seq, body }| statement!(insert, log, seq, checksum(&body), body));
        let delete = statement!(delete, log, through.seq, through.position);
        self.commit(inserts.chain([delete]).collect()).await.map(drop)
    }

    /// Tells other nodes that the events up to `floor` are about to be deleted.
    pub async fn raise_floor(&self, log: LogId, floor: Seq) -> Result<()> {
        let raise = "UPDATE logs SET history_floor = ?2 WHERE id = ?1 AND history_floor < ?2";
        self.lease(log).await?.commit(vec![statement!(raise, log, floor)]).await.map(drop)
    }

    /// Deletes the rows that hold no event after `floor`, a few at a time.
    pub async fn prune_history(&self, log: LogId, floor: Seq) -> Result<()> {
        let select = "SELECT seq FROM history WHERE log = ?1 AND seq <= ?2 ORDER BY seq LIMIT 16";
        while let Some(last) =
            self.query(statement!(select, log, floor), Row::take::<Seq>).await?.pop()
        {
            let delete = "DELETE FROM history WHERE log = ?1 AND seq <= ?2";
            self.commit(vec![statement!(delete, log, last)]).await?;
        }
        Ok(())
    }

    /// The size of a namespace's history and its checkpoints.
    pub async fn bytes_beside_graph(&self, log: LogId) -> Result<usize> {
        let select = "SELECT CAST( \
            (SELECT COALESCE(SUM(LENGTH(body)), 0) FROM history WHERE log = ?1) \
            + (SELECT COALESCE(SUM(bytes), 0) FROM images WHERE owner = ?1 AND kind = 'checkpoint') \
            AS BIGINT)";
        Ok(self.query(statement!(select, log), Row::take).await?.pop().unwrap_or_default())
    }
}

fn read_row(row: &mut Row) -> Result<HistoryRow> {
    let (seq, stored, body) = (row.take()?, row.take::<i64>()?, row.take::<Vec<u8>>()?);
    if checksum(&body) != stored {
        return Err(StorageError::Damaged(format!("the events up to {seq} fail their checksum")));
    }
    Ok(HistoryRow { seq, body })
}
