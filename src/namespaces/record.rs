//! The content of a log record. Its serde form, in postcard, is part of the stored format.

use std::borrow::Cow;
use std::ops::Range;

use graphfeed_actors::graph::Change;
use graphfeed_actors::{Entry, Seq, Timestamp};
use serde::{Deserialize, Serialize};

use crate::graph::Step;
use crate::storage::encode;
use crate::storage::logs::{Point, Record};

/// A record is closed at about this weight. It is the most that another tenant's commit waits for.
pub const RECORD_WEIGHT: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub struct Body<'a> {
    /// Tells a writer's own record from an equal one, when a commit's outcome is in doubt.
    nonce: u32,
    pub parts: Vec<Part<'a>>,
}

/// A transaction, or the piece of it that is in one record.
#[derive(Serialize, Deserialize)]
pub struct Part<'a> {
    /// The seq before its first event.
    pub after: Seq,
    /// The seq at the end of the whole transaction.
    pub commit: Seq,
    pub time: Timestamp,
    pub steps: Cow<'a, [Step]>,
}

impl Part<'_> {
    pub fn entries(&self) -> impl Iterator<Item = Entry<Change>> {
        let (after, commit, time) = (self.after, self.commit, self.time);
        let events = self.steps.iter().filter_map(Step::event).zip(1..);
        events.map(move |(event, count)| Entry { seq: after.plus(count), commit, time, event })
    }
}

/// Packs whole transactions into records that follow `head`.
pub fn pack(head: Point, transactions: &[Part<'_>]) -> Vec<Record> {
    let mut packer = Packer { point: head, ..Packer::default() };
    for transaction in transactions {
        if transaction.after > packer.point.seq.plus(packer.events) {
            // It skips seqs.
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
    parts: Vec<Part<'a>>,
    events: usize,
    weight: usize,
    silent_weight: usize,
}

impl<'a> Packer<'a> {
    /// A resync is kept apart from the many mutations that it stands for, since history keeps it
    /// and not them.
    fn is_full_for(&self, step: &Step) -> bool {
        self.weight >= RECORD_WEIGHT
            || (step.is_announced && self.silent_weight > RECORD_WEIGHT / 64)
    }

    fn add(&mut self, transaction: &'a Part<'_>, steps: Range<usize>) {
        let steps = &transaction.steps[steps];
        if !steps.is_empty() {
            self.parts.push(Part {
                after: self.point.seq.plus(self.events),
                steps: steps.into(),
                ..*transaction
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
        let body = Body { nonce: fastrand::u32(..), parts: std::mem::take(&mut self.parts) };
        self.records.push(Record { point: self.point, events: self.events, body: encode(&body) });
        (self.events, self.weight, self.silent_weight) = (0, 0, 0);
    }
}
