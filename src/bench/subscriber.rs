//! A connection that follows a channel.

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use httparse::Header;
use tokio::sync::SemaphorePermit;

use super::connection::Receiver;
use super::scanner::{Scanner, Sighting};
use super::shared::{Shared, State};
use super::{Connection, Target};

/// Reads until it is cancelled; a stream that ends is an error.
pub async fn subscribe<T: Target>(shared: Rc<Shared<T>>, channel: usize) -> Result<()> {
    let mut subscriber = Subscriber {
        opening: Some(shared.opening.acquire().await?),
        shared: &shared,
        channel,
        position: 0,
        scanner: Scanner::default(),
    };
    let request = shared.target.subscription(&shared.channels[channel]);
    let mut connection = Connection::new(shared.target.endpoint());
    connection.exchange(&request, &mut subscriber).await.context("a subscription failed")?;
    bail!("the server ended a stream during the run; check its log")
}

struct Subscriber<'a, T: Target> {
    shared: &'a Shared<T>,
    /// Held until the server has answered.
    opening: Option<SemaphorePermit<'a>>,
    channel: usize,
    position: u64,
    scanner: Scanner,
}

impl<T: Target> Receiver for Subscriber<'_, T> {
    fn head(&mut self, _: &[Header]) -> Result<()> {
        self.opening = None;
        self.shared.state.borrow_mut().subscribed += 1;
        Ok(())
    }

    fn content(&mut self, piece: &[u8]) -> Result<()> {
        let State { ledgers, tally, stopwatch, last_progress, .. } =
            &mut *self.shared.state.borrow_mut();
        let ledger = &mut ledgers[self.channel];
        let (before, now) = (self.position, Instant::now());
        self.scanner.scan(piece, |seen| {
            if let Sighting::Event(seq) = seen
                && stopwatch.is_timed(seq)
            {
                stopwatch.arrive((self.channel, seq), ledger.subscribers(), now);
            }
            ledger.check(seen, &mut self.position, tally)
        })?;
        if self.position > before {
            *last_progress = now;
            self.shared.free_window(ledger.advance(before, self.position));
        }
        Ok(())
    }
}
