//! Weighs what mailboxes keep alive, and tells which of them fit in a limit.
//!
//! The `Meter` can't tell this. Mailboxes share memory with each other and with the buffer, and
//! some of what the meter counts, such as the inbox, isn't freed by emptying any mailbox.

use foldhash::{HashMap, HashSet};

use crate::Seq;

/// An allocation that mailboxes may share.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// Tells it from the other blocks.
    pub address: usize,
    pub bytes: usize,
    /// The end of the transaction that it mainly belongs to.
    pub commit: Seq,
}

/// Identifies a transaction by the seq of its last event. A copy that a mailbox read from the log
/// also has that mailbox's number. Otherwise any number of copies would count as one transaction,
/// and all be allowed on top of the limit.
type Transaction = (Seq, Option<usize>);

#[derive(Default)]
pub(crate) struct Scale {
    room: usize,
    seen: HashSet<usize>,
    transactions: HashMap<Transaction, usize>,
    total: usize,
    largest_transaction: usize,
    mailboxes: usize,
    /// What the current mailbox has added, so that it can be taken off again.
    added: Vec<(Block, Transaction)>,
}

impl Scale {
    /// The buffer's blocks weigh nothing in a mailbox. They take up to half of the limit, so that
    /// even a huge buffer leaves room for mailboxes.
    pub fn new(limit: usize, buffer: impl Iterator<Item = Block>) -> Self {
        let (mut seen, mut buffer_bytes) = (HashSet::default(), 0);
        for block in buffer {
            seen.insert(block.address);
            buffer_bytes += block.bytes;
        }
        Self { room: limit - buffer_bytes.min(limit / 2), seen, ..Self::default() }
    }

    /// Whether one more mailbox fits, with the largest transaction allowed on top. `weigh` adds its
    /// blocks, and they stay on the scale only if they fit.
    pub fn fits(&mut self, own_bytes: usize, weigh: impl FnOnce(&mut Self)) -> bool {
        let before = (self.total, self.largest_transaction);
        self.mailboxes += 1;
        self.total += own_bytes;
        self.added.clear();
        weigh(self);
        if self.total - self.largest_transaction <= self.room {
            return true;
        }
        for (block, transaction) in &self.added {
            self.seen.remove(&block.address);
            self.transactions.entry(*transaction).and_modify(|bytes| *bytes -= block.bytes);
        }
        (self.total, self.largest_transaction) = before;
        false
    }

    /// Returns false if the block is on the scale already.
    pub fn add(&mut self, block: Block, is_from_log: bool) -> bool {
        if !self.seen.insert(block.address) {
            return false;
        }
        let transaction = (block.commit, is_from_log.then_some(self.mailboxes));
        let bytes = self.transactions.entry(transaction).or_default();
        *bytes += block.bytes;
        self.largest_transaction = self.largest_transaction.max(*bytes);
        self.total += block.bytes;
        self.added.push((block, transaction));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block((address, bytes, commit): (usize, usize, u64)) -> Block {
        Block { address, bytes, commit: Seq(commit) }
    }

    fn fits(scale: &mut Scale, blocks: &[(usize, usize, u64)], is_from_log: bool) -> bool {
        scale.fits(0, |scale| blocks.iter().for_each(|b| _ = scale.add(block(*b), is_from_log)))
    }

    #[test]
    fn one_transaction_of_any_size_fits_for_all_who_share_it() {
        let mut scale = Scale::new(100, [].into_iter());
        assert!(fits(&mut scale, &[(1, 900, 7), (2, 900, 7), (3, 100, 8)], false));
        assert!(fits(&mut scale, &[(1, 900, 7), (4, 900, 7)], false));
        assert!(!fits(&mut scale, &[(5, 900, 6)], false));
    }

    #[test]
    fn a_mailbox_that_does_not_fit_leaves_its_room_to_the_next() {
        let mut scale = Scale::new(100, [].into_iter());
        assert!(!fits(&mut scale, &[(1, 900, 1), (2, 900, 2)], false));
        assert!(fits(&mut scale, &[(3, 100, 3), (4, 100, 4)], false));
        assert!(!fits(&mut scale, &[(1, 900, 1)], false));
    }

    #[test]
    fn a_huge_buffer_weighs_nothing_in_a_mailbox_and_takes_half_of_the_room() {
        let buffer = [(1, 900, 1), (2, 900, 2)];
        let mut scale = Scale::new(100, buffer.map(block).into_iter());
        assert!(fits(&mut scale, &buffer, false));
        assert!(fits(&mut scale, &[(3, 50, 3), (4, 50, 4)], false));
        assert!(!fits(&mut scale, &[(5, 1, 5)], false));
    }

    #[test]
    fn only_one_copy_of_a_transaction_from_the_log_is_allowed_on_top() {
        let mut scale = Scale::new(100, [].into_iter());
        assert!(fits(&mut scale, &[(1, 900, 7), (2, 900, 7)], true));
        assert!(!fits(&mut scale, &[(3, 900, 7)], true));
    }
}
