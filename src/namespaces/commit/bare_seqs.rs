//! A bare seq has no epoch, so it can't tell whether it is from before or after a restore.
//!
//! A bare seq that may have named another event gets a resync. After a restore, that is true of
//! every seq from the restored head up to the watermark (see [`crate::restore`]), which the
//! namespace would never reach by counting. So the first such request makes the namespace skip to
//! the watermark, and bare seqs work again from then on. Clients that pass whole cursors never
//! cause a skip.

use std::sync::Arc;

use graphfeed_actors::graph::{Change, Reason};
use graphfeed_actors::{Epoch, Seq, Since};

use super::{Terms, Writer};
use crate::namespaces::catalog::Namespace;
use crate::namespaces::journal::Summary;

/// A namespace that is this far from the end of the ambiguous seqs skips them.
const TOO_FAR_TO_COUNT: usize = 1 << 30;

/// The position for the feed to resume from. An ambiguous bare seq is given an epoch that no
/// namespace has, so that the feed answers it with a resync that voids ids.
pub async fn vet_since(
    writer: &Arc<Writer>,
    namespace: &Arc<Namespace>,
    since: Option<Since>,
) -> Option<Since> {
    let Some(Since { epoch: None, seq }) = since else { return since };
    let definition = namespace.definition();
    if !definition.ambiguous_seqs().any(|seqs| seqs.contains(&seq)) {
        return since;
    }
    let end = definition.highest_seq(Seq(0));
    let is_far = move |summary: &Summary| end.ahead_of(summary.head.seq) > TOO_FAR_TO_COUNT;
    if namespace.published().summary().is_ok_and(is_far) {
        let terms = Terms { lowest_after: end, ..Terms::default() };
        let skip =
            writer.write(namespace, terms, move |transaction, before| match is_far(before) {
                true => transaction.announce(Change::Resync(Reason::SeekOutOfRange)),
                false => Ok(()),
            });
        // If this fails, the client still gets its resync, and the next one tries again.
        let _ = Box::pin(skip).await;
    }
    Some(Since { epoch: Some(Epoch::NONE), seq })
}
