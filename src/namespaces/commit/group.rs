//! Runs a group of writes on a copy of the state. Nothing here is visible to anyone yet.

use std::sync::Arc;

use graphfeed_actors::graph::{Change, Reason};
use graphfeed_actors::{Epoch, Seq, Timestamp};

use super::auditing;
use super::costs::Costs;
use super::write::{Moment, Pending};
use crate::audit::{Appending, AuditLog};
use crate::graph::{Budget, Mutation, Step, Transaction};
use crate::namespaces::catalog::Definition;
use crate::namespaces::journal::{
    Events, Journal, LoggedTransaction, Packing, State, encode_summary,
};
use crate::storage::logs::Point;
use crate::tenants::Charge;

/// A group is closed once its writes take this much to commit. The others wait for the next one.
const GROUP_BYTES: usize = 8 << 20;

/// What a group starts from.
pub struct Basis {
    pub state: State,
    pub epoch: Epoch,
    pub definition: Arc<Definition>,
    pub journal: Arc<Journal>,
    pub audit: Arc<AuditLog>,
    /// `None` unless the namespace has a quota on disk.
    pub disk_for_graph: Option<usize>,
}

/// What the group would commit.
pub struct Draft {
    pub packing: Packing,
    pub audit: Appending,
    pub next: Next,
}

/// What the namespace moves on to, once the draft is stored.
pub struct Next {
    pub state: State,
    pub events: Events,
    pub resyncs: Vec<Reason>,
    /// For each write that is in the group, the head after it.
    pub heads: Vec<Seq>,
    pub empties_graph: bool,
    pub memory: Charge,
}

impl Next {
    /// Takes note of where the records end, and returns the summary to store with them.
    pub fn summary_at(&mut self, end: Point) -> Vec<u8> {
        self.state.summary.head.position = end.position;
        encode_summary(&self.state.summary)
    }
}

/// Makes a group of the first writes. It is `None` if the budget doesn't suffice, and the writes can
/// then be run again.
pub fn run(basis: &Basis, writes: &mut [Box<dyn Pending>], mut budget: Budget) -> Option<Draft> {
    let Basis { definition, journal, .. } = basis;
    let mut state = basis.state.clone();
    let start = state.summary.head;
    // A clock that is set back must not make `ts` fall.
    let time = Timestamp::now().max(state.summary.time);
    let moment = Moment { epoch: basis.epoch, time };
    state.graph.forget_old_receipts(time);
    let mut events = Events::after(start.seq);
    let (mut transactions, mut heads) = (Vec::new(), Vec::with_capacity(writes.len()));
    let (mut audit, mut resyncs) = (basis.audit.begin(time), Vec::new());
    let mut costs = Costs {
        tenant: journal.tenant(),
        audit: definition.settings.audit_lane.as_ref().map(|_| &*basis.audit),
        disk_room: basis.disk_for_graph.map(|room| room.saturating_sub(state.graph.weight())),
        memory: Charge::for_commit(journal.tenant().clone()),
        total_bytes: 0,
    };
    for write in writes {
        let mut transaction = Transaction::new(state.graph.clone(), budget);
        let mut succeeded =
            !write.is_abandoned() && write.run(&mut transaction, &state.summary, moment);
        budget = Some(transaction.budget).filter(|budget| !budget.is_spent())?;
        if succeeded && let Err(problem) = costs.admit(&state.graph, &transaction, write.ticket()) {
            write.refuse(problem);
            succeeded = false;
        }
        if succeeded && !transaction.steps.is_empty() {
            // A skip of seqs changes nothing in the graph.
            let is_skip = write.terms().lowest_after != Seq(0);
            if state.summary.mirror.is_some() && !write.terms().is_from_source && !is_skip {
                transaction.note_mirror(None);
            }
            let Transaction { graph, mut replacement, steps, boundaries, .. } = transaction;
            if !is_skip {
                auditing::add(&steps, definition, write.terms().credential.as_ref(), &mut audit);
            }
            resyncs.extend(steps.iter().filter_map(|step| match step.mutation {
                Mutation::Announce(Change::Resync(reason)) => Some(reason),
                _ => None,
            }));
            state.graph = graph;
            for steps in split(steps, &boundaries) {
                let after = state.summary.head.seq.max(write.terms().lowest_after);
                let end = after.plus(steps.iter().filter(|step| step.is_announced).count());
                let replacement = replacement.take();
                let logged = LoggedTransaction { after, end, time, replacement, steps };
                state.note(&logged, Some(&mut events));
                transactions.push(logged);
            }
        }
        heads.push(state.summary.head.seq);
        if costs.total_bytes >= GROUP_BYTES {
            break;
        }
    }
    let (packing, memory) = (journal.pack(start, transactions), costs.memory);
    let empties_graph = state.graph.element_bytes() == 0 && basis.state.graph.element_bytes() > 0;
    let next = Next { state, events, resyncs, heads, empties_graph, memory };
    Some(Draft { packing, audit, next })
}

/// The steps of each transaction that has any.
fn split(steps: Vec<Step>, boundaries: &[usize]) -> impl Iterator<Item = Vec<Step>> {
    let (mut rest, mut start) = (Some(steps.into_iter()), 0);
    let parts = boundaries.iter().map(Some).chain([None]).filter_map(move |boundary| {
        let Some(end) = boundary else { return Some(rest.take()?.collect()) };
        let length = end - std::mem::replace(&mut start, *end);
        Some(Vec::from_iter(rest.as_mut()?.take(length)))
    });
    parts.filter(|part| !part.is_empty())
}
