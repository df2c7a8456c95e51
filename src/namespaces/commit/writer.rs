//! Commits the queued writes of a namespace, a group at a time.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use graphfeed_actors::{Cursor, Seq};

use super::group::{self, Basis, Draft};
use super::queue::{Draining, Queues};
use super::write::{Pending, pending};
use super::{Terms, Written};
use crate::audit::AuditLog;
use crate::graph::{Budget, Transaction};
use crate::metrics::Metrics;
use crate::namespaces::catalog::Namespace;
use crate::namespaces::journal::{RoomToWrite, Summary};
use crate::offload::{drop_elsewhere, offload};
use crate::problem::{Problem, Result};
use crate::storage::{Lease, queue_for};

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

    /// Runs `work` as one transaction, and returns once that is stored and published. It runs in
    /// a task of its own, so a client that disconnects can't leave it stored but unannounced.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        namespace: &Arc<Namespace>,
        terms: Terms,
        work: impl Fn(&mut Transaction, &Summary) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        let (write, answered) = pending(terms, work);
        if let Some(draining) = self.queues.push(namespace, write) {
            actix_web::rt::spawn(self.clone().drain(draining));
        }
        answered.await.map_err(|_| Problem::internal("The write was interrupted."))?
    }

    async fn drain(self: Arc<Self>, mut draining: Draining) {
        while let Some(mut writes) = draining.next_group() {
            let started = Instant::now();
            match self.commit(&draining.namespace, &mut writes).await {
                Ok((cursor, heads)) => {
                    self.metrics.observe_commits(writes.len(), started.elapsed());
                    for (write, seq) in writes.iter_mut().zip(heads) {
                        write.answer(Ok(Cursor { seq, ..cursor }));
                    }
                }
                Err(problem) => {
                    writes.iter_mut().for_each(|write| write.answer(Err(problem.clone())));
                }
            }
            drop(writes);
            // Writers on other workers could otherwise keep this task going for good.
            tokio::task::consume_budget().await;
        }
    }

    /// Returns the new head, and the head after each write.
    async fn commit(
        &self,
        namespace: &Arc<Namespace>,
        writes: &mut Vec<Box<dyn Pending>>,
    ) -> Result<(Cursor, Vec<Seq>)> {
        namespace.feed()?.room().await;
        let _turn = namespace.journal.turn().await;
        let (mut lease, draft, _room) = self.draft(namespace, writes).await?;
        let Draft { start, state, events, records, audit, resyncs, heads, empties_graph } = draft;
        if empties_graph {
            lease.frees_space();
        }
        let stored = async {
            let mut statements = Vec::new();
            let staged = audit.stage(lease.store(), namespace.journal.id, &mut statements).await?;
            lease.append(start, records, statements).await.map(|()| staged.committed())
        };
        let appended = match stored.await {
            Ok(appended) => appended,
            Err(error) => {
                drop_elsewhere((state, events));
                return Err(error.into());
            }
        };
        let cursor = namespace.published().publish(state.clone(), events);
        resyncs.into_iter().for_each(|reason| self.metrics.count_resync(reason));
        namespace.compact_if_due(&state);
        // The write has committed, whatever comes of this. The audit log tries again by itself.
        let _ = self.audit.deliver(appended).await;
        Ok((cursor, heads))
    }

    /// Runs the writes under a lease: in place if they are brief, and on another thread if not.
    async fn draft<'a>(
        &self,
        namespace: &'a Arc<Namespace>,
        writes: &mut Vec<Box<dyn Pending>>,
    ) -> Result<(Lease, Draft, Option<RoomToWrite<'a>>)> {
        let mut room = None;
        loop {
            let lease = self.lease(namespace).await?;
            let basis = Basis {
                state: namespace.state()?,
                definition: namespace.definition(),
                journal: namespace.journal.clone(),
                audit: self.audit.clone(),
            };
            if let Some(draft) = group::run(&basis, writes, Budget::BRIEF) {
                return Ok((lease, draft, room));
            }
            match namespace.journal.room_for_large_write().filter(|_| room.is_none()) {
                Some(wait) => {
                    drop(lease);
                    room = Some(queue_for(wait).await?);
                }
                None => return Ok((lease, draft_elsewhere(basis, writes).await, room)),
            }
        }
    }

    /// The right to append, with all that came before in memory and in the audit log.
    async fn lease(&self, namespace: &Namespace) -> Result<Lease> {
        loop {
            let lease = namespace.lease().await?;
            if namespace.definition().settings.audit_lane.is_none() {
                return Ok(lease);
            }
            let parcels = Box::pin(self.audit.undelivered(&lease, namespace.journal.id)).await?;
            if parcels.is_empty() {
                return Ok(lease);
            }
            drop(lease);
            Box::pin(self.audit.deliver_parcels(parcels)).await?;
        }
    }
}

async fn draft_elsewhere(basis: Basis, writes: &mut Vec<Box<dyn Pending>>) -> Draft {
    let mut moved = mem::take(writes);
    let (draft, moved) = offload(move || {
        let draft = group::run(&basis, &mut moved, Budget::UNLIMITED);
        moved.iter_mut().for_each(|write| write.release_input());
        (draft.expect("the budget has no limit"), moved)
    })
    .await;
    *writes = moved;
    draft
}
