//! Analytics that write their results to the graph. A run takes several transactions, and each
//! sends one `resync(delegateWrite)` in place of its events.

use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Text};

use super::{Terms, Writer, Written};
use crate::namespaces::catalog::Namespace;
use crate::namespaces::journal::Summary;
use crate::offload::uncancelled;
use crate::problem::Result;

/// Returns how many vertices it wrote to. Once it has begun, a disconnect doesn't stop it halfway.
pub async fn write_degrees(
    writer: Arc<Writer>,
    namespace: Arc<Namespace>,
    terms: Terms,
    key: Text,
) -> Result<Written<usize>> {
    let numbering = |summary: &Summary| summary.last_void.as_ref().map(|void| void.seq);
    let caller = Arc::new(());
    let waiting = Arc::downgrade(&caller);
    uncancelled("run", async move {
        let (mut from, mut done, mut started_with) = (ElementId(0), 0, None);
        loop {
            let (key, waiting) = (key.clone(), waiting.clone());
            let written = writer.write(&namespace, terms.clone(), move |transaction, before| {
                if started_with.is_none() && waiting.strong_count() == 0 {
                    return Ok((None, 0, None));
                }
                // After a trim, a clear or a load, the ids mean other elements, so the run begins
                // again.
                let is_same_numbering = started_with == Some(numbering(before));
                let (from, done) = if is_same_numbering { (from, done) } else { (ElementId(0), 0) };
                let (vertices, next) = transaction.write_degrees(&key, from)?;
                Ok((next, done + vertices, Some(numbering(before))))
            });
            let Written { result, cursor } = written.await?;
            let next;
            (next, done, started_with) = result?;
            match next {
                Some(next) => from = next,
                None => return Ok(Written { result: Ok(done), cursor }),
            }
        }
    })
    .await
}
