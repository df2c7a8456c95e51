//! A namespace at one point of its log.

use graphfeed_actors::graph::{Change, GraphTopic};
use graphfeed_actors::{Batch, Entry, Timestamp, Topic};
use serde::{Deserialize, Serialize};

use super::record::{Body, Part};
use crate::graph::{Graph, Mutation};
use crate::offload::offload_if;
use crate::storage::logs::{LogId, Point, Record};
use crate::storage::{Result, Store, decode};

/// A few records on a small graph are replayed in place. The graph counts, as a trim rebuilds it.
const BRIEF_WEIGHT: usize = 32 << 10;

/// A clone is cheap, and never changes.
#[derive(Clone, Default)]
pub struct State {
    pub graph: Graph,
    pub marks: Marks,
    /// The work of replaying the log so far, in weight, counted from any earlier point.
    pub replay_cost: usize,
}

/// All of the state but the graph. Part of the stored format, as the header of an image.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Marks {
    pub head: Point,
    pub time: Timestamp,
    /// The latest trim, clear or load.
    pub last_void: Option<Entry<Change>>,
    /// An external host's latest counter, and the digest of its body.
    pub host_sequence: Option<(u64, [u8; 32])>,
}

pub type Events = Batch<GraphTopic>;

impl State {
    /// Whether freeing the `old` state may take long, as little of it is shared with this one.
    pub fn differs_much_from(&self, old: &Self) -> bool {
        const MUCH: usize = 64 << 10;
        self.replay_cost.abs_diff(old.replay_cost) > MUCH
            || self.graph.weight().abs_diff(old.graph.weight()) > MUCH
    }

    /// Takes note of a part whose mutations the graph has already.
    pub fn note(&mut self, part: &Part<'_>, mut events: Option<&mut Events>) {
        for step in part.steps.iter() {
            self.replay_cost += step.mutation.weight();
            match step.mutation {
                Mutation::Trim => self.replay_cost += self.graph.weight(),
                Mutation::HostSequence { number, digest } => {
                    self.marks.host_sequence = Some((number, digest));
                }
                _ => {}
            }
        }
        self.marks.time = part.time;
        for entry in part.entries() {
            self.marks.head.seq = entry.seq;
            if GraphTopic::voids_ids(&entry.event) {
                self.marks.last_void = Some(entry.clone());
            }
            if let Some(events) = &mut events {
                events.push_entry(entry);
            }
        }
    }

    /// Applies the log up to `head`. Its events are added to `events`, if that is given.
    pub async fn replay(
        mut self,
        store: &Store,
        log: LogId,
        head: Point,
        mut events: Option<Events>,
    ) -> Result<(Self, Option<Events>)> {
        while self.marks.head < head {
            let records = store.records(log, self.marks.head, head).await?;
            let bytes: usize = records.iter().map(|record| record.body.len()).sum();
            (self, events) = offload_if(bytes + self.graph.weight() > BRIEF_WEIGHT, move || {
                records.iter().try_for_each(|record| self.apply(record, events.as_mut()))?;
                Result::<_>::Ok((self, events))
            })
            .await?;
        }
        Ok((self, events))
    }

    fn apply(&mut self, record: &Record, mut events: Option<&mut Events>) -> Result<()> {
        for part in decode::<Body>(&record.body)?.parts {
            part.steps.iter().for_each(|step| self.graph.apply(&step.mutation));
            self.note(&part, events.as_deref_mut());
        }
        self.marks.head = record.point;
        Ok(())
    }
}
