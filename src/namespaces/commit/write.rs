//! One write, from when it is queued until it is answered.

use std::sync::Arc;

use graphfeed_actors::graph::Text;
use graphfeed_actors::{Cursor, Seq};
use tokio::sync::oneshot;

use crate::graph::Transaction;
use crate::namespaces::journal::Summary;
use crate::problem::{Problem, Result};
use crate::tenants::Ticket;

/// The options of one write.
#[derive(Clone, Default)]
pub struct Terms {
    /// Names the writer in the audit log.
    pub credential: Option<Text>,
    /// The write's events get seqs above this one, even if the namespace must skip some for that.
    pub lowest_after: Seq,
}

/// The outcome of a write, and the position that it reflects. A write that the graph refused, for
/// example because its element doesn't exist, has a position too.
pub struct Written<T> {
    pub result: Result<T>,
    pub cursor: Cursor,
}

/// A queued write, with the type of its result erased.
pub trait Pending: Send {
    fn terms(&self) -> &Terms;

    /// That of the request, if it comes from one.
    fn ticket(&self) -> Option<&Ticket>;

    /// Whether nobody waits for its answer any more.
    fn is_abandoned(&self) -> bool;

    /// Returns whether it succeeded. If the budget has a limit, it may be run again, on the same
    /// state.
    fn run(&mut self, transaction: &mut Transaction, before: &Summary) -> bool;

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
    answer: Option<oneshot::Sender<Result<Written<T>>>>,
    /// Keeps the request's memory charged, even if its client leaves during the commit.
    ticket: Option<Arc<Ticket>>,
}

/// A write to queue, and where its answer will come.
pub fn pending<T: Send + 'static>(
    terms: Terms,
    work: impl FnMut(&mut Transaction, &Summary) -> Result<T> + Send + 'static,
) -> (Box<dyn Pending>, oneshot::Receiver<Result<Written<T>>>) {
    let (answer, answered) = oneshot::channel();
    let (work, answer, ticket) = (Some(work), Some(answer), Ticket::current());
    (Box::new(Write { terms, work, result: None, answer, ticket }), answered)
}

impl<F, T> Pending for Write<F, T>
where
    F: FnMut(&mut Transaction, &Summary) -> Result<T> + Send,
    T: Send,
{
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn ticket(&self) -> Option<&Ticket> {
        self.ticket.as_deref()
    }

    fn run(&mut self, transaction: &mut Transaction, before: &Summary) -> bool {
        let work = self.work.as_mut().expect("a released write isn't run");
        self.result.insert(work(transaction, before)).is_ok()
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
        let written = committed.map(|cursor| Some(Written { result: self.result.take()?, cursor }));
        if let Some((answer, written)) = self.answer.take().zip(written.transpose()) {
            let _ = answer.send(written);
        }
    }
}
