//! What a feed tells about itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Cursor, Gap, Seq, Topic};

/// A feed at one moment.
pub struct Status<T: Topic> {
    /// Whether it takes subscribers.
    pub enabled: bool,
    /// The position of the newest event.
    pub head: Cursor,
    /// The oldest event that can be replayed; one past the head if there is none.
    pub oldest: Seq,
    /// The subscribers, oldest first.
    pub subscribers: Vec<SubscriberStatus<T>>,
}

/// A subscriber at one moment.
pub struct SubscriberStatus<T: Topic> {
    /// Unique in the feed.
    pub id: u64,
    /// From its [`crate::Request`].
    pub label: Option<String>,
    /// From its [`crate::Request`].
    pub filter: Arc<T::Filter>,
    /// Events that it has yet to be sent.
    pub lag: usize,
    /// How often its mailbox has overflowed or was shed.
    pub overflows: u64,
}

/// Running totals.
#[derive(Debug, Default)]
pub struct Counters {
    /// Events published.
    pub events: AtomicU64,
    /// Events queued for a subscriber, counted for each one.
    pub deliveries: AtomicU64,
    /// Resyncs for a slow subscriber or a full inbox.
    pub overflow_resyncs: AtomicU64,
    /// Resyncs for a cursor that couldn't be served.
    pub seek_resyncs: AtomicU64,
}

impl Counters {
    pub(crate) fn count_gap(&self, gap: Gap) {
        match gap {
            Gap::Overflow => add(&self.overflow_resyncs, 1),
            Gap::OutOfRange | Gap::UnknownHistory => add(&self.seek_resyncs, 1),
        }
    }
}

pub(crate) fn add(counter: &AtomicU64, amount: usize) {
    counter.fetch_add(amount as u64, Ordering::Relaxed);
}
