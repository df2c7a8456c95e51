//! Packs events into segments of bounded size.

use std::mem;
use std::sync::Arc;

use super::meter::Meter;
use super::segment::{SEGMENT_BYTES, SEGMENT_EVENTS, Segment, Span, entry_bytes};
use crate::{Entry, Topic};

pub(crate) struct Packer<T: Topic> {
    /// The events of each complete segment, with their size. `open` has those of the next one.
    full: Vec<(Vec<Entry<T::Event>>, usize)>,
    open: Vec<Entry<T::Event>>,
    open_bytes: usize,
}

impl<T: Topic> Packer<T> {
    pub fn new() -> Self {
        Self { full: Vec::new(), open: Vec::new(), open_bytes: 0 }
    }

    /// The entries as spans of new segments.
    pub fn pack(
        entries: impl IntoIterator<Item = Entry<T::Event>>,
        meter: &Arc<Meter>,
    ) -> Vec<Span<T>> {
        let mut packer = Self::new();
        entries.into_iter().for_each(|entry| packer.push(entry, 1));
        packer.take(meter).map(Span::whole).collect()
    }

    /// `expected` is how many events are known to come, counting this one.
    pub fn push(&mut self, entry: Entry<T::Event>, expected: usize) {
        let bytes = entry_bytes::<T>(&entry);
        if self.open.len() == SEGMENT_EVENTS || self.open_bytes + bytes > SEGMENT_BYTES {
            let full = self.close();
            self.full.extend(full);
        }
        if self.open.len() == self.open.capacity() {
            let wanted = expected.max(self.open.len());
            self.open.reserve_exact(wanted.min(SEGMENT_EVENTS - self.open.len()));
        }
        self.open_bytes += bytes;
        self.open.push(entry);
    }

    pub fn events(&self) -> usize {
        self.open.len() + self.full.iter().map(|(entries, _)| entries.len()).sum::<usize>()
    }

    pub fn bytes(&self) -> usize {
        self.open_bytes + self.full.iter().map(|(_, bytes)| bytes).sum::<usize>()
    }

    /// Takes all that was pushed.
    pub fn take(&mut self, meter: &Arc<Meter>) -> impl Iterator<Item = Arc<Segment<T>>> {
        let packed = mem::take(&mut self.full).into_iter().chain(self.close());
        packed.map(|(entries, bytes)| Segment::new(entries, bytes, meter))
    }

    fn close(&mut self) -> Option<(Vec<Entry<T::Event>>, usize)> {
        self.open.shrink_to_fit();
        (!self.open.is_empty())
            .then(|| (mem::take(&mut self.open), mem::take(&mut self.open_bytes)))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::segments;

    #[test]
    fn large_events_make_short_segments() {
        let segments = segments(0, "hhhhhhha");
        assert_eq!(Vec::from_iter(segments.iter().map(|s| s.entries.len())), [4, 4]);
    }
}
