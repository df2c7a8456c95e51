//! A subscriber's matching events, turned into bytes a piece at a time.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::segment::Span;
use crate::{Epoch, Filter, Seq, Topic};

/// A piece this long is sent as it is; a shorter one is joined with what follows.
const PIECE_TARGET_BYTES: usize = 140_000;
const PIECE_LIMIT_BYTES: usize = 256 * 1024;

/// Whole frames, for one write.
#[derive(Clone)]
pub(crate) struct Piece {
    pub bytes: Bytes,
    pub events: usize,
    pub last: Seq,
}

/// What lies between a run and the events that its subscriber got before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Opening {
    /// Nothing, so a transaction that the last run left open goes on in this one.
    Continued,
    /// A reconnect, with a cursor in the transaction that ends at this seq.
    InTransaction(Seq),
    /// A gap. A transaction that was left open has lost its rest, and gets no `commit` frame.
    AfterGap,
}

/// Clones share the events, and each keeps its own place in them.
pub(crate) struct Run<T: Topic> {
    /// How many events the run started with.
    pub events: usize,
    /// The run has every matching event up to here.
    pub through: Seq,
    /// The seq of its last event.
    pub last: Seq,
    opening: Opening,
    prepared: Option<Piece>,
    spans: Option<Arc<[Span<T>]>>,
    /// The next event: its span, and how far into that span it is.
    span: usize,
    offset: usize,
    /// A transaction whose `commit` frame is still due.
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
        let spans = (events > 0).then_some(spans);
        Self {
            events,
            through,
            last,
            opening: Opening::Continued,
            prepared: None,
            spans,
            span: 0,
            offset: 0,
            open_commit: None,
        }
    }

    pub fn with_opening(self, opening: Opening) -> Self {
        Self { opening, ..self }
    }

    /// Takes over the transaction, if any, that the subscriber's previous run left open.
    pub fn follow_on(&mut self, left_open: Option<Seq>) {
        let inherited = match std::mem::replace(&mut self.opening, Opening::Continued) {
            Opening::Continued => left_open,
            Opening::InTransaction(commit) => Some(commit),
            Opening::AfterGap => None,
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

    fn close_commit(&mut self, through: Seq, out: &mut Vec<u8>) {
        if let Some(commit) = self.open_commit.take_if(|commit| *commit <= through) {
            write_commit(commit, out);
        }
    }
}

fn write_commit(commit: Seq, out: &mut Vec<u8>) {
    write!(out, "event: commit\ndata: {{\"seq\":{commit}}}\n\n").expect("a Vec takes any write");
}
