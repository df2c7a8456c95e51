//! A namespace at one point of its log.

use graphfeed_actors::graph::{Change, GraphTopic};
use graphfeed_actors::{Batch, Entry, Seq, Timestamp, Topic};

use crate::graph::{Graph, Mutation, Step};
use crate::storage::logs::Point;

/// A clone is cheap, and never changes.
#[derive(Clone, Default)]
pub struct State {
    pub summary: Summary,
    pub graph: Graph,
    /// The weight of all that has been logged since some earlier point. The difference between two
    /// states is the work of replaying the log from one to the other.
    pub replay_cost: usize,
}

/// What can be known of a namespace without its graph.
#[derive(Clone, Default)]
pub struct Summary {
    pub head: Point,
    /// When the latest transaction committed.
    pub time: Timestamp,
    /// The latest trim, clear or load, which void the ids that clients hold.
    pub last_void: Option<Entry<Change>>,
    /// An external host's latest counter, and the digest of the events that came with it.
    pub host_sequence: Option<(u64, [u8; 32])>,
    pub vertices: usize,
    pub edges: usize,
}

/// A transaction whose events have their seqs. A large one is stored in several records, and is
/// read back as one of these for each.
pub struct LoggedTransaction {
    /// The seq before the first event of `steps`.
    pub after: Seq,
    /// The seq of the last event of the whole transaction.
    pub end: Seq,
    pub time: Timestamp,
    pub steps: Vec<Step>,
}

pub type Events = Batch<GraphTopic>;

impl LoggedTransaction {
    pub fn entries(&self) -> impl Iterator<Item = Entry<Change>> {
        let (after, commit, time) = (self.after, self.end, self.time);
        let events = self.steps.iter().filter_map(Step::event).zip(1..);
        events.map(move |(event, count)| Entry { seq: after.plus(count), commit, time, event })
    }
}

impl State {
    /// Whether freeing the `old` state may take long, as little of it is shared with this one.
    pub fn differs_much_from(&self, old: &Self) -> bool {
        const MUCH: usize = 64 << 10;
        self.replay_cost.abs_diff(old.replay_cost) > MUCH
            || self.graph.weight().abs_diff(old.graph.weight()) > MUCH
    }

    /// Brings the rest of the state up to a transaction that the graph has already. Its events are
    /// added to `events`, if that is given.
    pub fn note(&mut self, transaction: &LoggedTransaction, mut events: Option<&mut Events>) {
        let summary = &mut self.summary;
        for step in &transaction.steps {
            self.replay_cost += step.mutation.weight();
            match step.mutation {
                Mutation::Trim => self.replay_cost += self.graph.weight(),
                Mutation::HostSequence { number, digest } => {
                    summary.host_sequence = Some((number, digest));
                }
                _ => {}
            }
        }
        summary.time = transaction.time;
        (summary.vertices, summary.edges) = (self.graph.vertex_count(), self.graph.edge_count());
        for entry in transaction.entries() {
            summary.head.seq = entry.seq;
            if GraphTopic::voids_ids(&entry.event) {
                summary.last_void = Some(entry.clone());
            }
            if let Some(events) = &mut events {
                events.push_entry(entry);
            }
        }
    }
}
