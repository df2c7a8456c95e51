//! What a feed remembers, and what that means for a reader at a given position.

use std::sync::Arc;

use crate::ring::Ring;
use crate::run::Opening;
use crate::segment::{Segment, Span};
use crate::{Batch, Cursor, Entry, Epoch, Gap, Log, Origin, Seq, Since, Timestamp, Topic};

/// Where a reader stands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Head,
    /// As the client sent it, and yet to be checked.
    Since(Since),
    /// As `Since`, for a reader that must also be told where the transaction of its cursor ends.
    Within(Since),
    /// It has every event up to here.
    After(Seq),
    /// It has every event up to here, and won't get those that follow.
    Skipped(Seq, Gap),
}

/// What a reader needs next.
pub(crate) enum Source<T: Topic> {
    /// These events, which end at the head. They are a gap's resync if `gap` is set.
    Memory { spans: Vec<Span<T>>, gap: Option<Gap>, opening: Opening },
    Log {
        log: Arc<dyn Log<T>>,
        after: Seq,
        /// The reader must be told where the transaction of the event `after` ends.
        ends_transaction: bool,
    },
}

pub(crate) struct History<T: Topic> {
    epoch: Epoch,
    earlier: Vec<Cursor>,
    pub ambiguous_through: Seq,
    last_void: Option<Entry<T::Event>>,
    ring: Ring<T>,
    log: Option<Arc<dyn Log<T>>>,
}

impl<T: Topic> Clone for History<T> {
    fn clone(&self) -> Self {
        Self {
            earlier: self.earlier.clone(),
            last_void: self.last_void.clone(),
            ring: self.ring.clone(),
            log: self.log.clone(),
            ..*self
        }
    }
}

impl<T: Topic> History<T> {
    pub fn new(origin: Origin<T>, buffer_size: usize, log: Option<Arc<dyn Log<T>>>) -> Self {
        let Origin { head, earlier, last_void, ambiguous_through } = origin;
        let ring = Ring::new(head.seq, buffer_size);
        Self { epoch: head.epoch, earlier, ambiguous_through, last_void, ring, log }
    }

    pub fn head(&self) -> Seq {
        self.ring.head()
    }

    pub fn oldest(&self) -> Seq {
        let floor = self.ring.floor();
        self.log_floor().map_or(floor, |stored| stored.min(floor)).plus(1)
    }

    pub fn resize(&mut self, buffer_size: usize) {
        self.ring.resize(buffer_size);
    }

    pub fn record(&mut self, batch: Batch<T>) -> Vec<Arc<Segment<T>>> {
        if let Some(void) = batch.last_void() {
            self.last_void = Some(void.clone());
        }
        let segments = batch.into_segments();
        segments.iter().for_each(|segment| self.ring.push(segment.clone()));
        segments
    }

    pub fn locate(&self, start: Start) -> Source<T> {
        match start {
            Start::Head => self.after(self.head(), false),
            Start::After(after) => self.after(after, false),
            Start::Since(since) | Start::Within(since) => match self.check(since) {
                Start::After(after) => {
                    self.after(after, matches!(start, Start::Within(_)) && after > Seq(0))
                }
                skipped => self.locate(skipped),
            },
            Start::Skipped(after, gap) => {
                // The rest of its transaction is skipped, so it must not end that transaction.
                let void = (self.last_void.as_ref().filter(|void| void.seq > after))
                    .map(|void| Entry::alone(void.seq, void.time, void.event.clone()));
                let resync =
                    T::RESYNC.map(|make| Entry::alone(self.head(), Timestamp::now(), make(gap)));
                let spans = Span::of(void.into_iter().chain(resync).collect());
                Source::Memory { spans, gap: Some(gap), opening: Opening::AfterGap }
            }
        }
    }

    fn after(&self, after: Seq, ends_transaction: bool) -> Source<T> {
        match (self.ring.after(after), &self.log) {
            (Some(spans), _) => {
                let opening = match ends_transaction {
                    true => Opening::InTransaction(self.ring.commit_of(after)),
                    false => Opening::Continued,
                };
                Source::Memory { spans, gap: None, opening }
            }
            (None, Some(log)) if self.log_floor().is_some_and(|floor| floor <= after) => {
                Source::Log { log: log.clone(), after, ends_transaction }
            }
            (None, _) => self.locate(Start::Skipped(after, Gap::OutOfRange)),
        }
    }

    fn check(&self, Since { epoch, seq }: Since) -> Start {
        let unknown = Start::Skipped(self.head(), Gap::UnknownHistory);
        let earlier = match epoch {
            _ if seq > self.head() => return unknown,
            None if (Seq(1)..=self.ambiguous_through).contains(&seq) => return unknown,
            Some(epoch) if epoch != self.epoch => epoch,
            _ => return Start::After(seq),
        };
        if !self.earlier.iter().any(|end| end.epoch == earlier && seq <= end.seq) {
            unknown
        } else if self.log_floor().is_some() {
            Start::After(seq)
        } else {
            Start::Skipped(seq, Gap::OutOfRange)
        }
    }

    fn log_floor(&self) -> Option<Seq> {
        self.log.as_ref()?.floor(self.head())
    }
}
