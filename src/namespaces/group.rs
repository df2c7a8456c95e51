//! Runs a group of writes on a copy of the state. Nothing here is visible to anyone yet.

use std::sync::Arc;

use graphfeed_actors::graph::{Change, Reason};
use graphfeed_actors::{Seq, Timestamp};

use super::record::{self, Part};
use super::state::Events;
use super::writer::Pending;
use super::{Definition, State, auditing};
use crate::audit::Appending;
use crate::graph::{Budget, Mutation, Transaction};
use crate::storage::logs::Record;

/// What the group would commit.
pub struct Draft {
    pub state: State,
    pub events: Events,
    pub records: Vec<Record>,
    pub audit: Appending,
    pub resyncs: Vec<Reason>,
    /// For each write, the head after it.
    pub heads: Vec<Seq>,
}

/// What a group needs besides its writes.
pub struct Setting {
    pub state: State,
    pub definition: Arc<Definition>,
    pub context: Arc<super::Context>,
}

/// `None` if the budget doesn't suffice. The writes can then be run again.
pub fn run(
    setting: &Setting,
    writes: &mut [Box<dyn Pending>],
    mut budget: Budget,
) -> Option<Draft> {
    let Setting { definition, context, .. } = setting;
    let mut state = setting.state.clone();
    let start = state.marks.head;
    // A clock that is set back must not make `ts` fall.
    let time = Timestamp::now().max(state.marks.time);
    let mut events = Events::after(start.seq);
    let (mut transactions, mut heads) = (Vec::new(), Vec::with_capacity(writes.len()));
    let (mut audit, mut resyncs) = (context.audit.begin(time), Vec::new());
    for write in writes {
        let mut transaction = Transaction::new(state.graph.clone(), budget);
        let succeeded = write.run(&mut transaction, &state);
        budget = Some(transaction.budget).filter(|budget| !budget.is_spent())?;
        if succeeded && !transaction.steps.is_empty() {
            let Transaction { graph, steps, .. } = transaction;
            auditing::add(&steps, definition, write.credential(), &mut audit);
            resyncs.extend(steps.iter().filter_map(|step| match step.mutation {
                Mutation::Announce(Change::Resync(reason)) => Some(reason),
                _ => None,
            }));
            let after = state.marks.head.seq.max(write.skipped_seqs());
            let commit = after.plus(steps.iter().filter(|step| step.is_announced).count());
            let part = Part { after, commit, time, steps: steps.into() };
            state.graph = graph;
            state.note(&part, Some(&mut events));
            transactions.push(part);
        }
        heads.push(state.marks.head.seq);
    }
    let records = if context.is_logged { record::pack(start, &transactions) } else { Vec::new() };
    state.marks.head.position += records.len();
    Some(Draft { state, events, records, audit, resyncs, heads })
}
