//! Analytics that write their result back, in several delegate transactions.

use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Text};

use super::{Namespace, State, Written};
use crate::offload::uncancelled;
use crate::problem::Result;

impl Namespace {
    /// Returns how many vertices it did. A disconnect doesn't stop it halfway.
    pub async fn write_degrees(
        self: Arc<Self>,
        credential: Option<Text>,
        key: Text,
    ) -> Result<Written<usize>> {
        let numbering = |state: &State| state.marks.last_void.as_ref().map(|void| void.seq);
        uncancelled("run", async move {
            let (mut from, mut done, mut started_with) = (ElementId(0), 0, None);
            loop {
                let key = key.clone();
                let written = self.write(credential.clone(), move |transaction, before| {
                    // After a trim or a load the ids are others, so the run begins again.
                    let (from, done) = if started_with == Some(numbering(before)) {
                        (from, done)
                    } else {
                        (ElementId(0), 0)
                    };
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
}
