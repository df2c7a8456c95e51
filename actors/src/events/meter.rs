//! Counts the memory that a feed's events take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

/// There is one for each feed. It is charged for each allocation, and never for each delivery.
#[derive(Default)]
pub(crate) struct Meter {
    held: AtomicUsize,
}

/// Bytes that count as held until this is dropped.
pub(crate) struct Charge {
    meter: Arc<Meter>,
    bytes: usize,
}

impl Meter {
    pub fn held(&self) -> usize {
        self.held.load(Ordering::Relaxed)
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let mut charge = Charge { meter: self.clone(), bytes: 0 };
        charge.set(bytes);
        charge
    }
}

impl Charge {
    pub fn meter(&self) -> &Arc<Meter> {
        &self.meter
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes > before {
            self.meter.held.fetch_add(bytes - before, Ordering::Relaxed);
        } else if bytes < before {
            self.meter.held.fetch_sub(before - bytes, Ordering::Relaxed);
        }
    }

    /// Makes the charge last as long as any slice of the bytes does.
    pub fn attach(self, bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        Bytes::from_owner(Charged { bytes, _charge: self })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

struct Charged<B> {
    bytes: B,
    _charge: Charge,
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
}
