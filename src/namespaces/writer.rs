//! The commit path. Writes queue up while one group is on its way to disk, and form the next.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use graphfeed_actors::graph::Text;
use graphfeed_actors::{Cursor, Seq};
use tokio::sync::oneshot;

use super::group::{self, Draft, Setting};
use super::{Namespace, State};
use crate::graph::{Budget, Transaction};
use crate::offload::{drop_elsewhere, offload};
use crate::problem::{Problem, Result};
use crate::storage::Lease;

/// The outcome of a write, and the position that it reflects. A write that was refused by the
/// graph has one too.
pub struct Written<T> {
    pub result: Result<T>,
    pub cursor: Cursor,
}

#[derive(Default)]
pub struct Queue {
    writes: Vec<Box<dyn Pending>>,
    is_draining: bool,
}

/// A queued write, with its type erased.
pub trait Pending: Send {
    /// Returns whether it succeeded. It may be run again, on the same state.
    fn run(&mut self, transaction: &mut Transaction, before: &State) -> bool;

    /// Frees what it was given to write. It can't be run after this.
    fn release_input(&mut self);

    fn credential(&self) -> Option<&Text>;

    /// Its events get seqs above this one.
    fn skipped_seqs(&self) -> Seq;

    fn answer(&mut self, committed: Result<Cursor>);
}

struct Write<F, T> {
    work: Option<F>,
    credential: Option<Text>,
    skipped_seqs: Seq,
    result: Option<Result<T>>,
    answer: Option<oneshot::Sender<Result<Written<T>>>>,
}

impl<F, T> Pending for Write<F, T>
where
    F: Fn(&mut Transaction, &State) -> Result<T> + Send,
    T: Send,
{
    fn run(&mut self, transaction: &mut Transaction, before: &State) -> bool {
        let work = self.work.as_ref().expect("a released write isn't run");
        self.result.insert(work(transaction, before)).is_ok()
    }

    fn release_input(&mut self) {
        self.work = None;
    }

    fn credential(&self) -> Option<&Text> {
        self.credential.as_ref()
    }

    fn skipped_seqs(&self) -> Seq {
        self.skipped_seqs
    }

    fn answer(&mut self, committed: Result<Cursor>) {
        let mut result = || self.result.take().expect("a committed write has run");
        let written = committed.map(|cursor| Written { result: result(), cursor });
        if let Some(answer) = self.answer.take() {
            let _ = answer.send(written);
        }
    }
}

/// Frees the queue for another task, even if this one panics or its worker stops.
struct Draining(Option<Arc<Namespace>>);

impl Drop for Draining {
    fn drop(&mut self) {
        if let Some(namespace) = &self.0 {
            *namespace.queue.lock() = Queue::default();
        }
    }
}

impl Namespace {
    /// Runs `work` as one transaction, and returns once that is stored and published. It runs in
    /// a task of its own, so a client that disconnects can't leave it stored but unannounced.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        credential: Option<Text>,
        work: impl Fn(&mut Transaction, &State) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        self.write_above(Seq(0), credential, work).await
    }

    /// As [`Namespace::write`], with no event numbered `skipped_seqs` or lower.
    pub(super) async fn write_above<T: Send + 'static>(
        self: &Arc<Self>,
        skipped_seqs: Seq,
        credential: Option<Text>,
        work: impl Fn(&mut Transaction, &State) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        let (answer, answered) = oneshot::channel();
        let (work, answer) = (Some(work), Some(answer));
        let write = Box::new(Write { work, credential, skipped_seqs, result: None, answer });
        let was_draining = {
            let mut queue = self.queue.lock();
            queue.writes.push(write);
            mem::replace(&mut queue.is_draining, true)
        };
        if !was_draining {
            actix_web::rt::spawn(self.clone().drain(Draining(Some(self.clone()))));
        }
        answered.await.map_err(|_| Problem::internal("The write was interrupted."))?
    }

    async fn drain(self: Arc<Self>, mut draining: Draining) {
        loop {
            let writes = {
                let mut queue = self.queue.lock();
                if queue.writes.is_empty() {
                    (queue.is_draining, draining.0) = (false, None);
                    return;
                }
                mem::take(&mut queue.writes)
            };
            self.commit_group(writes).await;
            // Writers on other workers could otherwise keep this task going for good.
            tokio::task::consume_budget().await;
        }
    }

    async fn commit_group(self: &Arc<Self>, mut writes: Vec<Box<dyn Pending>>) {
        let started = Instant::now();
        match self.try_commit(&mut writes).await {
            Ok((cursor, heads)) => {
                self.context.metrics.observe_commits(writes.len(), started.elapsed());
                for (write, seq) in writes.iter_mut().zip(heads) {
                    write.answer(Ok(Cursor { seq, ..cursor }));
                }
            }
            Err(problem) => writes.iter_mut().for_each(|write| write.answer(Err(problem.clone()))),
        }
    }

    /// Returns the new head, and the head after each write.
    async fn try_commit(
        self: &Arc<Self>,
        writes: &mut Vec<Box<dyn Pending>>,
    ) -> Result<(Cursor, Vec<Seq>)> {
        self.feed()?.room().await;
        let _turn = self.turn.lock().await;
        let store = &self.context.store;
        let mut permit = None;
        let (mut lease, head, draft) = loop {
            let lease = self.lease().await?;
            let (state, definition, context) =
                (self.state()?, self.definition(), self.context.clone());
            let (head, setting) = (state.marks.head, Setting { state, definition, context });
            match group::run(&setting, writes, Budget::BRIEF) {
                Some(draft) => break (lease, head, draft),
                None if store.is_shared() && permit.is_none() => {
                    drop(lease);
                    permit = Some(self.context.large_writes.acquire().await);
                }
                None => break (lease, head, draft_elsewhere(setting, writes).await),
            }
        };
        let Draft { state, events, records, audit, resyncs, heads } = draft;
        if state.graph.weight() == 0 && self.state()?.graph.weight() > 0 {
            lease.frees_space();
        }

        let stored = async {
            let mut statements = Vec::new();
            let staged = audit.stage(lease.store(), self.log, &mut statements).await?;
            lease.append(head, records, statements).await.map(|()| staged.committed())
        };
        let appended = match stored.await {
            Ok(appended) => appended,
            Err(error) => {
                drop_elsewhere((state, events));
                return Err(error.into());
            }
        };
        let cursor = self.publish(state.clone(), events);
        resyncs.into_iter().for_each(|reason| self.context.metrics.count_resync(reason));
        self.compact_if_due(&state);
        // The write has committed, whatever comes of this. The audit log tries again by itself.
        let _ = self.context.audit.deliver(appended).await;
        Ok((cursor, heads))
    }

    /// The right to append, with all that came before in memory and in the audit log.
    async fn lease(&self) -> Result<Lease> {
        loop {
            let lease = self.context.store.lease(self.log).await?;
            if let Some(head) = lease.shared_head {
                Box::pin(self.catch_up_to_write(lease.store(), head)).await?;
            } else if self.is_entry_in_doubt.load(Ordering::Acquire) {
                Box::pin(self.follow_entry(lease.store())).await?;
            }
            if self.definition().audit_lane.is_none() {
                return Ok(lease);
            }
            let outboxes = Box::pin(self.context.audit.undelivered(&lease, self.log)).await?;
            if outboxes.is_empty() {
                return Ok(lease);
            }
            drop(lease);
            Box::pin(self.context.audit.deliver_outboxes(outboxes)).await?;
        }
    }
}

async fn draft_elsewhere(setting: Setting, writes: &mut Vec<Box<dyn Pending>>) -> Draft {
    let mut moved = mem::take(writes);
    let (draft, moved) = offload(move || {
        let draft = group::run(&setting, &mut moved, Budget::UNLIMITED);
        moved.iter_mut().for_each(|write| write.release_input());
        (draft.expect("the budget has no limit"), moved)
    })
    .await;
    *writes = moved;
    draft
}
