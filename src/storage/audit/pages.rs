//! Reads the audit log a page at a time, with bounded work for each.

use std::ops::Range;

use graphfeed_actors::Seq;

use super::indexing::{Part, first_part};
use super::selection::{BLOCK, BLOCKS_AT_ONCE};
use super::{Order, Selection, StoredRow, erasures};
use crate::storage::{Result, Row, Store, statement};

const PAGE_BYTES: usize = 256 << 10;

pub struct Page {
    pub rows: Vec<StoredRow>,
    /// The highest seq that is erased in the selected lanes, if that is past the range's start.
    pub erased: Option<Seq>,
}

impl Store {
    /// The first selected events of `unread`, which then shrinks to the part that follows them.
    /// There may be fewer than `limit`, or none, before it is empty. Unless everything is selected,
    /// the range must end no later than the log does.
    pub async fn audit_page(
        &self,
        selection: &Selection,
        unread: &mut Range<Seq>,
        limit: usize,
    ) -> Result<Page> {
        let (mut rows, mut erasures) = self.stored_page(selection, unread, limit).await?;
        erasures.retain(|erasure| selection.has_lane(&erasure.lane));
        rows.retain(|row| !erasures.iter().any(|erasure| erasure.hides(row)));
        Ok(Page { rows, erased: erasures.iter().map(|erasure| erasure.through_seq).max() })
    }

    /// As [`Store::audit_page`], with the erased events that are yet to be deleted. The erasures
    /// are those that reach past the start of `unread`.
    pub(super) async fn stored_page(
        &self,
        selection: &Selection,
        unread: &mut Range<Seq>,
        limit: usize,
    ) -> Result<(Vec<StoredRow>, Vec<erasures::Erasure>)> {
        let dialect = self.database().dialect();
        let part = match dialect.defers_indexing && !selection.is_everything() {
            true => first_part(unread.clone(), selection.order),
            false => Part::Complete(unread.clone()),
        };
        let stretch = self.first_stretch(selection, &part).await?;
        let select = stretch
            .as_ref()
            .map(|stretch| selection.statement(stretch, limit, dialect).up_to_bytes(PAGE_BYTES));
        let reads = [erasures::select_past(unread.start)].into_iter().chain(select).collect();
        let mut found = self.query_all(reads).await?.into_iter();
        let erasures = found.next().into_iter().flatten().map(|mut row| erasures::read(&mut row));
        let erasures = erasures.collect::<Result<_>>()?;
        let rows = found.flatten().map(read_row).collect::<Result<Vec<_>>>()?;

        let stretch = stretch.as_ref().unwrap_or(&part).range();
        let last = rows.last().map(|last| last.seq).filter(|_| may_be_cut_short(&rows, limit));
        match selection.order {
            Order::OldestFirst => unread.start = last.unwrap_or(stretch.end),
            Order::NewestFirst => unread.end = last.map_or(stretch.start, |last| last.minus(1)),
        }
        Ok((rows, erasures))
    }

    /// What one statement is to read of the part. No selected event comes before it, and `None`
    /// means that the part has none.
    async fn first_stretch(&self, selection: &Selection, part: &Part) -> Result<Option<Part>> {
        let mut range = part.range().clone();
        if range.is_empty() || selection.lanes.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        if let Part::InLastLot(_) = part {
            return Ok(Some(Part::InLastLot(range)));
        }
        if let Some(times) = selection.times() {
            let Some(blocks) = self.first_blocks(times, &range, selection.order).await? else {
                return Ok(None);
            };
            range = range.start.max(blocks.start)..range.end.min(blocks.end);
        }
        let longest = selection.longest_range();
        if let Some(most) = longest.filter(|most| range.end.ahead_of(range.start) > *most) {
            range = self.first_seqs(most, range, selection.order).await?;
        }
        Ok(Some(Part::Complete(range)))
    }

    /// The seqs of the first few neighbouring blocks that have any of these times. Times aren't
    /// in seq order, since a peer's events come late.
    async fn first_blocks(
        &self,
        times: Range<i64>,
        range: &Range<Seq>,
        order: Order,
    ) -> Result<Option<Range<Seq>>> {
        // Seqs may be sparse, as after a restore, so the next block is that of the next event.
        let (first, further) = match order {
            Order::OldestFirst => {
                ("MIN(seq)", format!("seq >= (block + 1) * {BLOCK} AND seq <= ?2"))
            }
            Order::NewestFirst => ("MAX(seq)", format!("seq < block * {BLOCK} AND seq > ?1")),
        };
        let indexed = self.database().dialect().indexed();
        let select = format!(
            "WITH RECURSIVE blocks(block) AS ( \
                SELECT (SELECT {first} FROM audit WHERE seq > ?1 AND seq <= ?2) / {BLOCK} UNION ALL \
                SELECT (SELECT {first} FROM audit WHERE {further}) / {BLOCK} FROM blocks \
                WHERE block IS NOT NULL) \
             SELECT block FROM blocks WHERE (SELECT time FROM audit \
                WHERE {indexed} AND seq / {BLOCK} = block AND time >= ?3 ORDER BY time LIMIT 1) < ?4 \
             LIMIT {BLOCKS_AT_ONCE}"
        );
        let select = statement!(select, range.start, range.end, times.start, times.end);
        let blocks = self.query(select, |row| Ok(row.take::<Seq>()?.0)).await?;
        Ok(blocks.chunk_by(|a, b| a.abs_diff(*b) == 1).next().map(|run| {
            let (first, last) = (run[0], run[run.len() - 1]);
            Seq(first.min(last) * BLOCK).minus(1)..Seq((first.max(last) + 1) * BLOCK - 1)
        }))
    }

    /// The `count` seqs of the range from its first event on. Seqs may be sparse, as after a restore.
    async fn first_seqs(
        &self,
        count: usize,
        range: Range<Seq>,
        order: Order,
    ) -> Result<Range<Seq>> {
        let first = match order {
            Order::OldestFirst => {
                statement!("SELECT MIN(seq) FROM audit WHERE seq > ?1", range.start)
            }
            Order::NewestFirst => {
                statement!("SELECT MAX(seq) FROM audit WHERE seq <= ?1", range.end)
            }
        };
        let first = self.query(first, Row::take::<Option<Seq>>).await?.pop().flatten();
        let farthest = if order == Order::OldestFirst { range.end } else { range.start };
        let first = first.unwrap_or(farthest).clamp(range.start.plus(1), range.end);
        Ok(match order {
            Order::OldestFirst => first.minus(1)..first.plus(count - 1).min(range.end),
            Order::NewestFirst => first.minus(count).max(range.start)..first,
        })
    }
}

fn read_row(mut row: Row) -> Result<StoredRow> {
    Ok(StoredRow::new(row.take()?, row.take()?, row.take()?))
}

/// Whether a page may have ended before its range did.
fn may_be_cut_short(page: &[StoredRow], limit: usize) -> bool {
    // The limit on bytes also counts the other columns, which are smaller than the body.
    page.len() == limit || page.iter().map(|row| row.body.len()).sum::<usize>() >= PAGE_BYTES / 2
}
