//! The bounded way from publishers to the `FeedActor`.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Batch, Entry, Gap, Seq, Timestamp, Topic};

/// Events that may be on their way to the relays.
const CAPACITY: usize = 65_536;
/// A batch counts as no more than this, so that one huge transaction leaves room for the next.
const HEAVIEST_BATCH: usize = 1024;

pub(crate) struct Inbox<T: Topic> {
    queue: Mutex<Queue<T>>,
    load: Arc<Load>,
}

struct Queue<T: Topic> {
    batches: Vec<Batch<T>>,
    weight: usize,
    /// What was dropped since the last batch.
    loss: Option<Loss<T>>,
}

struct Loss<T: Topic> {
    after: Seq,
    through: Seq,
    last_void: Option<Entry<T::Event>>,
}

#[derive(Default)]
struct Load {
    in_flight: AtomicUsize,
    lightened: Notify,
}

/// Keeps taken batches counted until the slowest relay has been through them.
pub(crate) struct InFlight {
    load: Arc<Load>,
    weight: usize,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if self.load.in_flight.fetch_sub(self.weight, Ordering::AcqRel) >= CAPACITY {
            self.load.lightened.notify_waiters();
        }
    }
}

/// Whether the `FeedActor` must be told that the inbox is no longer empty.
#[must_use]
pub(crate) struct NeedsWake(pub bool);

impl<T: Topic> Inbox<T> {
    pub fn new() -> Self {
        let queue = Queue { batches: Vec::new(), weight: 0, loss: None };
        Self { queue: Mutex::new(queue), load: Arc::default() }
    }

    pub fn is_full(&self) -> bool {
        self.load.in_flight.load(Ordering::Acquire) >= CAPACITY
    }

    pub async fn room(&self) {
        while self.is_full() {
            let lightened = self.load.lightened.notified();
            if self.is_full() {
                lightened.await;
            }
        }
    }

    pub fn push(&self, batch: Batch<T>) -> NeedsWake {
        let weight = batch.len().min(HEAVIEST_BATCH);
        self.load.in_flight.fetch_add(weight, Ordering::AcqRel);
        let mut queue = self.queue.lock();
        queue.announce_loss();
        let was_empty = queue.batches.is_empty();
        queue.weight += weight;
        queue.batches.push(batch);
        NeedsWake(was_empty)
    }

    /// Notes that the batch is lost. It takes no room, however many follow.
    pub fn skip(&self, batch: &Batch<T>) -> NeedsWake {
        let mut queue = self.queue.lock();
        let is_first = queue.loss.is_none();
        let empty = Loss { after: batch.start(), through: batch.start(), last_void: None };
        let loss = queue.loss.get_or_insert(empty);
        loss.through = batch.head();
        loss.last_void = batch.last_void().cloned().or(loss.last_void.take());
        NeedsWake(is_first)
    }

    pub fn take(&self) -> Option<(Vec<Batch<T>>, InFlight)> {
        let mut queue = self.queue.lock();
        queue.announce_loss();
        if queue.batches.is_empty() {
            return None;
        }
        let in_flight = InFlight { load: self.load.clone(), weight: mem::take(&mut queue.weight) };
        Some((mem::take(&mut queue.batches), in_flight))
    }
}

impl<T: Topic> Queue<T> {
    fn announce_loss(&mut self) {
        let (Some(loss), Some(resync)) = (self.loss.take(), T::RESYNC) else { return };
        let mut batch = Batch::after(loss.after);
        if let Some(void) = loss.last_void {
            batch.push_entry(Entry::alone(void.seq, void.time, void.event));
        }
        if batch.head() < loss.through {
            batch.push_entry(Entry::alone(loss.through, Timestamp::now(), resync(Gap::Overflow)));
        }
        self.batches.push(batch);
    }
}
