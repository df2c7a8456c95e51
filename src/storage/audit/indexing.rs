//! Lets audit events enter the indexes of lanes, fields and times a few hundred at a time.
//!
//! SQLite writes each page that a commit has changed, so every index would make a small append
//! slower. An event is therefore inserted with `is_indexed = 0`, which those indexes leave out. The
//! commit that completes a *lot* of consecutive seqs sets the flag for the whole lot. So only events
//! of the last, unfinished lot can be missing from the indexes, and readers scan that lot.
//!
//! PostgreSQL's indexes ignore the flag.

use std::ops::Range;
use std::sync::LazyLock;

use graphfeed_actors::Seq;

use super::Order;
use crate::storage::database::{Dialect, Purpose};
use crate::storage::{Statement, statement};

/// Part of the stored format.
const LOT: u64 = 256;
const EVENTS_EARLY: usize = 8;
const HEAD: &str = "(SELECT MAX(seq) FROM audit)";
const INDEX: &str = "UPDATE audit SET is_indexed = 1 WHERE is_indexed = 0";

impl Dialect {
    /// The condition that a statement needs in order to use those indexes.
    pub(in crate::storage) fn indexed(&self) -> &'static str {
        if self.defers_indexing { "is_indexed = 1" } else { "TRUE" }
    }
}

/// The condition for the events that may be missing from the indexes.
pub(super) fn in_last_lot() -> String {
    format!("seq > {HEAD} / {LOT} * {LOT}")
}

/// Indexes the lots that the last `events` inserts may have completed.
///
/// An erasure appends an event too, and on a full disk it has no room to index a whole lot. So an
/// ordinary commit already does that when it brings the log near the lot's end.
pub(super) fn index_completed_lots(events: usize, purpose: Purpose) -> Statement {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        let lot_start = |seq: &str| format!("({HEAD} {seq}) / {LOT} * {LOT}");
        format!("{INDEX} AND seq > {} AND seq <= {}", lot_start("- ?1"), lot_start("+ ?2"))
    });
    let early = if purpose == Purpose::FreesSpace { 0 } else { EVENTS_EARLY };
    statement!(SQL.as_str(), events, early)
}

/// Indexes the last lot. Run it before a jump of the seqs, after which nothing would complete that.
pub(super) fn index_last_lot() -> Statement {
    statement!(format!("{INDEX} AND {}", in_last_lot()))
}

/// A part of a range of seqs, by how it can be read.
pub(super) enum Part {
    /// Whatever index suits the read has all its events.
    Complete(Range<Seq>),
    /// It must be scanned, and is shorter than a lot.
    InLastLot(Range<Seq>),
}

impl Part {
    pub fn range(&self) -> &Range<Seq> {
        let (Self::Complete(range) | Self::InLastLot(range)) = self;
        range
    }
}

/// The part to read first, of a range that ends no later than the log does.
pub(super) fn first_part(range: Range<Seq>, order: Order) -> Part {
    let border = Seq(range.end.0 / LOT * LOT).max(range.start);
    match (range.start..border, border..range.end, order) {
        (older, _, Order::OldestFirst) if !older.is_empty() => Part::Complete(older),
        (older, newer, _) if newer.is_empty() => Part::Complete(older),
        (_, newer, _) => Part::InLastLot(newer),
    }
}
