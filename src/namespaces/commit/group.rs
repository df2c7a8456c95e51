//! Runs a group of writes on a copy of the state. Nothing here is visible to anyone yet.

use std::sync::Arc;

use graphfeed_actors::graph::{Change, Reason};
use graphfeed_actors::{Seq, Timestamp};

use super::auditing;
use super::write::Pending;
use crate::audit::{Appending, AuditLog};
use crate::graph::{Budget, Mutation, Transaction};
use crate::namespaces::catalog::Definition;
use crate::namespaces::journal::{DiskUse, Events, Journal, LoggedTransaction, State};
use crate::problem::Result;
use crate::storage::Growth;
use crate::storage::logs::{Point, Record};

const USUAL_AUDIT_EVENT_BYTES: usize = 350;

/// What a group starts from.
pub struct Basis {
    pub state: State,
    pub definition: Arc<Definition>,
    pub journal: Arc<Journal>,
    pub audit: Arc<AuditLog>,
    /// `None` unless the namespace has a quota on disk.
    pub disk_use: Option<DiskUse>,
}

/// What the group would commit.
pub struct Draft {
    /// The head of the log before the group.
    pub start: Point,
    pub state: State,
    pub events: Events,
    pub records: Vec<Record>,
    pub audit: Appending,
    pub resyncs: Vec<Reason>,
    /// For each write, the head after it.
    pub heads: Vec<Seq>,
    pub empties_graph: bool,
}

/// `None` if the budget doesn't suffice. The writes can then be run again.
pub fn run(basis: &Basis, writes: &mut [Box<dyn Pending>], mut budget: Budget) -> Option<Draft> {
    let Basis { definition, journal, .. } = basis;
    let mut state = basis.state.clone();
    let start = state.summary.head;
    // A clock that is set back must not make `ts` fall.
    let time = Timestamp::now().max(state.summary.time);
    let mut events = Events::after(start.seq);
    let (mut transactions, mut heads) = (Vec::new(), Vec::with_capacity(writes.len()));
    let (mut audit, mut resyncs) = (basis.audit.begin(time), Vec::new());
    for write in writes {
        let mut transaction = Transaction::new(state.graph.clone(), budget);
        let mut succeeded = !write.is_abandoned() && write.run(&mut transaction, &state.summary);
        budget = Some(transaction.budget).filter(|budget| !budget.is_spent())?;
        if succeeded && let Err(problem) = check_quotas(basis, &state, &transaction) {
            write.refuse(problem);
            succeeded = false;
        }
        if succeeded && !transaction.steps.is_empty() {
            let Transaction { graph, steps, .. } = transaction;
            // A skip of seqs changes nothing that the audit log records.
            if write.terms().lowest_after == Seq(0) {
                auditing::add(&steps, definition, write.terms().credential.as_ref(), &mut audit);
            }
            resyncs.extend(steps.iter().filter_map(|step| match step.mutation {
                Mutation::Announce(Change::Resync(reason)) => Some(reason),
                _ => None,
            }));
            let after = state.summary.head.seq.max(write.terms().lowest_after);
            let end = after.plus(steps.iter().filter(|step| step.is_announced).count());
            let logged = LoggedTransaction { after, end, time, steps };
            state.graph = graph;
            state.note(&logged, Some(&mut events));
            transactions.push(logged);
        }
        heads.push(state.summary.head.seq);
    }
    let records = journal.pack(start, &transactions);
    state.summary.head.position += records.len();
    let empties_graph = state.graph.weight() == 0 && basis.state.graph.weight() > 0;
    Some(Draft { start, state, events, records, audit, resyncs, heads, empties_graph })
}

/// Writes that shrink the graph, and trims, always pass. A tenant that is over a quota needs them
/// to get under it.
fn check_quotas(basis: &Basis, before: &State, transaction: &Transaction) -> Result<()> {
    let (old_bytes, new_bytes) = (before.graph.bytes(), transaction.graph.bytes());
    let mutations = || transaction.steps.iter().map(|step| &step.mutation);
    if new_bytes < old_bytes || mutations().next().is_none_or(|first| *first == Mutation::Trim) {
        return Ok(());
    }
    let tenant = basis.journal.tenant();
    tenant.admit_growth(old_bytes, new_bytes)?;
    if let Some(disk_use) = basis.disk_use {
        let (quota, added) = (tenant.quota(), mutations().map(Mutation::weight).sum::<usize>());
        if quota.disk_bytes.is_some_and(|limit| disk_use.bytes_at(&before.summary) + added > limit)
        {
            return Err(quota.disk_exceeded());
        }
    }
    if basis.definition.settings.audit_lane.is_some() {
        let events = transaction.steps.iter().filter(|step| step.is_announced).count();
        basis.audit.check_room(Growth::AuditedWrite, events * USUAL_AUDIT_EVENT_BYTES)?;
    }
    Ok(())
}
