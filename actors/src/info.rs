//! The facts about a feed and about a subscriber that all the actors share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::events::Meter;
use crate::quiet::QuietStretches;
use crate::{Closing, Counters, Epoch, Seq, Topic};

/// Shared by a feed's handles, its `FeedActor`, its relays and its subscriptions.
pub(crate) struct FeedInfo {
    pub name: String,
    /// A copy of the `FeedActor`'s epoch, which never changes while the feed runs.
    pub epoch: Epoch,
    pub counters: Arc<Counters>,
    /// A renamed feed keeps its meter, because it keeps its events.
    pub meter: Arc<Meter>,
    /// A renamed feed keeps these too.
    pub quiet: Arc<QuietStretches>,
    closed: OnceLock<Closing>,
    last_subscriber_id: AtomicU64,
}

impl FeedInfo {
    pub fn new(name: String, epoch: Epoch, counters: Arc<Counters>) -> Self {
        let (meter, quiet, closed) = Default::default();
        Self { name, epoch, counters, meter, quiet, closed, last_subscriber_id: 0.into() }
    }

    pub fn renamed(&self, name: String) -> Self {
        let (meter, quiet) = (self.meter.clone(), self.quiet.clone());
        Self { meter, quiet, ..Self::new(name, self.epoch, self.counters.clone()) }
    }

    /// Marks the feed as closed. The first reason given stands, and is returned.
    pub fn close(&self, closing: Closing) -> Closing {
        *self.closed.get_or_init(|| closing)
    }

    pub fn closed(&self) -> Option<Closing> {
        self.closed.get().copied()
    }

    pub fn new_subscriber_id(&self) -> SubscriberId {
        self.last_subscriber_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// Unique in a feed. A newer subscriber has a higher id.
pub(crate) type SubscriberId = u64;

/// Shared by a subscription, its relay and the `FeedActor`.
pub(crate) struct SubscriberInfo<T: Topic> {
    pub id: SubscriberId,
    pub label: Option<String>,
    pub filter: Arc<T::Filter>,
    /// Locked because the `FeedActor` reads it for the status, perhaps on another thread.
    pub sync_status: Mutex<SyncStatus>,
    /// Boxed, because it is empty for nearly all of a subscriber's life.
    closing: OnceLock<Box<Closing>>,
}

#[derive(Default)]
pub(crate) struct SyncStatus {
    /// Set while no relay serves the subscriber: events after this seq aren't in its mailbox.
    pub unsynced_at: Option<Seq>,
    pub overflows: u64,
    /// Whether it has overflowed since it last joined.
    pub has_overflowed: bool,
}

impl SyncStatus {
    /// Returns whether this is a new overflow. A full mailbox that is then shed counts only once.
    pub fn note_overflow(&mut self, after: Seq) -> bool {
        self.unsynced_at = Some(self.unsynced_at.map_or(after, |earlier| earlier.min(after)));
        let is_new = !std::mem::replace(&mut self.has_overflowed, true);
        self.overflows += u64::from(is_new);
        is_new
    }
}

impl<T: Topic> SubscriberInfo<T> {
    pub fn new(id: SubscriberId, filter: Arc<T::Filter>, label: Option<String>) -> Self {
        Self { id, label, filter, sync_status: Mutex::default(), closing: OnceLock::new() }
    }

    /// Marks the stream as one to end. The subscriber is told the first reason given.
    pub fn close(&self, closing: Closing) {
        self.closing.get_or_init(|| Box::new(closing));
    }

    pub fn closing(&self) -> Option<Closing> {
        self.closing.get().map(|closing| **closing)
    }
}
