//! A namespace at one point of its log.

use std::sync::Arc;

use graphfeed_actors::graph::{Change, GraphTopic};
use graphfeed_actors::{Batch, Entry, Seq, Timestamp, Topic};

use crate::graph::{Graph, MirrorState, Mutation, Step};
use crate::problem::{Problem, Result};
use crate::storage::logs::Point;

/// A clone is cheap, and never changes.
#[derive(Clone, Default)]
pub struct State {
    pub summary: Summary,
    pub graph: Graph,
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
    /// See [`Graph::weight`] and [`Graph::bytes`].
    pub graph_weight: usize,
    pub graph_bytes: usize,
    /// The weight of all that has been logged. The difference between two summaries is the work of
    /// replaying the log from one to the other, and about the size of that log.
    pub logged: usize,
    pub last_skip: Option<Skip>,
    /// It is there if all that the graph holds has come from a source.
    pub mirror: Option<Arc<MirrorState>>,
}

/// The position at which a client learned the ids that it sends.
#[derive(Clone, Copy)]
pub enum IdsFrom {
    Seq(Seq),
    /// A position of a history that this namespace doesn't have.
    Unknown,
}

impl Summary {
    pub fn last_void_seq(&self) -> Option<Seq> {
        self.last_void.as_ref().map(|void| void.seq)
    }

    /// Refuses if ids from that position may now name other elements.
    pub fn check_ids(&self, from: Option<IdsFrom>) -> Result<()> {
        let cause = match (from, &self.last_void) {
            (None, _) => return Ok(()),
            (Some(IdsFrom::Seq(seq)), Some(void)) if void.seq > seq => {
                format!("The graph was trimmed, cleared or loaded at seq {}, after", void.seq)
            }
            (Some(IdsFrom::Seq(seq)), _) if seq <= self.head.seq => return Ok(()),
            _ => "This namespace's history doesn't have".into(),
        };
        let detail = format!("{cause} the cursor in If-Ids-From. Read the graph again.");
        Err(Problem::new(412, "Ids are void", detail))
    }
}

/// After a restore, a namespace may skip a range of seqs. With `from` 100 and `to` 5000, event 100
/// is followed by event 5001.
#[derive(Clone, Copy)]
pub struct Skip {
    pub from: Seq,
    pub to: Seq,
}

/// A transaction whose events have their seqs. A large one is stored in several records, and is
/// read back as one of these for each.
pub struct LoggedTransaction {
    /// The seq before the first event of `steps`.
    pub after: Seq,
    /// The seq of the last event of the whole transaction.
    pub end: Seq,
    pub time: Timestamp,
    /// See `Transaction::replacement`. It is stored, and read back, as steps.
    pub replacement: Option<Graph>,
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
    /// For a checkpoint, since loading one leaves the namespace's receipts as they are.
    pub(super) fn only_elements(self) -> Self {
        let mut state = Self { graph: self.graph.only_elements(), ..self };
        state.measure_graph();
        state
    }

    /// Makes the summary's figures those of the graph.
    pub(super) fn measure_graph(&mut self) {
        let Self { summary, graph } = self;
        (summary.vertices, summary.edges) = (graph.vertex_count(), graph.edge_count());
        (summary.graph_weight, summary.graph_bytes) = (graph.weight(), graph.bytes());
    }

    /// Updates the summary for a transaction that has been applied to the graph already. Its events
    /// are added to `events`, if that is given.
    pub fn note(&mut self, transaction: &LoggedTransaction, mut events: Option<&mut Events>) {
        self.measure_graph();
        let summary = &mut self.summary;
        if let Some(graph) = &transaction.replacement {
            summary.logged +=
                Mutation::Clear.weight() + graph.weight() + Mutation::SkipIdsTo(0).weight();
        }
        for step in &transaction.steps {
            summary.logged += step.mutation.weight();
            match step.mutation {
                Mutation::Trim => summary.logged += self.graph.weight(),
                Mutation::HostSequence { number, digest } => {
                    summary.host_sequence = Some((number, digest));
                }
                Mutation::Mirrored(ref state) => summary.mirror = state.clone(),
                _ => {}
            }
        }
        summary.time = transaction.time;
        if transaction.after > summary.head.seq {
            summary.last_skip = Some(Skip { from: summary.head.seq, to: transaction.after });
        }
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
