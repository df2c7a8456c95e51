//! The events that a subscriber gets in one delivery, turned into bytes a piece at a time.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use super::chain::Link;
use super::meter::Meter;
use super::piece::{Backing, Piece, Prepared};
use super::scale::Scale;
use super::segment::Span;
use crate::{Epoch, Filter, Seq, Topic};

/// The most that is copied into a piece, unless a single frame is longer. A stalled socket holds on
/// to its piece, where the feed can't free it.
const COPY_LIMIT_BYTES: usize = 64 << 10;
/// A copy that many subscribers share may be longer. Each of them would copy the rest by itself.
const SHARED_COPY_LIMIT_BYTES: usize = 2 * COPY_LIMIT_BYTES;
/// The most in a piece that is a slice of a segment's frames. It can be longer than a copy, because
/// a slice keeps all those frames alive whatever its length.
const SLICE_LIMIT_BYTES: usize = 256 << 10;
/// Frames up to this length are worth copying, to share a write with others.
const SHORT_BYTES: usize = COPY_LIMIT_BYTES / 2;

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

#[derive(Clone, Copy, PartialEq)]
enum RunOrigin {
    Feed,
    /// A page of the log, which this subscriber alone has.
    Log,
    /// A resync. It is never shed, because the overflow resync that replaced it might not say that
    /// ids are void.
    Resync,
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
    origin: RunOrigin,
    prepared: Option<Prepared>,
    /// The events after the prepared ones.
    link: Option<Arc<Link<T>>>,
    /// The next event: its span in the link, and how far into that span it is.
    span: usize,
    offset: usize,
    /// The end of a transaction whose `commit` frame hasn't been written yet.
    pub open_commit: Option<Seq>,
}

impl<T: Topic> Clone for Run<T> {
    fn clone(&self) -> Self {
        Self { prepared: self.prepared.clone(), link: self.link.clone(), ..*self }
    }
}

impl<T: Topic> Run<T> {
    pub fn new(spans: impl Into<Vec<Span<T>>>, through: Seq) -> Self {
        let spans = spans.into();
        let run = Self::counting(&spans, through);
        Self { link: Link::chain(spans), ..run }
    }

    pub fn from_log(spans: Vec<Span<T>>, through: Seq) -> Self {
        Self { origin: RunOrigin::Log, ..Self::new(spans, through) }
    }

    /// A run of whole transactions whose first piece is rendered now, so that clones share it. Most
    /// runs fit in one piece, and then keep no span alive.
    pub fn prepared(
        spans: &[Span<T>],
        through: Seq,
        filter: &T::Filter,
        epoch: Epoch,
        subscribers: usize,
    ) -> Self {
        let mut run = Self::counting(spans, through);
        let limit = if subscribers > 1 { SHARED_COPY_LIMIT_BYTES } else { COPY_LIMIT_BYTES };
        let (piece, backing) = run.render(spans, true, limit, filter, epoch);
        let (first, meter) = (&spans[0].entries()[0], spans[0].segment.meter());
        run.prepared = Some(Prepared::new(piece, backing, first, meter));
        let mut rest = spans[run.span..].to_vec();
        if let Some(span) = rest.first_mut() {
            span.range.start += run.offset;
            run.link = Link::chain(rest);
        }
        Self { span: 0, offset: 0, ..run }
    }

    /// A run that counts these events, but doesn't hold them yet.
    fn counting(spans: &[Span<T>], through: Seq) -> Self {
        let events = spans.iter().map(|span| span.range.len()).sum();
        let last = spans.last().and_then(|span| span.entries().last()).map_or(through, |e| e.seq);
        assert!(last <= through, "a run holds no event past its end");
        debug_assert!(
            spans.iter().flat_map(Span::entries).is_sorted_by_key(|entry| entry.seq),
            "a run is in seq order"
        );
        Self {
            events,
            through,
            last,
            continuity: Continuity::Unbroken,
            origin: RunOrigin::Feed,
            prepared: None,
            link: None,
            span: 0,
            offset: 0,
            open_commit: None,
        }
    }

    pub fn with_continuity(self, continuity: Continuity) -> Self {
        let origin =
            if continuity == Continuity::AfterGap { RunOrigin::Resync } else { self.origin };
        Self { continuity, origin, ..self }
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

    /// See [`Prepared::settle`].
    pub fn settle(&mut self, meter: &Arc<Meter>) {
        if let Some(prepared) = &mut self.prepared {
            prepared.settle(meter);
        }
    }

    pub fn unsent_events(&self) -> usize {
        let spans = self.link.iter().flat_map(|link| link.onwards()).flat_map(|link| &link.spans);
        let unrendered: usize = spans.skip(self.span).map(|span| span.range.len()).sum();
        self.prepared.as_ref().map_or(0, |prepared| prepared.piece.events) + unrendered
            - self.offset
    }

    /// The seq of its first unsent event, if it has one and may be shed.
    pub fn first_sheddable(&self) -> Option<Seq> {
        let unrendered = || Some(self.link.as_ref()?.spans[self.span].entries()[self.offset].seq);
        let first = self.prepared.as_ref().map(|prepared| prepared.first).or_else(unrendered);
        first.filter(|_| self.origin != RunOrigin::Resync)
    }

    /// Drops the unsent events, so that the run ends just before them. Returns that position.
    pub fn shed(&mut self) -> Option<Seq> {
        let through = self.first_sheddable()?.minus(1);
        // A prepared piece that is never sent has opened no transaction.
        let open_commit = self.open_commit.filter(|_| self.prepared.is_none());
        *self = Self { continuity: self.continuity, open_commit, ..Self::counting(&[], through) };
        Some(through)
    }

    pub fn weigh(&self, scale: &mut Scale) {
        if let Some(prepared) = &self.prepared {
            scale.add(prepared.block, false);
        }
        if let Some(link) = &self.link {
            link.weigh(scale, self.origin == RunOrigin::Log);
        }
    }

    /// Whether the next piece is short enough to be joined with other output.
    pub fn has_short_piece(&self, epoch: Epoch) -> bool {
        if let Some(prepared) = &self.prepared {
            return prepared.piece.bytes.len() <= SHORT_BYTES;
        }
        let mut bytes = 0;
        self.link.iter().flat_map(|link| &link.spans[self.span..]).all(|span| {
            bytes += span.segment.frames(epoch).get(span.range.clone()).len();
            bytes <= SHORT_BYTES
        })
    }

    pub fn next_piece(&mut self, filter: &T::Filter, epoch: Epoch) -> Option<Piece> {
        if let Some(prepared) = self.prepared.take() {
            return Some(prepared.piece);
        }
        let Some(link) = self.link.take() else {
            let commit = self.open_commit.take_if(|commit| *commit <= self.through)?;
            let mut bytes = Vec::new();
            write_commit(commit, &mut bytes);
            return Some(Piece { bytes: bytes.into(), events: 0, last: commit });
        };
        let (piece, _) =
            self.render(&link.spans, link.next.is_none(), COPY_LIMIT_BYTES, filter, epoch);
        if self.span < link.spans.len() {
            self.link = Some(link);
        } else {
            (self.link, self.span) = (link.next.clone(), 0);
        }
        Some(piece)
    }

    /// With `ends_run`, no event follows these spans.
    fn render(
        &mut self,
        spans: &[Span<T>],
        ends_run: bool,
        copy_limit: usize,
        filter: &T::Filter,
        epoch: Epoch,
    ) -> (Piece, Backing) {
        let verbatim = !filter.rewrites() && !filter.wants_commits();
        if verbatim && let Some(slice) = self.slice(spans, epoch) {
            return slice;
        }
        let (mut out, mut events, mut last) = (Vec::new(), 0, Seq(0));
        while let Some(Span { segment, range }) = spans.get(self.span) {
            let frames = segment.frames(epoch);
            let room = copy_limit.saturating_sub(out.len());
            let mut taken = frames.fitting(range.start + self.offset..range.end, room);
            let shared = frames.get(taken.clone());
            if events == 0 {
                let expected = self.events * (shared.len() / taken.len() + 16);
                out.reserve(expected.min(copy_limit).max(shared.len()) + 64);
            } else if shared.len() > room {
                break;
            }
            if verbatim {
                out.extend_from_slice(shared);
            } else {
                for index in taken.clone() {
                    let entry = &segment.entries[index];
                    self.close_commit(entry.seq.minus(1), &mut out);
                    filter.write(&entry.event, frames.get(index..index + 1), &mut out);
                    self.open_commit = filter.wants_commits().then_some(entry.commit);
                    self.close_commit(entry.seq, &mut out);
                    if out.len() >= copy_limit {
                        taken.end = index + 1;
                        break;
                    }
                }
            }
            self.step_over(&taken, range);
            events += taken.len();
            last = segment.entries[taken.end - 1].seq;
        }
        if ends_run && self.span == spans.len() {
            self.close_commit(self.through, &mut out);
        }
        if out.capacity() > copy_limit {
            out.shrink_to_fit();
        }
        let backing = Backing::Copy(out.capacity());
        (Piece { bytes: out.into(), events, last }, backing)
    }

    /// The next piece without a copy, unless it is short and could be joined with what follows.
    fn slice(&mut self, spans: &[Span<T>], epoch: Epoch) -> Option<(Piece, Backing)> {
        let Span { segment, range } = &spans[self.span];
        let frames = segment.frames(epoch);
        let taken = frames.fitting(range.start + self.offset..range.end, SLICE_LIMIT_BYTES);
        let is_last = taken.end == range.end && self.span + 1 == spans.len();
        if !is_last && frames.get(taken.clone()).len() <= SHORT_BYTES {
            return None;
        }
        self.step_over(&taken, range);
        let (events, last) = (taken.len(), segment.entries[taken.end - 1].seq);
        Some((Piece { bytes: frames.share(taken), events, last }, Backing::Frames(frames.block)))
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
    use crate::testing::{LetterFilter, Letters, frames, run, segment, segments};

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
        let mut first =
            Run::prepared(&[Span::whole(segment(0, "xxx"))], Seq(3), &ALL, Epoch::NONE, 1);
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

    #[test]
    fn a_copied_piece_is_short_unless_one_frame_is_long() {
        assert_eq!(pieces(&mut run(0, "axxa"), &COMMITS), ["1a", "2x", "3x", "4a commit(4)"]);
        let mut run = run(0, &"a ".repeat(10_000));
        while let Some(piece) = run.next_piece(&COMMITS, Epoch::NONE) {
            assert!(piece.bytes.len() < COPY_LIMIT_BYTES + 100);
        }
    }

    #[test]
    fn a_copy_that_subscribers_share_may_be_twice_as_long() {
        let segments = segments(0, &"a ".repeat(30_000));
        let spans = Vec::from_iter(segments.into_iter().map(Span::whole));
        for (subscribers, limit) in [(1, COPY_LIMIT_BYTES), (2, 2 * COPY_LIMIT_BYTES)] {
            let mut run = Run::prepared(&spans, Seq(30_000), &ALL, Epoch::NONE, subscribers);
            let piece = run.next_piece(&ALL, Epoch::NONE).unwrap();
            assert!((limit - 100..=limit).contains(&piece.bytes.len()), "{}", piece.bytes.len());
        }
    }

    #[test]
    fn a_settled_piece_no_longer_pins_the_frames_around_it() {
        let segment = segment(0, "za");
        let meter = segment.meter().clone();
        let mut run = Run::prepared(&[Span { segment, range: 1..2 }], Seq(2), &ALL, Epoch::NONE, 1);
        assert!(meter.held() > 300_000);
        run.settle(&meter);
        assert!((1..200).contains(&meter.held()));
        assert_eq!(pieces(&mut run, &ALL), ["2a"]);
    }

    #[test]
    fn a_long_run_frees_what_it_has_sent_and_has_one_commit() {
        let mut run = run(0, &"h".repeat(120));
        let meter = run.link.as_ref().unwrap().spans[0].segment.meter().clone();
        let held = meter.held();
        while run.unsent_events() > 12 {
            assert!(!frames(&run.next_piece(&COMMITS, Epoch::NONE).unwrap().bytes).contains('c'));
        }
        assert!(meter.held() < held / 9);
        assert!(pieces(&mut run, &COMMITS).concat().ends_with("120h commit(120)"));
    }

    #[test]
    fn a_shed_run_ends_before_its_first_unsent_event_and_commits_nothing_more() {
        let mut run = run(0, "xx a");
        run.next_piece(&COMMITS, Epoch::NONE);
        assert_eq!((run.shed(), run.open_commit), (Some(Seq(1)), Some(Seq(2))));
        assert!(pieces(&mut run, &COMMITS).is_empty());

        let spans = [Span::whole(segment(4, "xx"))];
        let mut unsent = Run::prepared(&spans, Seq(6), &COMMITS, Epoch::NONE, 1);
        assert_eq!((unsent.shed(), unsent.open_commit), (Some(Seq(4)), None));
    }
}
