//! What a feed can replay, and how a reader catches up from a given point.

use std::sync::Arc;

use super::ring::Ring;
use crate::events::{Block, Continuity, Meter, Packer, Segment};
use crate::messages::{CatchUp, ResumePoint};
use crate::{
    Batch, Cursor, Entry, Epoch, Gap, Log, Origin, Seq, Settings, Since, Timestamp, Topic,
};

/// The newest events, and what the feed knows about older ones.
pub(super) struct Buffer<T: Topic> {
    ring: Ring<T>,
    /// Holds events that have left the ring.
    log: Option<Arc<dyn Log<T>>>,
    /// See [`Origin::earlier`].
    earlier_epochs: Vec<Cursor>,
    /// See [`Origin::ambiguous_through`].
    pub ambiguous_through: Seq,
    /// The latest event that voided ids. It is kept after it has left the ring, because a reader
    /// that skips over it must still get it.
    last_void: Option<Entry<T::Event>>,
    /// The oldest position that the ring could replay from when it was released, and the end of the
    /// transaction that this position is in. The log may start just after that position, and then
    /// can't tell where the transaction ends.
    released_floor: Option<(Seq, Seq)>,
    meter: Arc<Meter>,
}

impl<T: Topic> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self {
            ring: self.ring.clone(),
            log: self.log.clone(),
            earlier_epochs: self.earlier_epochs.clone(),
            last_void: self.last_void.clone(),
            meter: self.meter.clone(),
            ..*self
        }
    }
}

impl<T: Topic> Buffer<T> {
    pub fn new(
        origin: Origin<T>,
        size: usize,
        log: Option<Arc<dyn Log<T>>>,
        meter: Arc<Meter>,
    ) -> Self {
        let Origin { head, earlier: earlier_epochs, last_void, ambiguous_through } = origin;
        Self {
            ring: Ring::new(head.seq, size),
            log,
            earlier_epochs,
            ambiguous_through,
            last_void,
            released_floor: None,
            meter,
        }
    }

    pub fn head(&self) -> Seq {
        self.ring.head()
    }

    /// The oldest event that the ring or the log can replay.
    pub fn oldest(&self) -> Seq {
        let floor = self.ring.floor();
        self.log_floor().map_or(floor, |stored| stored.min(floor)).plus(1)
    }

    pub fn configure(&mut self, settings: Settings) {
        self.ring.resize(settings.buffer_size);
        // A topic without resyncs has every event in its log, so a smaller ring loses nothing.
        if T::RESYNC.is_none() {
            self.ring.limit_bytes(settings.max_held_bytes / 2);
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.ring.blocks()
    }

    pub fn release(&mut self) {
        let floor = self.ring.floor();
        if floor < self.head() {
            self.released_floor = Some((floor, self.ring.commit_of(floor)));
        }
        self.ring.release();
    }

    /// Keeps the batch's events, and returns them for the relays.
    pub fn record(&mut self, batch: Batch<T>) -> Vec<Arc<Segment<T>>> {
        if let Some(void) = batch.last_void() {
            self.last_void = Some(void.clone());
        }
        let segments = batch.into_segments(&self.meter);
        segments.iter().for_each(|segment| self.ring.push(segment.clone()));
        segments
    }

    /// `epoch` is the feed's current epoch.
    pub fn plan_catch_up(&self, resume_at: ResumePoint, epoch: Epoch) -> CatchUp<T> {
        match resume_at {
            ResumePoint::Head => self.replay(self.head(), false),
            ResumePoint::After(after) => self.replay(after, false),
            ResumePoint::SkipAfter(after, gap) => self.resync(after, gap),
            ResumePoint::Unchecked { since, quiet_through, needs_commit } => {
                match self.check(since, epoch) {
                    Ok(()) => self.replay(quiet_through, needs_commit && since.seq > Seq(0)),
                    // An unknown cursor's seq says nothing about which events the reader has missed.
                    Err(gap @ Gap::UnknownHistory) => self.resync(self.head(), gap),
                    Err(gap) => self.resync(since.seq, gap),
                }
            }
        }
    }

    /// Checks that a client's cursor names one of this feed's events.
    fn check(&self, Since { epoch, seq }: Since, current: Epoch) -> Result<(), Gap> {
        let is_ambiguous = epoch.is_none() && (Seq(1)..=self.ambiguous_through).contains(&seq);
        if seq > self.head() || is_ambiguous {
            return Err(Gap::UnknownHistory);
        }
        let Some(earlier) = epoch.filter(|epoch| *epoch != current) else { return Ok(()) };
        if !self.earlier_epochs.iter().any(|end| end.epoch == earlier && seq <= end.seq) {
            return Err(Gap::UnknownHistory);
        }
        if self.spans_epochs() { Ok(()) } else { Err(Gap::OutOfRange) }
    }

    /// Only a feed that has stored events replays from one epoch into the next.
    pub fn spans_epochs(&self) -> bool {
        self.log.as_ref().is_some_and(|log| log.spans_epochs()) && self.log_floor().is_some()
    }

    fn replay(&self, after: Seq, needs_commit: bool) -> CatchUp<T> {
        match (self.ring.after(after), &self.log) {
            (Some(spans), _) => {
                let continuity = match needs_commit {
                    true => Continuity::InTransaction(self.ring.commit_of(after)),
                    false => Continuity::Unbroken,
                };
                CatchUp::FromBuffer { spans, continuity }
            }
            (None, Some(log)) if self.log_floor().is_some_and(|floor| floor <= after) => {
                let continuity = match self.released_floor {
                    _ if !needs_commit => Some(Continuity::Unbroken),
                    Some((floor, end)) if floor == after => Some(Continuity::InTransaction(end)),
                    _ => None,
                };
                CatchUp::FromLog { log: log.clone(), after, continuity }
            }
            (None, _) => self.resync(after, Gap::OutOfRange),
        }
    }

    fn resync(&self, after: Seq, gap: Gap) -> CatchUp<T> {
        // The rest of the voiding event's transaction is skipped. The event is sent as a
        // transaction of its own, so that no `commit` frame claims that the real one is complete.
        let void = (self.last_void.as_ref().filter(|void| void.seq > after))
            .map(|void| Entry::alone(void.seq, void.time, void.event.clone()));
        let resync = T::RESYNC.map(|make| Entry::alone(self.head(), Timestamp::now(), make(gap)));
        CatchUp::Resync { spans: Packer::pack(void.into_iter().chain(resync), &self.meter), gap }
    }

    fn log_floor(&self) -> Option<Seq> {
        self.log.as_ref()?.floor(self.head())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::BoxFuture;

    use super::*;
    use crate::testing::{LetterFilter, Letters, batch, describe};
    use crate::{LogError, Page};

    const EPOCH: Epoch = Epoch::NONE;

    /// A log that these tests never read.
    struct UnreadLog {
        floor: Option<u64>,
        spans_epochs: bool,
    }

    impl Log<Letters> for UnreadLog {
        fn floor(&self, _: Seq) -> Option<Seq> {
            self.floor.map(Seq)
        }

        fn spans_epochs(&self) -> bool {
            self.spans_epochs
        }

        fn read<'a>(
            &'a self,
            _: Seq,
            _: Seq,
            _: &'a LetterFilter,
        ) -> BoxFuture<'a, Result<Option<Page<Letters>>, LogError>> {
            unreachable!("planning reads no page")
        }
    }

    /// A buffer for three events.
    fn buffer(transactions: &str, log_floor: Option<u64>) -> Buffer<Letters> {
        let log = Arc::new(UnreadLog { floor: log_floor, spans_epochs: true });
        let mut buffer = Buffer::new(Origin::default(), 3, Some(log), Arc::default());
        buffer.record(batch(0, transactions));
        buffer
    }

    fn plan(buffer: &Buffer<Letters>, resume_at: ResumePoint) -> String {
        match buffer.plan_catch_up(resume_at, EPOCH) {
            CatchUp::FromBuffer { spans, continuity: Continuity::InTransaction(commit) } => {
                format!("{} in {commit}", describe(&spans))
            }
            CatchUp::FromBuffer { spans, .. } | CatchUp::Resync { spans, .. } => describe(&spans),
            CatchUp::FromLog {
                after, continuity: Some(Continuity::InTransaction(end)), ..
            } => {
                format!("log after {after} in {end}")
            }
            CatchUp::FromLog { after, .. } => format!("log after {after}"),
        }
    }

    fn cursor(epoch: Option<Epoch>, seq: u64) -> ResumePoint {
        let seq = Seq(seq);
        ResumePoint::Unchecked {
            since: Since { epoch, seq },
            quiet_through: seq,
            needs_commit: false,
        }
    }

    fn at(seq: u64) -> ResumePoint {
        let seq = Seq(seq);
        ResumePoint::Unchecked { since: seq.into(), quiet_through: seq, needs_commit: true }
    }

    #[test]
    fn a_reader_at_the_head_needs_nothing() {
        assert_eq!(plan(&buffer("", None), cursor(Some(EPOCH), 0)), "");
        assert_eq!(plan(&buffer("abcde", None), cursor(Some(EPOCH), 5)), "");
        assert_eq!(plan(&buffer("abcde", None), ResumePoint::Head), "");
    }

    #[test]
    fn a_cursor_one_before_the_window_is_out_of_range() {
        let buffer = buffer("abcde", None);
        assert_eq!(buffer.oldest(), Seq(3));
        assert_eq!(plan(&buffer, cursor(Some(EPOCH), 2)), "3c 4d 5e");
        assert_eq!(plan(&buffer, cursor(Some(EPOCH), 1)), "5R");
    }

    #[test]
    fn the_log_serves_only_what_the_ring_cannot() {
        let buffer = buffer("abcde", Some(1));
        assert_eq!(buffer.oldest(), Seq(2));
        assert_eq!(plan(&buffer, cursor(None, 2)), "3c 4d 5e");
        assert_eq!(plan(&buffer, cursor(None, 1)), "log after 1");
        assert_eq!(plan(&buffer, cursor(None, 0)), "5R");
    }

    #[test]
    fn a_cursor_past_the_head_or_of_a_strange_epoch_is_unknown() {
        let buffer = buffer("ab!", Some(0));
        assert_eq!(plan(&buffer, cursor(Some(EPOCH), 4)), "3U");
        assert_eq!(plan(&buffer, cursor(Some(Epoch::random()), 1)), "3U");
    }

    #[test]
    fn an_earlier_epoch_is_replayed_only_up_to_its_end_and_only_with_a_log() {
        let end = Cursor { epoch: Epoch::random(), seq: Seq(2) };
        for (log_floor, expected) in [(Some(0), "3c"), (None, "3R")] {
            let buffer = Buffer { earlier_epochs: vec![end], ..buffer("abc", log_floor) };
            assert_eq!(plan(&buffer, cursor(Some(end.epoch), 2)), expected);
            assert_eq!(plan(&buffer, cursor(Some(end.epoch), 3)), "3U");
        }
    }

    #[test]
    fn only_a_bare_seq_can_be_ambiguous() {
        let buffer = Buffer { ambiguous_through: Seq(1), ..buffer("abc", None) };
        assert_eq!(plan(&buffer, cursor(None, 0)), "1a 2b 3c");
        assert_eq!(plan(&buffer, cursor(None, 1)), "3U");
        assert_eq!(plan(&buffer, cursor(None, 2)), "3c");
        assert_eq!(plan(&buffer, cursor(Some(EPOCH), 1)), "2b 3c");
    }

    #[test]
    fn a_resync_follows_the_latest_skipped_event_that_voided_ids() {
        let buffer = buffer("! ! abcd", None);
        assert_eq!(plan(&buffer, ResumePoint::SkipAfter(Seq(0), Gap::Overflow)), "2! 6O");
        assert_eq!(plan(&buffer, ResumePoint::SkipAfter(Seq(2), Gap::Overflow)), "6O");
        assert_eq!(plan(&buffer, ResumePoint::After(Seq(1))), "2! 6R");
    }

    #[test]
    fn a_reader_of_commits_learns_where_the_transaction_of_its_cursor_ends() {
        let buffer = buffer("ab c", None);
        assert_eq!(plan(&buffer, at(0)), "1a 2b 3c");
        assert_eq!(plan(&buffer, at(1)), "2b 3c in 2");
        assert_eq!(plan(&buffer, at(2)), "3c in 2");
    }

    #[test]
    fn a_log_that_does_not_span_epochs_serves_only_the_current_one() {
        let end = Cursor { epoch: Epoch::random(), seq: Seq(2) };
        let log = Arc::new(UnreadLog { floor: Some(0), spans_epochs: false });
        let buffer = Buffer { earlier_epochs: vec![end], log: Some(log), ..buffer("abcde", None) };
        assert_eq!(plan(&buffer, cursor(Some(end.epoch), 1)), "5R");
        assert_eq!(plan(&buffer, cursor(Some(end.epoch), 2)), "5R");
        assert_eq!(plan(&buffer, cursor(Some(EPOCH), 1)), "log after 1");
        assert_eq!(plan(&buffer, cursor(None, 0)), "log after 0");
    }

    #[test]
    fn a_released_buffer_holds_nothing_and_sends_readers_to_the_log() {
        let mut buffer = buffer("abc de", Some(2));
        assert!(buffer.meter.held() > 0);
        buffer.release();
        buffer.release();
        assert_eq!(buffer.meter.held(), 0);
        assert_eq!(plan(&buffer, at(2)), "log after 2 in 3");
        assert_eq!(plan(&buffer, at(4)), "log after 4");
        buffer.record(batch(5, "f"));
        assert_eq!(plan(&buffer, at(5)), "6f in 5");
    }
}
