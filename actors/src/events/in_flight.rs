//! Counts the events that are published but that some relay has yet to take in.
//!
//! This count is what makes a feed's inbox full. Slow subscribers don't add to it, because a
//! relay never waits for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

/// The count at which the inbox is full.
const CAPACITY: usize = 65_536;

#[derive(Default)]
pub(crate) struct InFlightCount {
    events: AtomicUsize,
    has_room: Notify,
}

/// Takes its events off the count when the last relay that holds it drops it.
pub(crate) struct InFlightGuard {
    count: Arc<InFlightCount>,
    events: usize,
}

impl InFlightCount {
    pub fn add(&self, events: usize) {
        self.events.fetch_add(events, Ordering::AcqRel);
    }

    /// A guard for events that have been added already.
    pub fn guard(self: &Arc<Self>, events: usize) -> InFlightGuard {
        InFlightGuard { count: self.clone(), events }
    }

    pub fn is_full(&self) -> bool {
        self.events.load(Ordering::Acquire) >= CAPACITY
    }

    pub async fn room(&self) {
        while self.is_full() {
            let has_room = self.has_room.notified();
            if self.is_full() {
                has_room.await;
            }
        }
    }
}

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        if self.count.events.fetch_sub(self.events, Ordering::AcqRel) >= CAPACITY {
            self.count.has_room.notify_waiters();
        }
    }
}
