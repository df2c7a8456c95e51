//! Whole transactions, numbered and ready to publish.

use std::sync::Arc;

use super::meter::Meter;
use super::packer::Packer;
use super::segment::Segment;
use crate::{Entry, Seq, Timestamp, Topic};

/// One or more transactions for [`crate::Feed::append`], for a host that numbers its events
/// itself because it stores them. It can be built on any thread.
pub struct Batch<T: Topic> {
    after: Seq,
    head: Seq,
    entries: Packer<T>,
    last_void: Option<Entry<T::Event>>,
}

impl<T: Topic> Batch<T> {
    /// An empty batch whose first event will follow `head`.
    pub fn after(head: Seq) -> Self {
        Self { after: head, head, entries: Packer::new(), last_void: None }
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
        if T::voids_ids(&entry.event) {
            self.last_void = Some(entry.clone());
        }
        self.head = entry.seq;
        let rest_of_transaction = entry.commit.ahead_of(entry.seq) + 1;
        self.entries.push(entry, rest_of_transaction);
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

    /// The seqs may have gaps, so this can be less than their span.
    pub(crate) fn len(&self) -> usize {
        self.entries.events()
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.entries.bytes()
    }

    pub(crate) fn into_segments(mut self, meter: &Arc<Meter>) -> Vec<Arc<Segment<T>>> {
        self.entries.take(meter).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::SEGMENT_EVENTS;
    use crate::testing::{batch, segments};

    #[test]
    fn a_long_transaction_fills_whole_segments_and_has_one_commit() {
        let segments = segments(0, &"a".repeat(SEGMENT_EVENTS + 1));
        assert_eq!(Vec::from_iter(segments.iter().map(|s| s.entries.len())), [SEGMENT_EVENTS, 1]);
        assert_eq!(segments[0].entries[0].commit, segments[1].entries[0].seq);
    }

    #[test]
    fn skipped_seqs_are_not_counted_as_events() {
        let mut batch = batch(0, &"a".repeat(SEGMENT_EVENTS));
        batch.push_entry(Entry::alone(Seq(1 << 50), Timestamp(0), 'b'));
        assert_eq!(batch.len(), SEGMENT_EVENTS + 1);
    }

    #[test]
    #[should_panic = "seq order"]
    fn a_seq_cannot_repeat() {
        batch(0, "ab").push_entry(Entry::alone(Seq(2), Timestamp(0), 'c'));
    }
}
