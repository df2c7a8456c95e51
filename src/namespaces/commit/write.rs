//! One write, from when it is queued until it is answered.

use std::sync::Arc;

use graphfeed_actors::{Cursor, Epoch, Timestamp};
use tokio::sync::oneshot;

use super::{Outcome, Terms};
use crate::graph::{Receipt, Transaction};
use crate::namespaces::journal::Summary;
use crate::problem::{Problem, Result};
use crate::tenants::Ticket;

/// The outcome of a write, and the position that it reflects. A write that the graph refused, for
/// example because its element doesn't exist, has a position too.
pub struct Written<T> {
    pub result: Result<T>,
    pub cursor: Cursor,
}

/// When a group commits.
#[derive(Clone, Copy)]
pub struct Moment {
    pub epoch: Epoch,
    pub time: Timestamp,
}

/// A queued write, with the type of its result erased.
pub trait Pending: Send {
    fn terms(&self) -> &Terms;

    /// That of the request, if it comes from one.
    fn ticket(&self) -> Option<&Ticket>;

    /// Whether nobody waits for its answer any more.
    fn is_abandoned(&self) -> bool;

    /// Returns whether it succeeded. If the budget has a limit, it may be run again.
    fn run(&mut self, transaction: &mut Transaction, before: &Summary, moment: Moment) -> bool;

    /// Replaces the result of a write that has run with a refusal, as when it exceeds a quota.
    fn refuse(&mut self, problem: Problem);

    /// Frees what it was given to write. It can't be run after this.
    fn release_input(&mut self);

    fn answer(&mut self, committed: Result<Cursor>);
}

struct Write<F, T> {
    terms: Terms,
    work: Option<F>,
    result: Option<Result<T>>,
    /// If it repeats an earlier write, the position that that one was answered with.
    first_cursor: Option<Cursor>,
    answer: Option<oneshot::Sender<Result<Written<T>>>>,
    /// Keeps the request's memory charged, even if its client leaves during the commit.
    ticket: Option<Arc<Ticket>>,
}

/// A write to queue, and where its answer will come.
pub fn pending<T: Outcome>(
    terms: Terms,
    work: impl FnMut(&mut Transaction, &Summary) -> Result<T> + Send + 'static,
) -> (Box<dyn Pending>, oneshot::Receiver<Result<Written<T>>>) {
    let (answer, answered) = oneshot::channel();
    let (work, answer, ticket) = (Some(work), Some(answer), Ticket::current());
    (Box::new(Write { terms, work, result: None, first_cursor: None, answer, ticket }), answered)
}

impl<F, T> Pending for Write<F, T>
where
    F: FnMut(&mut Transaction, &Summary) -> Result<T> + Send,
    T: Outcome,
{
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn ticket(&self) -> Option<&Ticket> {
        self.ticket.as_deref()
    }

    fn run(&mut self, transaction: &mut Transaction, before: &Summary, moment: Moment) -> bool {
        let Terms { idempotency, ids_from, .. } = self.terms;
        self.first_cursor = None;
        // A repeat comes before the check of its ids, which were valid when it was first made.
        if let Some(own) = idempotency
            && let Some(receipt) = transaction.graph.receipt(&own.key, moment.time)
            && !(receipt.request == own.request && T::is_unfinished(&receipt.answer))
        {
            self.first_cursor =
                self.result.insert(own.repeat(receipt)).is_ok().then_some(receipt.cursor);
            return false;
        }
        let work = self.work.as_mut().expect("a released write isn't run");
        let result = before.check_ids(ids_from).and_then(|()| work(transaction, before));
        if let Some(own) = idempotency
            && let Ok(answer) = result.as_ref().map(T::to_numbers)
        {
            let cursor =
                Cursor { epoch: moment.epoch, seq: before.head.seq.plus(transaction.events()) };
            let (key, request) = (own.key, own.request);
            transaction.keep_receipt(Receipt { key, request, time: moment.time, cursor, answer });
        }
        self.result.insert(result).is_ok()
    }

    fn is_abandoned(&self) -> bool {
        self.answer.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    fn refuse(&mut self, problem: Problem) {
        self.result = Some(Err(problem));
    }

    fn release_input(&mut self) {
        self.work = None;
    }

    fn answer(&mut self, committed: Result<Cursor>) {
        // A write that has no result was abandoned before it ran.
        let committed = committed.map(|cursor| self.first_cursor.unwrap_or(cursor));
        let written = committed.map(|cursor| Some(Written { result: self.result.take()?, cursor }));
        if let Some((answer, written)) = self.answer.take().zip(written.transpose()) {
            let _ = answer.send(written);
        }
    }
}
