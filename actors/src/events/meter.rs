//! Counts the memory that a feed's events take. When that is over the limit, the meter rings an
//! *alarm*, which asks the `FeedActor` for a *review* of the mailboxes, in which it may shed some.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use bytes::Bytes;
use parking_lot::Mutex;

/// A feed may stay over its limit, as with a huge buffer. So after a review, the alarm stays quiet
/// until the limit divided by this number has been allocated anew.
const STEPS_PER_LIMIT: usize = 16;
/// The value of `next_review` from when the alarm has rung until the review begins.
const RINGING: u64 = u64::MAX;

/// There is one for each feed. It is charged for each allocation, and never for each delivery.
pub(crate) struct Meter {
    /// Running totals, whose difference is what is held.
    allocated: AtomicU64,
    freed: AtomicU64,
    limit: AtomicUsize,
    /// The alarm doesn't ring until `allocated` reaches this.
    next_review: AtomicU64,
    /// Asks the `FeedActor` to review what its subscribers hold.
    alarm: Mutex<Box<dyn Fn() + Send>>,
}

/// Bytes that count as held until this is dropped.
pub(crate) struct MeteredBytes {
    meter: Arc<Meter>,
    bytes: usize,
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            allocated: 0.into(),
            freed: 0.into(),
            limit: usize::MAX.into(),
            next_review: 0.into(),
            alarm: Mutex::new(Box::new(|| ())),
        }
    }
}

impl Meter {
    pub fn held(&self) -> usize {
        let freed = self.freed.load(Relaxed);
        self.allocated.load(Relaxed).saturating_sub(freed) as usize
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    pub fn set_alarm(&self, alarm: impl Fn() + Send + 'static) {
        *self.alarm.lock() = Box::new(alarm);
    }

    /// Sets the alarm again. If the feed is over its limit, returns what it must get down to, which
    /// leaves room for all that can come before the next review.
    pub fn begin_review(&self) -> Option<usize> {
        let is_over = self.held() > self.limit();
        let quiet_for = if is_over { self.step() as u64 } else { 0 };
        self.next_review.store(self.allocated.load(Relaxed) + quiet_for, Relaxed);
        // A charge that came just before the store found the alarm ringing, so this looks again.
        (self.held() > self.limit()).then(|| self.limit() - self.step())
    }

    /// Notes that bytes which were charged earlier have reached the mailboxes. The review that
    /// their charge asked for may have come too soon to see them.
    pub fn note_queued(&self, bytes: usize) {
        if bytes > self.step() {
            self.ring_if_over();
        }
    }

    fn step(&self) -> usize {
        self.limit() / STEPS_PER_LIMIT
    }

    fn add(&self, bytes: u64) {
        if self.allocated.fetch_add(bytes, Relaxed) + bytes >= self.next_review.load(Relaxed) {
            self.ring_if_over();
        }
    }

    fn ring_if_over(&self) {
        if self.held() > self.limit() && self.next_review.swap(RINGING, Relaxed) != RINGING {
            self.alarm.lock()();
        }
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> MeteredBytes {
        let mut charge = MeteredBytes { meter: self.clone(), bytes: 0 };
        charge.set(bytes);
        charge
    }
}

impl MeteredBytes {
    pub fn meter(&self) -> &Arc<Meter> {
        &self.meter
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes > before {
            self.meter.add((bytes - before) as u64);
        } else if bytes < before {
            self.meter.freed.fetch_add((before - bytes) as u64, Relaxed);
        }
    }

    /// Makes the charge last as long as any slice of the bytes does.
    pub fn attach(self, bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        Bytes::from_owner(Charged { bytes, _charge: self })
    }
}

impl Drop for MeteredBytes {
    fn drop(&mut self) {
        self.set(0);
    }
}

struct Charged<B> {
    bytes: B,
    _charge: MeteredBytes,
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Charged<B> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_count_until_their_last_slice_is_dropped() {
        let meter = Arc::<Meter>::default();
        let slice = meter.charge(100).attach(vec![0; 100]).slice(..1);
        assert_eq!(meter.held(), 100);
        drop(slice);
        assert_eq!(meter.held(), 0);
    }

    #[test]
    fn the_alarm_rings_over_the_limit_and_once_for_each_step() {
        let (meter, rings) = (Arc::<Meter>::default(), Arc::new(AtomicUsize::new(0)));
        let counter = rings.clone();
        meter.set_alarm(move || _ = counter.fetch_add(1, Relaxed));
        meter.set_limit(160);
        let mut charge = meter.charge(0);
        let mut rings_at = |bytes| {
            charge.set(bytes);
            rings.load(Relaxed)
        };
        assert_eq!([160, 161, 200].map(&mut rings_at), [0, 1, 1]);
        assert_eq!(meter.begin_review(), Some(150));
        assert_eq!([209, 210].map(&mut rings_at), [1, 2]);
    }
}
