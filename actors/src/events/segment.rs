//! Events in shared, immutable blocks.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::meter::{Meter, MeteredBytes};
use super::scale::Block;
use crate::{Entry, Epoch, Filter, FrameWriter, Seq, Topic};

/// The most events in a segment: enough for one large write to a socket, and few enough to
/// encode without holding up a thread.
pub(crate) const SEGMENT_EVENTS: usize = 1024;
/// The most memory that a segment's events take, unless it has only one. This bounds what a
/// reader pins by holding one of them.
pub(crate) const SEGMENT_BYTES: usize = 256 << 10;

const USUAL_FRAME_BYTES: usize = 200;
/// A reader that wants no more than a segment's size divided by this always gets a copy.
const RARE: usize = 32;
/// About what the allocator and the reference counts add to shared bytes.
pub(super) const OVERHEAD_BYTES: usize = 80;

pub(super) fn entry_bytes<T: Topic>(entry: &Entry<T::Event>) -> usize {
    size_of_val(entry) + T::event_bytes(&entry.event)
}

/// Events in seq order. A segment is never empty.
pub(crate) struct Segment<T: Topic> {
    pub entries: Vec<Entry<T::Event>>,
    /// The memory that the entries take.
    pub bytes: usize,
    charge: MeteredBytes,
    /// How many bytes readers have asked to copy out.
    copied: AtomicUsize,
    /// Encoded by the first subscriber that needs them, so events nobody reads cost nothing.
    frames: OnceLock<Frames>,
}

/// The frames of a segment's events, back to back.
pub(crate) struct Frames {
    bytes: Bytes,
    /// Where each frame starts, and where the last one ends.
    bounds: Vec<usize>,
    /// What a slice of the frames keeps alive.
    pub block: Block,
}

impl<T: Topic> Segment<T> {
    pub fn new(entries: Vec<Entry<T::Event>>, bytes: usize, meter: &Arc<Meter>) -> Arc<Self> {
        assert!(!entries.is_empty(), "a segment is never empty");
        // A resync has the head's seq, which the event before it may have too.
        debug_assert!(entries.is_sorted_by_key(|entry| entry.seq), "a segment is in seq order");
        let charge = meter.charge(bytes + size_of::<Self>() + OVERHEAD_BYTES);
        Arc::new(Self { entries, bytes, charge, copied: 0.into(), frames: OnceLock::new() })
    }

    pub fn meter(&self) -> &Arc<Meter> {
        self.charge.meter()
    }

    /// Where the transaction of its middle event ends.
    pub fn main_commit(&self) -> Seq {
        self.entries[self.entries.len() / 2].commit
    }

    /// Its events, and its frames if they have been encoded.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let address = std::ptr::from_ref(self).addr();
        let events = Block { address, bytes: self.charge.bytes(), commit: self.main_commit() };
        std::iter::once(events).chain(self.frames.get().map(|frames| frames.block))
    }

    /// Whether a reader that wants this many of its bytes should copy them and let the segment go.
    /// Once the copies add up to the segment's own size, sharing it is cheaper.
    pub fn allows_copy(&self, wanted: usize) -> bool {
        if wanted * 2 >= self.bytes {
            return false;
        }
        wanted * RARE <= self.bytes
            || self.copied.fetch_add(wanted, Ordering::Relaxed) + wanted <= self.bytes
    }

    /// About how long the frames are, whether or not they have been encoded.
    pub fn expected_frame_bytes(&self) -> usize {
        self.bytes - size_of_val(&*self.entries) + self.entries.len() * USUAL_FRAME_BYTES
    }

    pub fn frames(&self, epoch: Epoch) -> &Frames {
        self.frames.get_or_init(|| {
            let mut out = FrameWriter::new(epoch, self.expected_frame_bytes());
            let mut bounds = Vec::with_capacity(self.entries.len() + 1);
            bounds.push(0);
            for entry in &self.entries {
                T::encode(entry, &mut out);
                bounds.push(out.bytes_written());
            }
            let mut bytes = out.into_bytes();
            if bytes.capacity() - bytes.len() > USUAL_FRAME_BYTES {
                bytes.shrink_to_fit();
            }
            // A slice of the frames may outlive the segment, so they have a charge of their own.
            let size = bytes.capacity() + size_of_val(&*bounds) + OVERHEAD_BYTES;
            let address = bytes.as_ptr().addr();
            let block = Block { address, bytes: size, commit: self.main_commit() };
            Frames { bytes: self.meter().charge(size).attach(bytes), bounds, block }
        })
    }
}

impl Frames {
    pub fn get(&self, events: Range<usize>) -> &[u8] {
        &self.bytes[self.bounds[events.start]..self.bounds[events.end]]
    }

    pub fn share(&self, events: Range<usize>) -> Bytes {
        self.bytes.slice_ref(self.get(events))
    }

    /// As many of `events`, from the first on, as fit in `bytes`. It is always at least one.
    pub fn fitting(&self, events: Range<usize>, bytes: usize) -> Range<usize> {
        let limit = self.bounds[events.start] + bytes;
        let ends = &self.bounds[events.start + 1..=events.end];
        events.start..events.start + ends.partition_point(|end| *end <= limit).max(1)
    }
}

/// Neighbouring events of one segment. A span is never empty.
pub(crate) struct Span<T: Topic> {
    pub segment: Arc<Segment<T>>,
    pub range: Range<usize>,
}

impl<T: Topic> Clone for Span<T> {
    fn clone(&self) -> Self {
        Self { segment: self.segment.clone(), range: self.range.clone() }
    }
}

impl<T: Topic> Span<T> {
    pub fn whole(segment: Arc<Segment<T>>) -> Self {
        Self { range: 0..segment.entries.len(), segment }
    }

    pub fn entries(&self) -> &[Entry<T::Event>] {
        &self.segment.entries[self.range.clone()]
    }

    /// The memory that its own events take.
    pub fn bytes(&self) -> usize {
        if self.range.len() == self.segment.entries.len() {
            return self.segment.bytes;
        }
        self.entries().iter().map(entry_bytes::<T>).sum()
    }

    pub fn shares_segment(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.segment, &other.segment)
    }

    /// Extends the span over the event at `index` of `segment`, if that event directly follows it.
    pub fn grow(&mut self, segment: &Arc<Segment<T>>, index: usize) -> bool {
        let is_next = self.range.end == index && Arc::ptr_eq(&self.segment, segment);
        self.range.end += usize::from(is_next);
        is_next
    }

    /// The parts of `spans` that the filter lets through.
    pub fn matching(spans: Vec<Self>, filter: &T::Filter) -> Vec<Self> {
        if filter.matches_all() {
            return spans;
        }
        let mut kept: Vec<Self> = Vec::new();
        for Span { segment, range } in spans {
            for index in range.filter(|i| filter.matches(&segment.entries[*i].event)) {
                if !kept.last_mut().is_some_and(|last| last.grow(&segment, index)) {
                    kept.push(Self { segment: segment.clone(), range: index..index + 1 });
                }
            }
        }
        kept
    }
}
