//! Commits the queued writes of a namespace, a group at a time.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use graphfeed_actors::{Cursor, Seq};
use tokio::sync::SemaphorePermit;

use super::group::{self, Basis, Draft, Next};
use super::queue::{Draining, Queues};
use super::write::{Pending, pending};
use super::{Outcome, Terms, Written};
use crate::audit::AuditLog;
use crate::freeing::drop_elsewhere;
use crate::graph::{Budget, Transaction};
use crate::grouping::regroup;
use crate::metrics::Metrics;
use crate::namespaces::catalog::{Definition, Namespace};
use crate::namespaces::journal::{Packing, SlowWrite, State, Summary};
use crate::offload::offload;
use crate::problem::{Problem, Result};
use crate::storage::{self, Append, Lease};

/// A server has one, for all its namespaces.
pub struct Writer {
    audit: Arc<AuditLog>,
    metrics: Arc<Metrics>,
    queues: Arc<Queues>,
}

impl Writer {
    pub fn new(audit: Arc<AuditLog>, metrics: Arc<Metrics>) -> Self {
        Self { audit, metrics, queues: Arc::default() }
    }

    /// Runs `work` as one transaction, and returns once that is stored and published. It runs in a
    /// task of its own, so a client that disconnects can't leave it stored but unannounced. A write
    /// whose caller is dropped before it has run is dropped too.
    pub async fn write<T: Outcome>(
        self: &Arc<Self>,
        namespace: &Arc<Namespace>,
        terms: Terms,
        work: impl FnMut(&mut Transaction, &Summary) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        let (write, answered) = pending(terms, work);
        let (mut place, draining) = self.queues.push(namespace, write);
        if let Some(draining) = draining {
            let upkeep = namespace.journal.upkeep.clone();
            actix_web::rt::spawn(upkeep.covers(self.clone().drain(draining)));
        }
        let answer = answered.await;
        place.index = None;
        answer.map_err(|_| Problem::internal("The write was interrupted."))?
    }

    async fn drain(self: Arc<Self>, mut draining: Draining) {
        let mut writes = Vec::new();
        loop {
            draining.namespace.shrink_to_quota().await;
            if writes.is_empty() {
                let Some(queued) = draining.take_queued() else { return };
                writes = queued;
            }
            let started = Instant::now();
            match self.commit(&draining.namespace, &mut writes).await {
                Ok((cursor, heads)) => {
                    let (count, took) = (heads.len(), started.elapsed());
                    self.metrics.observe_commits(count, took);
                    let activity = &draining.namespace.journal.tenant().activity;
                    activity.count_commits(count, Instant::now());
                    for (mut write, seq) in writes.drain(..count).zip(heads) {
                        write.answer(Ok(Cursor { seq, ..cursor }));
                    }
                    regroup(count, took, || draining.queued()).await;
                }
                Err(problem) => {
                    writes.drain(..).for_each(|mut write| write.answer(Err(problem.clone())));
                }
            }
            // Writers on other workers could otherwise keep this task going for good.
            tokio::task::consume_budget().await;
        }
    }

    /// Stores and publishes a group of the first writes. Returns the new head, and the head after
    /// each of those writes.
    async fn commit(
        &self,
        namespace: &Arc<Namespace>,
        writes: &mut Vec<Box<dyn Pending>>,
    ) -> Result<(Cursor, Vec<Seq>)> {
        namespace.feed()?.room().await;
        let head = namespace.published().summary()?.clone();
        namespace.journal.keep_up_with(&head).await;
        let _turn = namespace.journal.turn().await;
        if namespace.journal.is_written_only_here()
            && let Some(next) = Box::pin(self.store_without_lease(namespace, writes)).await?
        {
            return Ok(self.publish(namespace, next));
        }
        let (mut lease, Draft { mut next, mut packing, audit }, room) =
            self.draft(namespace, writes).await?;
        let was_up_to_date = packing.start == head.head && !packing.records.is_empty();
        if next.empties_graph {
            lease.frees_space();
        }
        let stored = async {
            if !packing.is_last() {
                packing = Box::pin(stage_all_but_last(&lease, packing)).await?;
            }
            let Packing { start, records, end, .. } = packing;
            let mut statements = Vec::new();
            let staged = audit.stage(lease.store(), namespace.journal.id, &mut statements).await?;
            let summary = next.summary_at(end);
            lease.append(start, records, summary, statements).await.map(|()| staged.committed())
        };
        let appended = match stored.await {
            Ok(appended) => appended,
            Err(error) => {
                drop_elsewhere((next.state, next.events));
                return Err(error.into());
            }
        };
        drop(room);
        namespace.journal.note_only_writer(was_up_to_date);
        let published = self.publish(namespace, next);
        // The write has committed even if this delivery fails. The audit log then tries again by
        // itself.
        let _ = self.audit.deliver(appended).await;
        Ok(published)
    }

    /// In a cluster, stores a small group on the assumption that no other node has written. It is
    /// `None` if nothing was stored, and the writes must be run again with a lease. That includes
    /// writes that change nothing, since only the lease shows that they saw the latest state.
    async fn store_without_lease(
        &self,
        namespace: &Arc<Namespace>,
        writes: &mut [Box<dyn Pending>],
    ) -> Result<Option<Next>> {
        let (state, entry) = {
            let published = namespace.published();
            (published.state()?, published.entry().clone())
        };
        let Some(state) = state.filter(|_| entry.definition.settings.audit_lane.is_none()) else {
            return Ok(None);
        };
        let basis = self.basis(
            namespace,
            state,
            entry.definition,
            namespace.journal.disk_for_graph().await?,
        )?;
        let Some(Draft { mut next, packing, .. }) = group::run(&basis, writes, Budget::BRIEF)
        else {
            return Ok(None);
        };
        let (true, Ok([record])) = (packing.is_last(), <[_; 1]>::try_from(packing.records)) else {
            return Ok(None);
        };
        let (log, head, summary) =
            (namespace.journal.id, packing.start, next.summary_at(packing.end));
        let append = Append { log, head, entry_version: entry.version, record, summary };
        Ok(namespace.journal.try_append(append).await?.then_some(next))
    }

    fn publish(&self, namespace: &Arc<Namespace>, next: Next) -> (Cursor, Vec<Seq>) {
        let Next { state, events, resyncs, heads, memory, .. } = next;
        drop(memory);
        let head = state.summary.clone();
        let cursor = namespace.published().publish(state, events);
        resyncs.into_iter().for_each(|reason| self.metrics.count_resync(reason));
        namespace.compact_if_due(&head);
        (cursor, heads)
    }

    fn basis(
        &self,
        namespace: &Namespace,
        state: State,
        definition: Arc<Definition>,
        disk_for_graph: Option<usize>,
    ) -> Result<Basis> {
        let (journal, audit) = (namespace.journal.clone(), self.audit.clone());
        let epoch = namespace.published().cursor()?.epoch;
        Ok(Basis { state, epoch, definition, journal, audit, disk_for_graph })
    }

    /// Runs the writes under a lease: in place if they are brief, and on another thread if not.
    async fn draft<'a>(
        &self,
        namespace: &'a Arc<Namespace>,
        writes: &mut Vec<Box<dyn Pending>>,
    ) -> Result<(Lease, Draft, Option<SemaphorePermit<'a>>)> {
        let journal = &namespace.journal;
        let disk_for_graph = journal.disk_for_graph().await?;
        let is_audited = namespace.definition().settings.audit_lane.is_some();
        let mut room = match journal.room_for(SlowWrite::Audited).filter(|_| is_audited) {
            Some(wait) => Some(Box::pin(wait).await?),
            None => None,
        };
        let mut is_large = false;
        loop {
            let (lease, state) = self.lease(namespace).await?;
            let basis = self.basis(namespace, state, namespace.definition(), disk_for_graph)?;
            if let Some(draft) = group::run(&basis, writes, Budget::BRIEF) {
                return Ok((lease, draft, room));
            }
            let Some(wait) = journal.room_for(SlowWrite::Large).filter(|_| !is_large) else {
                return Ok((lease, draft_elsewhere(basis, writes).await, room));
            };
            drop((lease, room));
            (room, is_large) = (Some(Box::pin(wait).await?), true);
        }
    }

    /// Takes the lease, and returns it with the latest state. It first delivers any audit events
    /// that earlier writes have left in parcels, so that the audit log keeps the order of the
    /// writes.
    async fn lease(&self, namespace: &Arc<Namespace>) -> Result<(Lease, State)> {
        loop {
            let (lease, state) = namespace.lease().await?;
            if namespace.definition().settings.audit_lane.is_none() {
                return Ok((lease, state));
            }
            let parcels = Box::pin(self.audit.undelivered(&lease, namespace.journal.id)).await?;
            if parcels.is_empty() {
                return Ok((lease, state));
            }
            drop(lease);
            Box::pin(self.audit.deliver_parcels(parcels)).await?;
        }
    }
}

/// Returns the packing at its last batch.
async fn stage_all_but_last(lease: &Lease, mut packing: Packing) -> storage::Result<Packing> {
    while !packing.is_last() {
        if let Err(error) = lease.stage(packing.start, mem::take(&mut packing.records)).await {
            drop_elsewhere(packing);
            return Err(error);
        }
        packing = offload(move || packing.next()).await;
    }
    Ok(packing)
}

async fn draft_elsewhere(basis: Basis, writes: &mut Vec<Box<dyn Pending>>) -> Draft {
    let mut moved = mem::take(writes);
    let (draft, moved) = offload(move || {
        let draft = group::run(&basis, &mut moved, Budget::UNLIMITED);
        let draft = draft.expect("the budget has no limit");
        moved[..draft.next.heads.len()].iter_mut().for_each(|write| write.release_input());
        (draft, moved)
    })
    .await;
    *writes = moved;
    draft
}
