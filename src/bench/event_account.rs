//! Checks that each subscriber of a feed gets every event, once and in order.

use std::time::Instant;

use anyhow::Result;

use super::account::{Account, Committed, Score};
use super::ledger::Ledger;
use super::scanner::{Scanner, Sighting};
use super::{Numbering, Plan, ViewTally};

/// The account of a load whose subscribers follow a feed.
pub struct EventAccount {
    /// One for each channel.
    ledgers: Vec<Ledger>,
    batch: u32,
}

pub struct EventReader {
    channel: usize,
    position: u64,
    scanner: Scanner,
}

impl EventAccount {
    pub(super) fn new(plan: &Plan, numberings: impl Iterator<Item = Numbering>) -> Self {
        let ledger = |(index, numbering)| Ledger::new(numbering, plan.subscribers_of(index));
        Self { ledgers: numberings.enumerate().map(ledger).collect(), batch: plan.batch }
    }
}

impl Account for EventAccount {
    type Reader = EventReader;

    fn join(&mut self, channel: usize) -> EventReader {
        EventReader { channel, position: 0, scanner: Scanner::default() }
    }

    fn is_ready(&self, _: &EventReader) -> bool {
        true
    }

    fn send(&mut self, channel: usize) -> u64 {
        self.ledgers[channel].send(self.batch)
    }

    fn acknowledge(&mut self, commit: Committed, Score { stopwatch, .. }: &mut Score) -> usize {
        let Committed { channel, last_seq, started, .. } = commit;
        let subscribers = self.ledgers[channel].subscribers();
        for seq in last_seq.saturating_sub(u64::from(self.batch) - 1)..=last_seq {
            if stopwatch.is_timed(seq) {
                stopwatch.start((channel, seq), subscribers, started);
            }
        }
        if subscribers == 0 { self.batch as usize } else { 0 }
    }

    fn read(
        &mut self,
        EventReader { channel, position, scanner }: &mut EventReader,
        piece: &[u8],
        now: Instant,
        Score { tally, stopwatch }: &mut Score,
    ) -> Result<Option<usize>> {
        let (ledger, before) = (&mut self.ledgers[*channel], *position);
        scanner.scan(piece, |seen| {
            if let Sighting::Event(seq) = seen
                && stopwatch.is_timed(seq)
            {
                stopwatch.arrive((*channel, seq), ledger.subscribers(), now);
            }
            ledger.check(seen, position, tally)
        })?;
        Ok((*position > before).then(|| ledger.advance(before, *position)))
    }

    fn behind(&self) -> usize {
        self.ledgers.iter().map(Ledger::behind).sum()
    }

    fn check_copies(&self) -> Option<ViewTally> {
        None
    }
}
