//! The part of a feed's buffer that holds the newest events in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::events::{Block, SEGMENT_BYTES, SEGMENT_EVENTS, Segment, Span};
use crate::{Seq, Topic};

/// Larger events aren't merged. They gain little, and would count twice while a mailbox has them.
const LARGEST_MERGED_EVENT_BYTES: usize = 1024;

pub(super) struct Ring<T: Topic> {
    segments: VecDeque<Arc<Segment<T>>>,
    /// The segments at the back that are yet to be merged, and what is in them.
    unmerged_segments: usize,
    unmerged_events: usize,
    unmerged_bytes: usize,
    capacity: usize,
    /// What the segments take once they are encoded, and the most that they may.
    bytes: usize,
    max_bytes: usize,
    /// The ring has every event after `floor`, up to and including `head`.
    floor: Seq,
    head: Seq,
    /// Where the transaction of the newest evicted event ends.
    last_evicted_commit: Seq,
}

impl<T: Topic> Clone for Ring<T> {
    fn clone(&self) -> Self {
        Self { segments: self.segments.clone(), ..*self }
    }
}

impl<T: Topic> Ring<T> {
    pub fn new(head: Seq, capacity: usize) -> Self {
        let segments = VecDeque::new();
        Self {
            segments,
            unmerged_segments: 0,
            unmerged_events: 0,
            unmerged_bytes: 0,
            capacity,
            bytes: 0,
            max_bytes: usize::MAX,
            floor: head,
            head,
            last_evicted_commit: head,
        }
    }

    pub fn head(&self) -> Seq {
        self.head
    }

    pub fn floor(&self) -> Seq {
        self.floor
    }

    pub fn resize(&mut self, capacity: usize) {
        self.capacity = capacity;
        self.trim();
    }

    pub fn limit_bytes(&mut self, max_bytes: usize) {
        self.max_bytes = max_bytes;
        self.trim();
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.segments.iter().flat_map(|segment| segment.blocks())
    }

    /// Lets go of every event, as if it had aged out.
    pub fn release(&mut self) {
        self.floor = self.head;
        self.trim();
        self.segments.shrink_to_fit();
    }

    pub fn push(&mut self, segment: Arc<Segment<T>>) {
        assert!(segment.entries[0].seq > self.head, "the ring is in seq order");
        if self.unmerged_events + segment.entries.len() > SEGMENT_EVENTS
            || self.unmerged_bytes + segment.bytes > SEGMENT_BYTES
        {
            self.merge_small_segments();
        }
        self.head = last_seq(&segment);
        self.unmerged_segments += 1;
        self.unmerged_events += segment.entries.len();
        self.unmerged_bytes += segment.bytes;
        self.bytes += encoded_size(&segment);
        self.segments.push_back(segment);
        self.trim();
    }

    /// Every event after `position`, or `None` if the position is outside the ring.
    pub fn after(&self, position: Seq) -> Option<Vec<Span<T>>> {
        if !(self.floor..=self.head).contains(&position) {
            return None;
        }
        let first = self.segments.partition_point(|segment| last_seq(segment) <= position);
        let mut spans: Vec<_> = self.segments.range(first..).cloned().map(Span::whole).collect();
        if let Some(span) = spans.first_mut() {
            span.range.start = span.entries().partition_point(|entry| entry.seq <= position);
        }
        Some(spans)
    }

    /// Where the transaction of an event ends. The event must be from `floor` to `head`.
    pub fn commit_of(&self, seq: Seq) -> Seq {
        let index = self.segments.partition_point(|segment| last_seq(segment) < seq);
        let entries = self.segments.get(index).map_or(&[][..], |segment| &segment.entries);
        match entries.binary_search_by_key(&seq, |entry| entry.seq) {
            Ok(found) => entries[found].commit,
            Err(_) => self.last_evicted_commit.max(seq),
        }
    }

    /// Joins small commits into one segment, which every replay can then send without copying.
    fn merge_small_segments(&mut self) {
        let are_small = self.unmerged_bytes <= self.unmerged_events * LARGEST_MERGED_EVENT_BYTES;
        if self.unmerged_segments > 1 && are_small {
            let meter = self.segments[0].meter().clone();
            let mut entries = Vec::with_capacity(self.unmerged_events);
            for segment in self.segments.drain(self.segments.len() - self.unmerged_segments..) {
                entries.extend_from_slice(&segment.entries);
            }
            self.segments.push_back(Segment::new(entries, self.unmerged_bytes, &meter));
        }
        (self.unmerged_segments, self.unmerged_events, self.unmerged_bytes) = (0, 0, 0);
    }

    fn trim(&mut self) {
        self.floor = self.floor.max(self.head.minus(self.capacity));
        while let Some(oldest) = (self.segments)
            .pop_front_if(|segment| last_seq(segment) <= self.floor || self.bytes > self.max_bytes)
        {
            self.floor = self.floor.max(last_seq(&oldest));
            self.bytes -= encoded_size(&oldest);
            self.last_evicted_commit = oldest.entries[oldest.entries.len() - 1].commit;
            if self.unmerged_segments > self.segments.len() {
                self.unmerged_segments -= 1;
                self.unmerged_events -= oldest.entries.len();
                self.unmerged_bytes -= oldest.bytes;
            }
        }
    }
}

fn encoded_size<T: Topic>(segment: &Segment<T>) -> usize {
    segment.bytes + segment.expected_frame_bytes()
}

fn last_seq<T: Topic>(segment: &Segment<T>) -> Seq {
    segment.entries.last().expect("segments aren't empty").seq
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::graph::{Change, ElementId, GraphTopic};
    use crate::{Batch, Timestamp};

    fn commit(ring: &mut Ring<GraphTopic>, events: usize) {
        let change = Change::VertexCreated { id: ElementId(0), label: None };
        let mut batch = Batch::after(ring.head());
        batch.push(Timestamp(0), std::iter::repeat_n(change, events));
        batch.into_segments(&Arc::default()).into_iter().for_each(|segment| ring.push(segment));
    }

    fn replay(ring: &Ring<GraphTopic>, after: u64) -> Option<Vec<u64>> {
        let spans = ring.after(Seq(after))?;
        Some(spans.iter().flat_map(Span::entries).map(|entry| entry.seq.0).collect())
    }

    #[test]
    fn growing_does_not_bring_back_what_was_let_go() {
        let mut ring = Ring::new(Seq(0), 2);
        (0..5).for_each(|_| commit(&mut ring, 1));
        ring.resize(100);
        assert_eq!(replay(&ring, 2), None);
        assert_eq!(replay(&ring, 3), Some(vec![4, 5]));
    }

    #[test]
    fn the_oldest_events_go_when_the_ring_has_too_many_bytes() {
        let mut ring = Ring::new(Seq(0), 100);
        ring.limit_bytes(400_000);
        (0..10).for_each(|after| ring.push(crate::testing::segment(after, "h")));
        assert_eq!(ring.floor(), Seq(7));
        ring.limit_bytes(0);
        assert_eq!((ring.floor(), ring.bytes), (Seq(10), 0));
    }

    #[test]
    #[should_panic = "seq order"]
    fn an_event_cannot_be_pushed_twice() {
        Ring::new(Seq(1), 2).push(crate::testing::segment(0, "a"));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn replay_is_exact_inside_the_window_and_refused_outside(
            start in 0..100u64,
            capacity in 1..3000usize,
            commits in prop::collection::vec(prop_oneof![30 => 1..40usize, 1 => 900..2500usize], 0..200),
            back in 0..3000u64,
        ) {
            let mut ring = Ring::new(Seq(start), capacity);
            commits.iter().for_each(|events| commit(&mut ring, *events));
            let head = start + commits.iter().sum::<usize>() as u64;
            let floor = head.saturating_sub(capacity as u64).max(start);
            for after in [floor.saturating_sub(1), floor, head.saturating_sub(back), head, head + 1] {
                let expected = (floor..=head).contains(&after).then(|| (after + 1..=head).collect());
                prop_assert_eq!(replay(&ring, after), expected);
            }
            let held: usize = ring.segments.iter().map(|segment| segment.entries.len()).sum();
            prop_assert!(held < capacity + SEGMENT_EVENTS);
        }
    }
}
