//! Cuts transactions into records.

use std::iter::Peekable;
use std::ops::Range;

use graphfeed_actors::graph::Change;

use super::fragments::{Oversized, RECORD_WEIGHT};
use super::{LoggedTransaction, stored};
use crate::graph::{Mutation, Step};
use crate::storage::encode;
use crate::storage::logs::{Point, Record};

/// About this much of a commit is in memory as records at one time.
const BATCH_WEIGHT: usize = 16 * RECORD_WEIGHT;

/// The records of a commit, which are made a batch at a time as they are stored.
pub struct Packing {
    /// The records of the present batch, and the point that they follow.
    pub records: Vec<Record>,
    pub start: Point,
    /// The point after the present batch.
    pub end: Point,
    /// It is absent if the present batch is the last.
    rest: Option<Peekable<Box<dyn Iterator<Item = Piece> + Send>>>,
}

/// Some steps of a transaction, and their weight.
type Piece = (LoggedTransaction, usize);

impl Packing {
    pub(super) fn new(head: Point, transactions: Vec<LoggedTransaction>) -> Self {
        let pieces: Box<dyn Iterator<Item = _> + Send> =
            Box::new(transactions.into_iter().flat_map(cut));
        Self { records: Vec::new(), start: head, end: head, rest: Some(pieces.peekable()) }.next()
    }

    pub fn is_last(&self) -> bool {
        self.rest.is_none()
    }

    /// Goes on to the next batch.
    pub fn next(self) -> Self {
        let (mut rest, mut batch, mut weight) = (self.rest, Vec::new(), 0);
        while weight < BATCH_WEIGHT
            && let Some((piece, own_weight)) = rest.as_mut().and_then(Iterator::next)
        {
            batch.push(piece);
            weight += own_weight;
        }
        rest.take_if(|rest| rest.peek().is_none());
        let records = pack(self.end, &batch);
        let end = records.last().map_or(self.end, |last| last.point);
        Self { records, start: self.end, end, rest }
    }
}

fn cut(transaction: LoggedTransaction) -> impl Iterator<Item = Piece> {
    let LoggedTransaction { mut after, end, time, replacement, steps } = transaction;
    // Boxed, since an iterator over a graph is large and few transactions have one.
    let replacing = replacement
        .map(|graph| Box::new([Mutation::Clear].into_iter().chain(graph.into_mutations())));
    let mut all = replacing.into_iter().flatten().map(Step::silent).chain(steps);
    std::iter::from_fn(move || {
        let (mut steps, mut weight) = (Vec::new(), 0);
        while weight < RECORD_WEIGHT
            && let Some(step) = all.next()
        {
            weight += step.mutation.weight();
            steps.push(step);
        }
        let piece = LoggedTransaction { after, end, time, replacement: None, steps };
        after = after.plus(piece.steps.iter().filter(|step| step.is_announced).count());
        (!piece.steps.is_empty()).then_some((piece, weight))
    })
}

/// Packs steps into records that follow `head`.
fn pack(head: Point, transactions: &[LoggedTransaction]) -> Vec<Record> {
    let mut packer = Packer { point: head, ..Packer::default() };
    for transaction in transactions {
        if transaction.after > packer.point.seq.plus(packer.events) {
            // The transaction skips seqs, and the events of one record must have no gap.
            packer.close_record();
            packer.point.seq = transaction.after;
        }
        let mut start = 0;
        for (index, step) in transaction.steps.iter().enumerate() {
            let weight = step.mutation.weight();
            if let Some(oversized) = Oversized::of(&step.mutation, weight) {
                packer.add(transaction, start..index);
                packer.close_record();
                packer.add_oversized(transaction, &oversized, step.event());
                start = index + 1;
                continue;
            }
            if packer.is_full_for(step) {
                packer.add(transaction, start..index);
                packer.close_record();
                start = index;
            }
            packer.weight += weight;
            packer.silent_weight += if step.is_announced { 0 } else { weight };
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
    /// Whether the record must be closed before this step. A step with an event also starts a new
    /// record if many mutations without events came before it, as they do before a resync. History
    /// needs only the event, so the records of those mutations can then be deleted unread.
    fn is_full_for(&self, step: &Step) -> bool {
        self.weight >= RECORD_WEIGHT
            || (step.is_announced && self.silent_weight > RECORD_WEIGHT / 64)
    }

    fn add(&mut self, transaction: &'a LoggedTransaction, steps: Range<usize>) {
        let steps = &transaction.steps[steps];
        if !steps.is_empty() {
            self.parts.push(self.part(transaction, steps.iter().map(stored::Step::from).collect()));
            self.events += steps.iter().filter(|step| step.is_announced).count();
        }
    }

    /// Each fragment gets a record, and so does the event, which history can then read alone.
    fn add_oversized(
        &mut self,
        transaction: &LoggedTransaction,
        oversized: &Oversized,
        event: Option<Change>,
    ) {
        let announcement =
            event.iter().map(|event| (stored::Mutation::Announce(event.into()), true));
        for (mutation, is_announced) in
            oversized.fragments().map(|it| (it, false)).chain(announcement)
        {
            let part = self.part(transaction, vec![stored::Step { mutation, is_announced }]);
            self.push_record(vec![part], is_announced.into());
        }
    }

    fn part<'s>(&self, of: &LoggedTransaction, steps: Vec<stored::Step<'s>>) -> stored::Part<'s> {
        let after = self.point.seq.plus(self.events).0;
        stored::Part { after, end: of.end.0, time: of.time.0, steps }
    }

    fn close_record(&mut self) {
        if !self.parts.is_empty() {
            let (parts, events) = (std::mem::take(&mut self.parts), self.events);
            self.push_record(parts, events);
        }
        (self.events, self.weight, self.silent_weight) = (0, 0, 0);
    }

    fn push_record(&mut self, parts: Vec<stored::Part<'_>>, events: usize) {
        self.point = Point { seq: self.point.seq.plus(events), position: self.point.position + 1 };
        let body = encode(&stored::Record { nonce: fastrand::u32(..), parts });
        self.records.push(Record { point: self.point, events, body });
    }
}
