//! A subscriber's place in a feed, and the one way to reach it.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use actix::Addr;
use parking_lot::Mutex;

use crate::backlog::Backlog;
use crate::subscriber::{Instruction, SubscriberActor};
use crate::{Closing, Seq, SubscriberStatus, Topic};

/// Shared by the subscription, its relay and the `FeedActor`.
pub(crate) struct Seat<T: Topic> {
    pub id: u64,
    pub label: Option<String>,
    pub filter: Arc<T::Filter>,
    /// Set when the feed wants the stream to end.
    pub closing: OnceLock<Closing>,
    pub progress: Mutex<Progress>,
}

#[derive(Default)]
pub(crate) struct Progress {
    pub backlog: Backlog,
    /// While no relay serves the subscriber: how far its queued events reach.
    pub detached_at: Option<Seq>,
    /// While it reads the log: when it was last sent anything.
    pub silent_since: Option<Instant>,
    pub overflows: u64,
}

impl<T: Topic> Seat<T> {
    /// The first reason given is the one that the subscriber is told.
    pub fn close(&self, closing: Closing) {
        let _ = self.closing.set(closing);
    }

    pub fn status(&self, head: Seq) -> SubscriberStatus<T> {
        let progress = self.progress.lock();
        let unqueued = progress.detached_at.map_or(0, |position| head.ahead_of(position));
        SubscriberStatus {
            id: self.id,
            label: self.label.clone(),
            filter: self.filter.clone(),
            lag: progress.backlog.queued() + unqueued,
            overflows: progress.overflows,
        }
    }
}

/// The address of a `SubscriberActor`. There is one for each, which passes between the
/// subscriber, the `FeedActor` and a relay. Dropping it closes the stream, so no stream stays
/// open and silent, whichever of them stops or panics.
pub(crate) struct Link<T: Topic> {
    address: Addr<SubscriberActor<T>>,
    pub seat: Arc<Seat<T>>,
}

impl<T: Topic> Link<T> {
    pub fn new(address: Addr<SubscriberActor<T>>, seat: Arc<Seat<T>>) -> Self {
        Self { address, seat }
    }

    pub fn is_connected(&self) -> bool {
        self.address.connected()
    }

    /// The mailbox is bounded by the seat's [`Backlog`], which counts events and not messages.
    pub fn send(&self, instruction: Instruction<T>) {
        self.address.do_send(instruction);
    }

    /// Sends an instruction that takes the link back to the subscriber.
    pub fn hand_back(self, instruction: impl FnOnce(Self) -> Instruction<T>) {
        self.address.clone().do_send(instruction(self));
    }
}

impl<T: Topic> Drop for Link<T> {
    fn drop(&mut self) {
        self.send(Instruction::Close(*self.seat.closing.get().unwrap_or(&Closing::FAULTED)));
    }
}
