//! Decides when a mailbox overflows.
//!
//! The number of queued events can't decide it, because one transaction may be far larger than
//! the mailbox's capacity, and a client that is working through it isn't slow. So the rule counts
//! the events that *pile up*: those that arrive while earlier ones are still queued, less those
//! that are sent meanwhile. The mailbox overflows when that count, leaving out the largest run,
//! reaches the capacity.
//!
//! For example, with a capacity of 10, a run of 5,000 events enters an empty mailbox, and nothing
//! has piled up. If the client now stalls, ten more runs of one event fit, and the eleventh
//! overflows. If the client reads one event for each that arrives, the mailbox never overflows.

use crate::messages::MailboxOverflow;

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// Events that were accepted and are yet to be sent.
    queued: usize,
    piled_up: usize,
    /// The largest run that has piled up since `piled_up` was last zero.
    largest_run: usize,
}

impl Backlog {
    pub fn queued(&self) -> usize {
        self.queued
    }

    /// Accepts events that the subscriber asked for, which are no sign of slowness.
    pub fn accept_replay(&mut self, events: usize) {
        self.queued += events;
    }

    pub fn accept_run(&mut self, events: usize, capacity: usize) -> Result<(), MailboxOverflow> {
        if self.queued > 0 {
            let largest_run = self.largest_run.max(events);
            if self.piled_up + events >= capacity.saturating_add(largest_run) {
                return Err(MailboxOverflow);
            }
            self.largest_run = largest_run;
            self.piled_up += events;
        }
        self.queued += events;
        Ok(())
    }

    pub fn sent(&mut self, events: usize) {
        assert!(events <= self.queued, "only queued events are sent");
        self.queued -= events;
        self.piled_up = self.piled_up.saturating_sub(events);
        if self.piled_up == 0 {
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
        assert_eq!(backlog.accept_run(1_000_000, 10), Err(MailboxOverflow));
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
            capacity in 1..100usize,
            steps in prop::collection::vec((1..50usize, 0..40usize), 0..200),
        ) {
            let mut backlog = Backlog::default();
            for (run, read) in steps {
                let _ = backlog.accept_run(run, capacity);
                prop_assert!(backlog.queued() < capacity + 2 * 50);
                backlog.sent(read.min(backlog.queued()));
            }
        }
    }
}
