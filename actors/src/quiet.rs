//! Lets a subscriber whose filter rarely matches resume from an old cursor.
//!
//! Say that a filter matches event 10, and none of the next 50,000. The client's cursor stays at
//! 10, and leaves the buffer. A marker would move it on, but costs a write to the socket. So the
//! relay notes here that the filter is quiet from 10 to the head, and a client that comes back with
//! that filter and cursor goes on from the end of that stretch.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::Range;

use parking_lot::Mutex;

use crate::Seq;

/// A stretch takes half a buffer of events to begin, and is forgotten a buffer after its end. So
/// there are only a few for each subscriber that the feed can have at one time.
#[derive(Default)]
pub(crate) struct QuietStretches {
    /// It has a secret key, so a client can't make two filters collide.
    hasher: RandomState,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// By the filter's hash and the stretch's start.
    ends: BTreeMap<(u64, Seq), End>,
    /// How many were left when the expired ones were last removed.
    kept: usize,
}

#[derive(Default)]
struct End {
    seq: Seq,
    /// The last head at which the buffer reaches back to `seq`.
    expiry: Seq,
}

/// Stands for a filter in the notes of one feed.
#[derive(Clone, Copy)]
pub(crate) struct FilterHash(u64);

impl QuietStretches {
    pub fn hash(&self, filter: &impl Hash) -> FilterHash {
        FilterHash(self.hasher.hash_one(filter))
    }

    /// Notes that the filter matches nothing after `quiet.start`, up to the head at `quiet.end`.
    pub fn note(&self, FilterHash(hash): FilterHash, quiet: Range<Seq>, buffer_size: usize) {
        let mut table = self.table.lock();
        let end = table.ends.entry((hash, quiet.start)).or_default();
        // The relay of another thread may be further on.
        if end.seq < quiet.end {
            *end = End { seq: quiet.end, expiry: quiet.end.plus(buffer_size) };
        }
        if table.ends.len() > 2 * table.kept {
            table.forget_expired(quiet.end);
        }
    }

    /// How far the filter is known to match nothing after `cursor`.
    pub fn end_after(&self, filter: &impl Hash, cursor: Seq) -> Seq {
        let FilterHash(hash) = self.hash(filter);
        let table = self.table.lock();
        let nearest = table.ends.range((hash, Seq(0))..=(hash, cursor)).next_back();
        nearest.map_or(cursor, |(_, end)| end.seq.max(cursor))
    }

    pub fn are_all_expired(&self, head: Seq) -> bool {
        let mut table = self.table.lock();
        table.forget_expired(head);
        table.ends.is_empty()
    }
}

impl Table {
    fn forget_expired(&mut self, head: Seq) {
        self.ends.retain(|_, end| end.expiry >= head);
        self.kept = self.ends.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cursor_inside_a_stretch_of_its_own_filter_moves() {
        let quiet = QuietStretches::default();
        quiet.note(quiet.hash(&"rare"), Seq(10)..Seq(50), 80);
        quiet.note(quiet.hash(&"rare"), Seq(10)..Seq(90), 80);
        quiet.note(quiet.hash(&"rare"), Seq(10)..Seq(70), 80);
        let ends = [9, 10, 89, 91].map(|cursor| quiet.end_after(&"rare", Seq(cursor)).0);
        assert_eq!(ends, [9, 90, 90, 91]);
        assert_eq!(quiet.end_after(&"other", Seq(10)), Seq(10));
    }

    #[test]
    fn a_stretch_is_forgotten_once_its_end_has_left_the_buffer() {
        let quiet = QuietStretches::default();
        for filter in 0..1000 {
            quiet.note(quiet.hash(&filter), Seq(filter * 40)..Seq(filter * 40 + 40), 80);
            assert!(quiet.table.lock().ends.len() <= 6);
        }
        assert!(!quiet.are_all_expired(Seq(40_080)));
        assert!(quiet.are_all_expired(Seq(40_081)));
    }
}
