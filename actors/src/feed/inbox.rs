//! The bounded queue from publishers to the `FeedActor`.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::events::{InFlightCount, InFlightGuard, Meter, MeteredBytes};
use crate::{Batch, Entry, Gap, Seq, Timestamp, Topic};

/// A batch counts as no more events than this, so that one huge transaction leaves room for the
/// next.
const MOST_COUNTED_PER_BATCH: usize = 1024;
/// While nobody subscribes, the actor isn't woken for less than this. It takes all that waits here
/// before it handles any message, so no reader can tell.
const UNWATCHED_BYTES: usize = 4 << 10;

pub(super) struct Inbox<T: Topic> {
    /// Locked because publishers on any thread add to it.
    queue: Mutex<Queue<T>>,
    in_flight: Arc<InFlightCount>,
}

struct Queue<T: Topic> {
    batches: Vec<Batch<T>>,
    /// What `batches` have added to the in-flight count.
    counted: usize,
    charge: MeteredBytes,
    /// The events that were dropped since the last batch.
    loss: Option<Loss<T>>,
    has_subscribers: bool,
    has_woken_actor: bool,
}

struct Loss<T: Topic> {
    after: Seq,
    through: Seq,
    /// The latest dropped event that voided ids, which subscribers must get all the same.
    last_void: Option<Entry<T::Event>>,
}

/// Whether the `FeedActor` must be told to empty the inbox.
#[must_use]
pub(super) struct NeedsWake(pub bool);

impl<T: Topic> Inbox<T> {
    pub fn new(meter: &Arc<Meter>) -> Self {
        let queue = Queue {
            batches: Vec::new(),
            counted: 0,
            charge: meter.charge(0),
            loss: None,
            has_subscribers: false,
            has_woken_actor: false,
        };
        Self { queue: Mutex::new(queue), in_flight: Arc::default() }
    }

    pub fn is_full(&self) -> bool {
        self.in_flight.is_full()
    }

    pub async fn room(&self) {
        self.in_flight.room().await;
    }

    pub fn push(&self, batch: Batch<T>) -> NeedsWake {
        let counted = batch.len().min(MOST_COUNTED_PER_BATCH);
        self.in_flight.add(counted);
        let mut queue = self.queue.lock();
        queue.announce_loss();
        queue.counted += counted;
        let bytes = queue.charge.bytes() + batch.bytes();
        queue.charge.set(bytes);
        queue.batches.push(batch);
        let is_due = queue.has_subscribers || bytes >= UNWATCHED_BYTES;
        NeedsWake(is_due && !mem::replace(&mut queue.has_woken_actor, true))
    }

    /// Notes that the batch was dropped. Batches that are dropped in a row share one note, so they
    /// take no room.
    pub fn skip(&self, batch: &Batch<T>) -> NeedsWake {
        let mut queue = self.queue.lock();
        let is_first = queue.loss.is_none();
        let empty = Loss { after: batch.start(), through: batch.start(), last_void: None };
        let loss = queue.loss.get_or_insert(empty);
        loss.through = batch.head();
        loss.last_void = batch.last_void().cloned().or(loss.last_void.take());
        NeedsWake(is_first)
    }

    /// After turning this on, take what has gathered.
    pub fn set_has_subscribers(&self, has_subscribers: bool) {
        self.queue.lock().has_subscribers = has_subscribers;
    }

    /// Takes all batches. They count as in flight until the guard is dropped.
    pub fn take(&self) -> Option<(Vec<Batch<T>>, InFlightGuard)> {
        let mut queue = self.queue.lock();
        queue.announce_loss();
        queue.has_woken_actor = false;
        if queue.batches.is_empty() {
            return None;
        }
        let in_flight = self.in_flight.guard(mem::take(&mut queue.counted));
        queue.charge.set(0);
        Some((mem::take(&mut queue.batches), in_flight))
    }
}

impl<T: Topic> Queue<T> {
    /// Queues an overflow resync in place of the dropped events.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Letters, batch};

    /// How many single events go in up to the one that wakes the actor.
    fn events_until_wake(inbox: &Inbox<Letters>) -> u64 {
        (1..=UNWATCHED_BYTES as u64).find(|seq| inbox.push(batch(seq - 1, "a")).0).unwrap()
    }

    #[test]
    fn an_event_wakes_the_actor_at_once_only_if_someone_subscribes() {
        let inbox = Inbox::new(&Arc::default());
        let gathered = events_until_wake(&inbox);
        assert!(gathered > 1 && !inbox.is_full());
        assert_eq!(inbox.take().unwrap().0.len() as u64, gathered);

        inbox.set_has_subscribers(true);
        assert_eq!(events_until_wake(&inbox), 1);
        assert!(!inbox.push(batch(1, "a")).0, "the actor has been woken already");
    }
}
