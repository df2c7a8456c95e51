//! A connection that follows a channel.

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use httparse::Header;
use tokio::sync::SemaphorePermit;

use super::connection::Receiver;
use super::shared::{Shared, State};
use super::{Account, Connection, Target};

/// Reads until it is cancelled; a stream that ends is an error.
pub async fn subscribe<T: Target, A: Account>(
    shared: Rc<Shared<T, A>>,
    channel: usize,
) -> Result<()> {
    let opening = Some(shared.opening.acquire().await?);
    let reader = shared.state.borrow_mut().account.join(channel);
    let mut subscriber = Subscriber { shared: &shared, opening, reader };
    let request = shared.target.subscription(&shared.channels[channel]);
    let mut connection = Connection::new(shared.target.endpoint());
    connection.exchange(&request, &mut subscriber).await.context("a subscription failed")?;
    bail!("the server ended a stream during the run; check its log")
}

struct Subscriber<'a, T: Target, A: Account> {
    shared: &'a Shared<T, A>,
    /// Held until the server has answered, and has sent a view's first update.
    opening: Option<SemaphorePermit<'a>>,
    reader: A::Reader,
}

impl<T: Target, A: Account> Subscriber<'_, T, A> {
    fn note_if_open(&mut self, state: &mut State<A>) {
        if self.opening.take_if(|_| state.account.is_ready(&self.reader)).is_some() {
            state.subscribed += 1;
        }
    }
}

impl<T: Target, A: Account> Receiver for Subscriber<'_, T, A> {
    fn head(&mut self, _: &[Header]) -> Result<()> {
        self.note_if_open(&mut self.shared.state.borrow_mut());
        Ok(())
    }

    fn content(&mut self, piece: &[u8]) -> Result<()> {
        let state = &mut *self.shared.state.borrow_mut();
        let now = Instant::now();
        if let Some(delivered) =
            state.account.read(&mut self.reader, piece, now, &mut state.score)?
        {
            state.last_progress = now;
            self.shared.free_window(delivered);
            self.note_if_open(state);
        }
        Ok(())
    }
}
