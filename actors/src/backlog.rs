//! Decides when a subscriber is too slow.
//!
//! Size alone can't tell: one transaction may be far larger than the queue, and a reader that
//! is working through it keeps up. So only events that arrive behind others count, as a debt
//! that every event sent pays off.

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    /// Events that were accepted and are yet to be sent.
    queued: usize,
    debt: usize,
    /// The largest run charged since the debt was zero. It is allowed on top of the limit.
    largest_run: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Overflow;

impl Backlog {
    pub fn queued(&self) -> usize {
        self.queued
    }

    /// Accepts events that the subscriber asked for, which are no sign of slowness.
    pub fn accept_replay(&mut self, events: usize) {
        self.queued += events;
    }

    pub fn accept_run(&mut self, events: usize, limit: usize) -> Result<(), Overflow> {
        if self.queued > 0 {
            let largest_run = self.largest_run.max(events);
            if self.debt + events >= limit.saturating_add(largest_run) {
                return Err(Overflow);
            }
            self.largest_run = largest_run;
            self.debt += events;
        }
        self.queued += events;
        Ok(())
    }

    pub fn sent(&mut self, events: usize) {
        self.queued -= events;
        self.debt = self.debt.saturating_sub(events);
        if self.debt == 0 {
            self.largest_run = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_stalled_reader_overflows_one_queue_after_its_first_run() {
        let mut backlog = Backlog::default();
        let accepted = (0..100).take_while(|_| backlog.accept_run(1, 10).is_ok()).count();
        assert_eq!(accepted, 11);
    }

    #[test]
    fn a_large_run_fits_behind_a_backlog_and_before_small_ones() {
        let mut backlog = Backlog::default();
        backlog.accept_replay(8000);
        for events in [3, 1_000_000, 3] {
            assert_eq!(backlog.accept_run(events, 10), Ok(()));
        }
        assert_eq!(backlog.accept_run(1_000_000, 10), Err(Overflow));
    }

    proptest! {
        #[test]
        fn a_reader_as_fast_as_the_writer_never_overflows(
            replay in 0..10_000usize,
            runs in prop::collection::vec(1..100_000usize, 0..50),
        ) {
            let mut backlog = Backlog::default();
            backlog.accept_replay(replay);
            for events in runs {
                prop_assert_eq!(backlog.accept_run(events, 1), Ok(()));
                backlog.sent(events);
            }
        }

        #[test]
        fn what_is_queued_stays_bounded(
            limit in 1..100usize,
            steps in prop::collection::vec((1..50usize, 0..40usize), 0..200),
        ) {
            let mut backlog = Backlog::default();
            for (run, read) in steps {
                let _ = backlog.accept_run(run, limit);
                prop_assert!(backlog.queued() < limit + 2 * 50);
                backlog.sent(read.min(backlog.queued()));
            }
        }
    }
}
