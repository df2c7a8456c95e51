//! The content of a log record. Its serde form, in postcard, is part of the stored format.

use std::borrow::Cow;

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
    let mut records = Vec::new();
    let (mut point, mut parts, mut weight, mut events) = (head, Vec::new(), 0, 0);
    for (index, transaction) in transactions.iter().enumerate() {
        let mut rest = &transaction.steps[..];
        while !rest.is_empty() {
            let has_room = |step: &&Step| {
                let has_room = weight < RECORD_WEIGHT;
                weight += step.mutation.weight();
                has_room
            };
            let steps =
                rest.split_off(..rest.iter().take_while(has_room).count()).unwrap_or_default();
            parts.push(Part { after: point.seq.plus(events), steps: steps.into(), ..*transaction });
            events += steps.iter().filter(|step| step.is_announced).count();

            if weight >= RECORD_WEIGHT || index + 1 == transactions.len() {
                point = Point { seq: point.seq.plus(events), position: point.position + 1 };
                let body = Body { nonce: fastrand::u32(..), parts: std::mem::take(&mut parts) };
                records.push(Record { point, events, body: encode(&body) });
                (weight, events) = (0, 0);
            }
        }
    }
    records
}
