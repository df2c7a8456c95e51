//! Cuts transactions into records.

use std::ops::Range;

use super::{LoggedTransaction, stored};
use crate::graph::Step;
use crate::storage::encode;
use crate::storage::logs::{Point, Record};

/// A record is closed at about this weight. It is the most that another tenant's commit waits for.
pub const RECORD_WEIGHT: usize = 256 << 10;

/// Packs whole transactions into records that follow `head`.
pub fn pack(head: Point, transactions: &[LoggedTransaction]) -> Vec<Record> {
    let mut packer = Packer { point: head, ..Packer::default() };
    for transaction in transactions {
        if transaction.after > packer.point.seq.plus(packer.events) {
            // The transaction skips seqs, and the events of one record must have no gap.
            packer.close_record();
            packer.point.seq = transaction.after;
        }
        let mut start = 0;
        for (index, step) in transaction.steps.iter().enumerate() {
            if packer.is_full_for(step) {
                packer.add(transaction, start..index);
                packer.close_record();
                start = index;
            }
            packer.weight += step.mutation.weight();
            packer.silent_weight += if step.is_announced { 0 } else { step.mutation.weight() };
        }
        packer.add(transaction, start..transaction.steps.len());
    }
    packer.close_record();
    packer.records
}

#[derive(Default)]
struct Packer<'a> {
    records: Vec<Record>,
    /// After the last closed record.
    point: Point,
    parts: Vec<stored::Part<'a>>,
    events: usize,
    weight: usize,
    silent_weight: usize,
}

impl<'a> Packer<'a> {
    /// A resync gets a record apart from the many silent mutations that it stands for. History
    /// needs the resync, and so can let the records of those mutations go.
    fn is_full_for(&self, step: &Step) -> bool {
        self.weight >= RECORD_WEIGHT
            || (step.is_announced && self.silent_weight > RECORD_WEIGHT / 64)
    }

    fn add(&mut self, transaction: &'a LoggedTransaction, steps: Range<usize>) {
        let steps = &transaction.steps[steps];
        if !steps.is_empty() {
            self.parts.push(stored::Part {
                after: self.point.seq.plus(self.events).0,
                end: transaction.end.0,
                time: transaction.time.0,
                steps: steps.iter().map(stored::Step::from).collect(),
            });
            self.events += steps.iter().filter(|step| step.is_announced).count();
        }
    }

    fn close_record(&mut self) {
        if self.parts.is_empty() {
            return;
        }
        self.point =
            Point { seq: self.point.seq.plus(self.events), position: self.point.position + 1 };
        let body =
            stored::Record { nonce: fastrand::u32(..), parts: std::mem::take(&mut self.parts) };
        self.records.push(Record { point: self.point, events: self.events, body: encode(&body) });
        (self.events, self.weight, self.silent_weight) = (0, 0, 0);
    }
}
