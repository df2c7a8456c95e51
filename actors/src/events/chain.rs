//! The spans that a run has yet to render, in a form that keeps little other memory alive.
//!
//! They are a chain of links, which readers share. Each reader holds only the link that it is at,
//! so the start of a long run is freed once all have passed it. Events that are a small part of
//! their segment are copied out of it, so that they don't keep the rest alive.

use std::sync::Arc;

use super::meter::MeteredBytes;
use super::packer::Packer;
use super::scale::{Block, Scale};
use super::segment::{OVERHEAD_BYTES, Span};
use crate::Topic;

/// A link ends once its segments are this large.
const LINK_BYTES: usize = 512 << 10;

pub(super) struct Link<T: Topic> {
    /// There is at least one.
    pub spans: Box<[Span<T>]>,
    pub next: Option<Arc<Link<T>>>,
    charge: MeteredBytes,
}

impl<T: Topic> Link<T> {
    /// Returns the first link, if there are any spans.
    pub fn chain(spans: Vec<Span<T>>) -> Option<Arc<Self>> {
        let (mut spans, mut next) = (copy_out_sparse_events(spans), None);
        while let Some(last) = spans.last() {
            let meter = last.segment.meter().clone();
            let (mut start, mut bytes) = (spans.len(), 0);
            for neighbours in spans.chunk_by(Span::shares_segment).rev() {
                start -= neighbours.len();
                bytes += neighbours[0].segment.bytes;
                if bytes >= LINK_BYTES {
                    break;
                }
            }
            let spans: Box<[_]> = spans.drain(start..).collect();
            let charge = meter.charge(size_of_val(&*spans) + OVERHEAD_BYTES);
            next = Some(Arc::new(Self { spans, next, charge }));
        }
        next
    }

    /// This link and those after it.
    pub fn onwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |link| link.next.as_deref())
    }

    pub fn weigh(&self, scale: &mut Scale, is_from_log: bool) {
        for link in self.onwards() {
            let address = std::ptr::from_ref(link).addr();
            let commit = link.spans[link.spans.len() / 2].segment.main_commit();
            if !scale.add(Block { address, bytes: link.charge.bytes(), commit }, is_from_log) {
                // The mailbox that put this link on the scale put the later links there too.
                return;
            }
            for neighbours in link.spans.chunk_by(Span::shares_segment) {
                for block in neighbours[0].segment.blocks() {
                    scale.add(block, is_from_log);
                }
            }
        }
    }
}

impl<T: Topic> Drop for Link<T> {
    /// A loop, because a long chain would overflow the stack if each link dropped the next.
    fn drop(&mut self) {
        let mut next = self.next.take();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.next.take();
        }
    }
}

fn copy_out_sparse_events<T: Topic>(spans: Vec<Span<T>>) -> Vec<Span<T>> {
    let Some(meter) = spans.first().map(|span| span.segment.meter().clone()) else { return spans };
    let (mut kept, mut copies, mut rest) = (Vec::new(), Packer::new(), spans.into_iter());
    while let Some(neighbours) = rest.as_slice().chunk_by(Span::shares_segment).next() {
        let (count, wanted) = (neighbours.len(), neighbours.iter().map(Span::bytes).sum());
        let is_copied = neighbours[0].segment.allows_copy(wanted);
        let neighbours = rest.by_ref().take(count);
        if is_copied {
            for span in neighbours {
                span.entries().iter().for_each(|entry| copies.push(entry.clone(), 1));
            }
        } else {
            kept.extend(copies.take(&meter).map(Span::whole).chain(neighbours));
        }
    }
    kept.extend(copies.take(&meter).map(Span::whole));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Segment;
    use crate::testing::{LetterFilter, Letters, describe, segment, segments};

    fn chain_of_a(segments: &[Arc<Segment<Letters>>]) -> Arc<Link<Letters>> {
        let spans = segments.iter().cloned().map(Span::whole).collect();
        Link::chain(Span::matching(spans, &LetterFilter { letters: "a", commits: false })).unwrap()
    }

    #[test]
    fn sparse_events_are_copied_out_in_order_and_dense_ones_are_shared() {
        let segments = [segment(0, "abb"), segment(3, "aab"), segment(6, "bba")];
        let link = chain_of_a(&segments);
        assert_eq!(describe(&link.spans), "1a 4a 5a 9a");
        assert_eq!(segments.each_ref().map(Arc::strong_count), [1, 2, 1]);
    }

    #[test]
    fn many_readers_share_a_segment_unless_they_want_very_little_of_it() {
        for (others, sharers) in [(3, 6), (99, 0)] {
            let segments = [segment(0, &format!("a{}", "b".repeat(others)))];
            let _links = [(); 10].map(|()| chain_of_a(&segments));
            assert_eq!(Arc::strong_count(&segments[0]) - 1, sharers);
        }
    }

    #[test]
    fn a_long_chain_is_dropped_without_recursion() {
        let segments = segments(0, &"h".repeat(600_000));
        let link = Link::chain(segments.into_iter().map(Span::whole).collect()).unwrap();
        assert_eq!(link.onwards().count(), 50_000);
    }
}
