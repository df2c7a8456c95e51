//! The events that a subscriber gets in one delivery, turned into bytes a piece at a time.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::segment::Span;
use crate::{Epoch, Filter, Seq, Topic};

/// A piece stops growing once it is this long.
const PIECE_TARGET_BYTES: usize = 140_000;
/// The most that a piece takes from a segment at once, unless a single frame is longer.
const PIECE_LIMIT_BYTES: usize = 256 * 1024;

/// Whole frames, for one write.
#[derive(Clone)]
pub(crate) struct Piece {
    pub bytes: Bytes,
    pub events: usize,
    pub last: Seq,
}

/// How a run follows on from what its subscriber got before. It decides whether the subscriber
/// gets a `commit` frame for a transaction that began before the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Continuity {
    /// Nothing was skipped, so a transaction that the last run left open goes on in this one.
    Unbroken,
    /// The client reconnected with a cursor in the transaction that ends at this seq.
    InTransaction(Seq),
    /// Events were skipped. A transaction that was left open is incomplete, so it gets no
    /// `commit` frame.
    AfterGap,
}

/// Matching events in seq order. Clones share the events, and each keeps its own place in them.
pub(crate) struct Run<T: Topic> {
    /// How many events the run started with.
    pub events: usize,
    /// The run has every matching event up to here.
    pub through: Seq,
    /// The seq of its last event, or `through` if it has none.
    pub last: Seq,
    continuity: Continuity,
    prepared: Option<Piece>,
    spans: Option<Arc<[Span<T>]>>,
    /// The next event: its span, and how far into that span it is.
    span: usize,
    offset: usize,
    /// The end of a transaction whose `commit` frame hasn't been written yet.
    pub open_commit: Option<Seq>,
}

impl<T: Topic> Clone for Run<T> {
    fn clone(&self) -> Self {
        Self { prepared: self.prepared.clone(), spans: self.spans.clone(), ..*self }
    }
}

impl<T: Topic> Run<T> {
    pub fn new(spans: impl Into<Arc<[Span<T>]>>, through: Seq) -> Self {
        let spans = spans.into();
        let events = spans.iter().map(|span| span.range.len()).sum();
        let last = spans.last().and_then(|span| span.entries().last()).map_or(through, |e| e.seq);
        assert!(last <= through, "a run holds no event past its end");
        debug_assert!(
            spans.iter().flat_map(Span::entries).is_sorted_by_key(|entry| entry.seq),
            "a run is in seq order"
        );
        let spans = (events > 0).then_some(spans);
        Self {
            events,
            through,
            last,
            continuity: Continuity::Unbroken,
            prepared: None,
            spans,
            span: 0,
            offset: 0,
            open_commit: None,
        }
    }

    pub fn with_continuity(self, continuity: Continuity) -> Self {
        Self { continuity, ..self }
    }

    /// Takes over the transaction, if any, that the subscriber's previous run left open.
    pub fn follow_on(&mut self, left_open: Option<Seq>) {
        let inherited = match std::mem::replace(&mut self.continuity, Continuity::Unbroken) {
            Continuity::Unbroken => left_open,
            Continuity::InTransaction(commit) => Some(commit),
            Continuity::AfterGap => None,
        };
        self.open_commit = self.open_commit.or(inherited);
    }

    /// Renders the first piece now, so that clones share it. Most runs have no second.
    pub fn prepare(mut self, filter: &T::Filter, epoch: Epoch) -> Self {
        self.prepared = self.next_piece(filter, epoch);
        self
    }

    pub fn next_piece(&mut self, filter: &T::Filter, epoch: Epoch) -> Option<Piece> {
        if let Some(piece) = self.prepared.take() {
            return Some(piece);
        }
        let Some(spans) = self.spans.take() else {
            let commit = self.open_commit.take_if(|commit| *commit <= self.through)?;
            let mut bytes = Vec::new();
            write_commit(commit, &mut bytes);
            return Some(Piece { bytes: bytes.into(), events: 0, last: commit });
        };
        let piece = self.render(&spans, filter, epoch);
        if self.span < spans.len() {
            self.spans = Some(spans);
        }
        Some(piece)
    }

    fn render(&mut self, spans: &[Span<T>], filter: &T::Filter, epoch: Epoch) -> Piece {
        let verbatim = !filter.rewrites() && !filter.wants_commits();
        let (mut out, mut events, mut last) = (Vec::new(), 0, Seq(0));
        while self.span < spans.len() && out.len() < PIECE_TARGET_BYTES {
            let Span { segment, range } = &spans[self.span];
            let frames = segment.frames(epoch);
            let taken = frames.fitting(range.start + self.offset..range.end, PIECE_LIMIT_BYTES);
            self.step_over(&taken, range);
            events += taken.len();
            last = segment.entries[taken.end - 1].seq;

            let shared = frames.get(taken.clone());
            if out.is_empty() {
                if verbatim && (self.span == spans.len() || shared.len() >= PIECE_TARGET_BYTES) {
                    return Piece { bytes: frames.share(taken), events, last };
                }
                let frame_bytes = shared.len() / taken.len() + 16;
                out.reserve((self.events * frame_bytes).min(PIECE_LIMIT_BYTES));
            }
            if verbatim {
                out.extend_from_slice(shared);
                continue;
            }
            for index in taken {
                let entry = &segment.entries[index];
                self.close_commit(entry.seq.minus(1), &mut out);
                filter.write(&entry.event, frames.get(index..index + 1), &mut out);
                self.open_commit = filter.wants_commits().then_some(entry.commit);
                self.close_commit(entry.seq, &mut out);
            }
        }
        if self.span == spans.len() {
            self.close_commit(self.through, &mut out);
        }
        Piece { bytes: out.into(), events, last }
    }

    fn step_over(&mut self, taken: &Range<usize>, span: &Range<usize>) {
        if taken.end == span.end {
            (self.span, self.offset) = (self.span + 1, 0);
        } else {
            self.offset += taken.len();
        }
    }

    /// Writes the `commit` frame of the open transaction, if that ends no later than `through`.
    fn close_commit(&mut self, through: Seq, out: &mut Vec<u8>) {
        if let Some(commit) = self.open_commit.take_if(|commit| *commit <= through) {
            write_commit(commit, out);
        }
    }
}

fn write_commit(commit: Seq, out: &mut Vec<u8>) {
    write!(out, "event: commit\ndata: {{\"seq\":{commit}}}\n\n").expect("a Vec takes any write");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{LetterFilter, Letters, frames, run, segment};

    const ALL: LetterFilter = LetterFilter { letters: "", commits: false };
    const COMMITS: LetterFilter = LetterFilter { letters: "", commits: true };

    fn pieces(run: &mut Run<Letters>, filter: &LetterFilter) -> Vec<String> {
        let pieces = std::iter::from_fn(|| run.next_piece(filter, Epoch::NONE));
        pieces.map(|piece| frames(&piece.bytes)).collect()
    }

    fn only(letters: &'static str, transactions: &str, through: u64) -> Run<Letters> {
        let filter = LetterFilter { letters, commits: true };
        Run::new(Span::matching(vec![Span::whole(segment(0, transactions))], &filter), Seq(through))
    }

    #[test]
    fn an_empty_run_has_no_piece() {
        let mut run = Run::new([], Seq(7));
        assert_eq!((run.events, run.last), (0, Seq(7)));
        assert!(pieces(&mut run, &COMMITS).is_empty());
    }

    #[test]
    fn one_span_is_sent_without_a_copy() {
        let segment = segment(0, "ab");
        let mut run = Run::new([Span::whole(segment.clone())], Seq(2));
        let piece = run.next_piece(&ALL, Epoch::NONE).unwrap();
        assert_eq!(piece.bytes.as_ptr(), segment.frames(Epoch::NONE).get(0..2).as_ptr());
        assert_eq!((piece.events, piece.last), (2, Seq(2)));
    }

    #[test]
    fn short_spans_are_joined() {
        let mut run = only("a", "abab", 4);
        assert_eq!((run.events, run.last), (2, Seq(3)));
        assert_eq!(pieces(&mut run, &ALL), ["1a 3a"]);
    }

    #[test]
    fn a_long_run_is_cut_between_frames_and_an_oversized_frame_stays_whole() {
        assert_eq!(pieces(&mut run(0, "xxxxx"), &ALL), ["1x 2x", "3x 4x", "5x"]);
        assert_eq!(pieces(&mut run(0, "za"), &ALL), ["1z", "2a"]);
    }

    #[test]
    fn clones_of_a_prepared_run_keep_their_own_places() {
        let mut first = run(0, "xxx").prepare(&ALL, Epoch::NONE);
        let mut second = first.clone();
        assert_eq!(pieces(&mut first, &ALL), ["1x 2x", "3x"]);
        assert_eq!(pieces(&mut second, &ALL), ["1x 2x", "3x"]);
    }

    #[test]
    fn each_transaction_with_a_match_gets_one_commit() {
        assert_eq!(pieces(&mut run(0, "ab c"), &COMMITS), ["1a 2b commit(2) 3c commit(3)"]);
        assert_eq!(pieces(&mut only("a", "ab b ab", 5), &COMMITS), ["1a commit(2) 4a commit(5)"]);
    }

    #[test]
    fn a_transaction_that_ends_past_the_run_is_left_open() {
        let mut run = only("a", "abb", 2);
        assert_eq!(pieces(&mut run, &COMMITS), ["1a"]);
        assert_eq!(run.open_commit, Some(Seq(3)));
    }

    #[test]
    fn an_open_transaction_is_committed_unless_events_were_skipped() {
        for (continuity, left_open, expected) in [
            (Continuity::Unbroken, Some(Seq(3)), "commit(3) 4a commit(4)"),
            (Continuity::InTransaction(Seq(3)), None, "commit(3) 4a commit(4)"),
            (Continuity::AfterGap, Some(Seq(3)), "4a commit(4)"),
        ] {
            let mut run = run(3, "a").with_continuity(continuity);
            run.follow_on(left_open);
            assert_eq!(pieces(&mut run, &COMMITS), [expected]);
        }
    }

    #[test]
    #[should_panic = "past its end"]
    fn a_run_cannot_end_before_its_events() {
        only("a", "aa", 1);
    }
}
