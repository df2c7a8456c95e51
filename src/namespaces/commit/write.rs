//! One write, from when it is queued until it is answered.

use graphfeed_actors::graph::Text;
use graphfeed_actors::{Cursor, Seq};
use tokio::sync::oneshot;

use crate::graph::Transaction;
use crate::namespaces::journal::Summary;
use crate::problem::Result;

/// What a write comes with, besides its work.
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

    /// Returns whether it succeeded. It may be run again, on the same state.
    fn run(&mut self, transaction: &mut Transaction, before: &Summary) -> bool;

    /// Frees what it was given to write. It can't be run after this.
    fn release_input(&mut self);

    fn answer(&mut self, committed: Result<Cursor>);
}

struct Write<F, T> {
    terms: Terms,
    work: Option<F>,
    result: Option<Result<T>>,
    answer: Option<oneshot::Sender<Result<Written<T>>>>,
}

/// A write to queue, and where its answer will come.
pub fn pending<T: Send + 'static>(
    terms: Terms,
    work: impl Fn(&mut Transaction, &Summary) -> Result<T> + Send + 'static,
) -> (Box<dyn Pending>, oneshot::Receiver<Result<Written<T>>>) {
    let (answer, answered) = oneshot::channel();
    (Box::new(Write { terms, work: Some(work), result: None, answer: Some(answer) }), answered)
}

impl<F, T> Pending for Write<F, T>
where
    F: Fn(&mut Transaction, &Summary) -> Result<T> + Send,
    T: Send,
{
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn run(&mut self, transaction: &mut Transaction, before: &Summary) -> bool {
        let work = self.work.as_ref().expect("a released write isn't run");
        self.result.insert(work(transaction, before)).is_ok()
    }

    fn release_input(&mut self) {
        self.work = None;
    }

    fn answer(&mut self, committed: Result<Cursor>) {
        let mut result = || self.result.take().expect("a committed write has run");
        let written = committed.map(|cursor| Written { result: result(), cursor });
        if let Some(answer) = self.answer.take() {
            let _ = answer.send(written);
        }
    }
}
