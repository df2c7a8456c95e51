//! Analytics that write their results to the graph. A run takes several transactions, and each
//! sends one `resync(delegateWrite)` in place of its events.

use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Text};
use graphfeed_actors::{Seq, Timestamp};

use super::{Outcome, Terms, Writer, Written};
use crate::namespaces::catalog::Namespace;
use crate::offload::uncancelled;
use crate::problem::{Problem, Result};

/// How far a run has come.
#[derive(Clone, Copy, Default)]
struct RunSoFar {
    vertices: usize,
    /// Where it goes on, and the seq of the trim, clear or load since which that id is valid, or 0.
    next: Option<(ElementId, Seq)>,
}

/// Returns how many vertices it wrote to. Once it has begun, a disconnect doesn't stop it halfway.
pub async fn write_degrees(
    writer: Arc<Writer>,
    namespace: Arc<Namespace>,
    mut terms: Terms,
    key: Text,
) -> Result<Written<usize>> {
    // A disconnect drops `caller`, so the task can tell if nobody waits for a run yet to begin.
    let caller = Arc::new(());
    let waiting = Arc::downgrade(&caller);
    uncancelled("run", async move {
        let mut progress = RunSoFar::default();
        loop {
            let (key, waiting, idempotency) = (key.clone(), waiting.clone(), terms.idempotency);
            let written = writer.write(&namespace, terms.clone(), move |transaction, before| {
                let numbering = before.last_void_seq().unwrap_or_default();
                // Requests with one key share one run, which its receipt keeps track of.
                let receipt = idempotency
                    .and_then(|own| transaction.graph.receipt(&own.key, Timestamp::now()));
                let progress =
                    receipt.map_or(progress, |receipt| RunSoFar::from_numbers(&receipt.answer));
                let (from, done) = match progress.next {
                    None if waiting.strong_count() == 0 => {
                        return Err(Problem::internal("The client has left."));
                    }
                    Some((next, since)) if since == numbering => (next, progress.vertices),
                    // After a trim, a clear or a load, the ids mean other elements, so the run
                    // begins again.
                    _ => (ElementId(0), 0),
                };
                let (vertices, next) = transaction.write_degrees(&key, from)?;
                Ok(RunSoFar { vertices: done + vertices, next: next.map(|next| (next, numbering)) })
            });
            let Written { result, cursor } = written.await?;
            (progress, terms.ids_from) = (result?, None);
            if progress.next.is_none() {
                return Ok(Written { result: Ok(progress.vertices), cursor });
            }
        }
    })
    .await
}

impl Outcome for RunSoFar {
    fn to_numbers(&self) -> Box<[i32]> {
        let next = self.next.map(|(id, Seq(since))| [id.0, (since >> 32) as i32, since as i32]);
        [self.vertices as i32].into_iter().chain(next.into_iter().flatten()).collect()
    }

    fn is_unfinished(numbers: &[i32]) -> bool {
        numbers.len() > 1
    }

    fn from_numbers(numbers: &[i32]) -> Self {
        let next = match *numbers {
            [_, id, high, low] => {
                Some((ElementId(id), Seq(u64::from(high as u32) << 32 | u64::from(low as u32))))
            }
            _ => None,
        };
        Self { vertices: numbers[0] as usize, next }
    }
}
