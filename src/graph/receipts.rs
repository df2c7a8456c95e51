//! What a namespace remembers of the writes that came with an idempotency key.
//!
//! Receipts are part of the graph's state. So each commits with its write, reaches other nodes and
//! snapshots as that does, and counts towards the same quotas.

use std::sync::Arc;

use graphfeed_actors::{Cursor, Timestamp};
use imbl::OrdMap;

const LIFETIME_MILLISECONDS: i64 = 24 * 3600 * 1000;
/// One is forgotten once this many later ones are there.
const MOST_RECEIPTS: usize = 100_000;
/// More than this aren't forgotten in one go, so that no write waits long for it.
const FORGOTTEN_AT_ONCE: usize = 256;

const BASE_WEIGHT: usize = 64;
/// What a receipt takes in memory beyond its weight: its allocation, and its place in two trees.
const OVERHEAD: usize = 128;

pub type Digest = [u8; 16];

#[derive(Debug, PartialEq)]
pub struct Receipt {
    /// Of the key and the credential that sent it.
    pub key: Digest,
    /// Of the request and its key. The key itself isn't kept, so this doesn't help to guess a value.
    pub request: Digest,
    pub time: Timestamp,
    pub cursor: Cursor,
    /// The ids or the counts in the answer.
    pub answer: Box<[i32]>,
}

#[derive(Clone, Default)]
pub struct Receipts {
    by_key: OrdMap<Digest, Arc<Receipt>>,
    in_order: OrdMap<u64, Arc<Receipt>>,
    weight: usize,
    forgotten_bytes: usize,
}

impl Receipt {
    /// Roughly its size in bytes when stored.
    pub fn weight(&self) -> usize {
        BASE_WEIGHT + size_of_val(&*self.answer)
    }

    fn has_expired(&self, now: Timestamp) -> bool {
        now.0 - self.time.0 > LIFETIME_MILLISECONDS
    }
}

impl Receipts {
    pub fn get(&self, key: &Digest, now: Timestamp) -> Option<&Arc<Receipt>> {
        self.by_key.get(key).filter(|receipt| !receipt.has_expired(now))
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn bytes(&self) -> usize {
        self.weight + self.in_order.len() * OVERHEAD
    }

    /// The memory of all that have been forgotten.
    pub fn forgotten_bytes(&self) -> usize {
        self.forgotten_bytes
    }

    /// Oldest first.
    pub fn all(&self) -> impl Iterator<Item = Arc<Receipt>> + use<> {
        self.in_order.clone().into_iter().map(|(_, receipt)| receipt)
    }

    pub fn add(&mut self, receipt: Arc<Receipt>) {
        let (number, now) = (self.in_order.get_max().map_or(0, |(last, _)| last + 1), receipt.time);
        self.weight += receipt.weight();
        self.by_key.insert(receipt.key, receipt.clone());
        self.in_order.insert(number, receipt);
        self.forget_old(now);
    }

    pub fn has_old(&self, now: Timestamp) -> bool {
        self.in_order.len() > MOST_RECEIPTS
            || self.in_order.get_min().is_some_and(|(_, it)| it.has_expired(now))
    }

    pub fn forget_old(&mut self, now: Timestamp) {
        for _ in 0..FORGOTTEN_AT_ONCE {
            let Some((number, oldest)) =
                self.in_order.get_min().filter(|_| self.has_old(now)).cloned()
            else {
                return;
            };
            self.in_order.remove(&number);
            // An expired key may have been used again.
            if self.by_key.get(&oldest.key).is_some_and(|known| Arc::ptr_eq(known, &oldest)) {
                self.by_key.remove(&oldest.key);
            }
            self.weight -= oldest.weight();
            self.forgotten_bytes += oldest.weight() + OVERHEAD;
        }
    }
}

#[cfg(test)]
mod tests {
    use graphfeed_actors::{Epoch, Seq};

    use super::*;

    fn key(number: usize) -> Digest {
        (number as u128).to_be_bytes()
    }

    fn receipt(number: usize, time: i64) -> Arc<Receipt> {
        let (key, cursor) = (key(number), Cursor { epoch: Epoch::NONE, seq: Seq(0) });
        Arc::new(Receipt { key, request: key, time: Timestamp(time), cursor, answer: [].into() })
    }

    #[test]
    fn a_receipt_lasts_until_a_hundred_thousand_later_ones_have_come() {
        let mut receipts = Receipts::default();
        (0..=MOST_RECEIPTS).for_each(|number| receipts.add(receipt(number, 0)));
        assert_eq!(
            [0, 1].map(|number| receipts.get(&key(number), Timestamp(0)).is_some()),
            [false, true]
        );
    }

    #[test]
    fn a_key_can_be_used_again_after_a_day() {
        let (mut receipts, later) = (Receipts::default(), Timestamp(LIFETIME_MILLISECONDS + 1));
        (0..1000).for_each(|number| receipts.add(receipt(number, 0)));
        assert!(receipts.get(&key(999), Timestamp(later.0 - 1)).is_some());
        assert!(receipts.get(&key(999), later).is_none());
        receipts.add(receipt(999, later.0));
        while receipts.has_old(later) {
            receipts.forget_old(later);
        }
        assert_eq!(receipts.get(&key(999), later).unwrap().time, later);
        assert_eq!(receipts.bytes(), BASE_WEIGHT + OVERHEAD);
    }
}
