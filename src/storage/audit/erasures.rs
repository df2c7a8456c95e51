//! What has been erased from each lane, and the deletion of those rows.
//!
//! An erasure commits before any of its rows is deleted, so whoever misses a row can learn why.

use graphfeed_actors::{Seq, Timestamp};

use super::indexing::in_last_lot;
use super::selection::without_index;
use super::{NO_LANE, Order, Selection, StoredRow};
use crate::storage::{Result, Row, Statement, Store, statement};

const SELECT: &str = "SELECT lane, through_seq, through_time, cleared_seq FROM erasures";
const SLICE_EVENTS: usize = 1024;

/// How far a lane is erased.
pub struct Erasure {
    pub lane: String,
    /// The highest seq of an erased event.
    pub through_seq: Seq,
    /// Events up to `through_seq` are erased if they are no newer than this. Peers' events that are
    /// no newer are ignored from then on.
    pub through_time: Timestamp,
    /// Events up to here are erased whatever their time, and no read returns them.
    pub cleared_seq: Seq,
}

impl Erasure {
    /// Adds this to what is stored for the lane. No limit ever goes back.
    pub fn statement(&self) -> Statement {
        let raise = ["through_seq", "through_time", "cleared_seq"].map(|column| {
            let (old, new) = (format!("erasures.{column}"), format!("excluded.{column}"));
            format!("{column} = CASE WHEN {new} > {old} THEN {new} ELSE {old} END")
        });
        let upsert = format!(
            "INSERT INTO erasures VALUES (?1, ?2, ?3, ?4) ON CONFLICT (lane) DO UPDATE SET {}",
            raise.join(", ")
        );
        statement!(
            upsert,
            self.lane.as_str(),
            self.through_seq,
            self.through_time.0,
            self.cleared_seq
        )
    }

    pub(super) fn hides(&self, row: &StoredRow) -> bool {
        row.seq <= self.cleared_seq && row.lane == self.lane
    }
}

pub(super) fn select_past(seq: Seq) -> Statement {
    statement!(format!("{SELECT} WHERE through_seq > ?1"), seq)
}

pub(super) fn read(row: &mut Row) -> Result<Erasure> {
    Ok(Erasure {
        lane: row.take()?,
        through_seq: row.take()?,
        through_time: Timestamp(row.take()?),
        cleared_seq: row.take()?,
    })
}

impl Store {
    pub async fn audit_erasures(&self) -> Result<Vec<Erasure>> {
        self.query(statement!(SELECT), read).await
    }

    /// The lanes that have rows, configured or not.
    pub async fn audit_lanes(&self) -> Result<Vec<String>> {
        let dialect = self.database().dialect();
        let least = format!("SELECT MIN(lane) FROM audit WHERE {}", dialect.indexed());
        let mut select = format!(
            "WITH RECURSIVE lanes(uuid) AS ({least} AND lane >= ?1 UNION ALL \
                SELECT ({least} AND lane > uuid) FROM lanes WHERE uuid IS NOT NULL) \
             SELECT uuid FROM lanes WHERE uuid IS NOT NULL"
        );
        if dialect.defers_indexing {
            select += &format!(" UNION SELECT lane FROM audit WHERE {}", in_last_lot());
        }
        self.query(statement!(select, NO_LANE), Row::take).await
    }

    /// The highest seq in the lane, up to `through`, of an event that is no newer than `time`.
    pub async fn newest_audit_seq(
        &self,
        lane: &str,
        through: Seq,
        time: Option<Timestamp>,
    ) -> Result<Option<Seq>> {
        let selection = Selection { order: Order::NewestFirst, ..no_newer_than(time, lane) };
        let mut unread = Seq(0)..through;
        while !unread.is_empty() {
            if let Some(row) = self.stored_page(&selection, &mut unread, 1).await?.0.pop() {
                return Ok(Some(row.seq));
            }
        }
        Ok(None)
    }

    /// Deletes the rows of an erasure that has committed, a slice at a time.
    pub async fn delete_erased(&self, erasure: &Erasure) -> Result<()> {
        self.delete_audit_rows(&erasure.lane, erasure.cleared_seq, None).await?;
        self.delete_audit_rows(&erasure.lane, erasure.through_seq, Some(erasure.through_time)).await
    }

    async fn delete_audit_rows(
        &self,
        lane: &str,
        through: Seq,
        time: Option<Timestamp>,
    ) -> Result<()> {
        const ERASED: &str = "lane = ?1 AND seq >= ?2 AND seq <= ?3 AND time <= ?4";
        let dialect = self.database().dialect();
        let mut conditions = vec![format!("{} AND {ERASED}", dialect.indexed())];
        if dialect.defers_indexing {
            conditions.push(format!("{} AND {}", in_last_lot(), without_index(ERASED)));
        }
        let (selection, mut unread) = (no_newer_than(time, lane), Seq(0)..through);
        let time = time.map_or(i64::MAX, |time| time.0);
        while !unread.is_empty() {
            let (rows, _) = self.stored_page(&selection, &mut unread, SLICE_EVENTS).await?;
            if let Some((first, last)) = rows.first().zip(rows.last()) {
                let deletes = conditions.iter().map(|condition| {
                    let delete = format!("DELETE FROM audit WHERE {condition}");
                    statement!(delete, lane, first.seq, last.seq, time)
                });
                self.freeing_space().commit(deletes.collect()).await?;
                self.forget_deleted_soon();
            }
        }
        Ok(())
    }
}

fn no_newer_than(time: Option<Timestamp>, lane: &str) -> Selection {
    let until_time = time.map(|time| Timestamp(time.0 + 1));
    Selection { lanes: Some(vec![lane.into()]), until_time, ..Selection::default() }
}
