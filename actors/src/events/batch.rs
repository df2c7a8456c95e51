//! Whole transactions, numbered and ready to publish.

use std::mem;
use std::sync::Arc;

use super::segment::{SEGMENT_EVENTS, Segment};
use crate::{Entry, Seq, Timestamp, Topic};

/// One or more transactions for [`crate::Feed::append`], for a host that numbers its events
/// itself because it stores them. It can be built on any thread.
pub struct Batch<T: Topic> {
    after: Seq,
    head: Seq,
    /// The segments that are complete. `open` has the events of the next one.
    full: Vec<Arc<Segment<T>>>,
    open: Vec<Entry<T::Event>>,
    last_void: Option<Entry<T::Event>>,
}

impl<T: Topic> Batch<T> {
    /// An empty batch whose first event will follow `head`.
    pub fn after(head: Seq) -> Self {
        Self { after: head, head, full: Vec::new(), open: Vec::new(), last_void: None }
    }

    /// Adds a transaction.
    pub fn push(&mut self, time: Timestamp, events: impl ExactSizeIterator<Item = T::Event>) {
        let commit = self.head.plus(events.len());
        for event in events {
            self.push_entry(Entry { seq: self.head.plus(1), commit, time, event });
        }
    }

    /// Adds one numbered event. The batch must end with the last event of a transaction.
    ///
    /// # Panics
    ///
    /// If the event's seq isn't past the batch's head, or its transaction ends before it.
    pub fn push_entry(&mut self, entry: Entry<T::Event>) {
        assert!(entry.seq > self.head, "a batch is in seq order");
        assert!(entry.commit >= entry.seq, "a transaction ends no earlier than its events");
        if self.open.len() == SEGMENT_EVENTS {
            self.full.push(Segment::new(mem::take(&mut self.open)));
        }
        if self.open.len() == self.open.capacity() {
            let rest_of_transaction = entry.commit.ahead_of(entry.seq) + 1;
            let wanted = rest_of_transaction.max(self.open.len());
            self.open.reserve_exact(wanted.min(SEGMENT_EVENTS - self.open.len()));
        }
        if T::voids_ids(&entry.event) {
            self.last_void = Some(entry.clone());
        }
        self.head = entry.seq;
        self.open.push(entry);
    }

    /// The seq of its last event.
    pub fn head(&self) -> Seq {
        self.head
    }

    /// The latest of its events that voids the ids that clients hold.
    pub fn last_void(&self) -> Option<&Entry<T::Event>> {
        self.last_void.as_ref()
    }

    pub(crate) fn start(&self) -> Seq {
        self.after
    }

    pub(crate) fn len(&self) -> usize {
        self.head.ahead_of(self.after)
    }

    pub(crate) fn into_segments(mut self) -> Vec<Arc<Segment<T>>> {
        if !self.open.is_empty() {
            self.full.push(Segment::new(self.open));
        }
        self.full
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::batch;

    #[test]
    fn a_long_transaction_fills_whole_segments_and_has_one_commit() {
        let segments = batch(0, &"a".repeat(SEGMENT_EVENTS + 1)).into_segments();
        assert_eq!(Vec::from_iter(segments.iter().map(|s| s.entries.len())), [SEGMENT_EVENTS, 1]);
        assert_eq!(segments[0].entries[0].commit, segments[1].entries[0].seq);
    }

    #[test]
    #[should_panic = "seq order"]
    fn a_seq_cannot_repeat() {
        batch(0, "ab").push_entry(Entry::alone(Seq(2), Timestamp(0), 'c'));
    }
}
