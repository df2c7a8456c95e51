//! A bare seq has no epoch, so it can't say which history it is from.
//!
//! One that another history may also have given out gets a resync. After a restore that covers
//! every seq up to the watermark, which the namespace would never reach by counting. So the first
//! such request makes it skip to there, and bare seqs work again from then on. Clients that pass
//! whole cursors never cause a skip.

use std::ops::RangeInclusive;
use std::sync::Arc;

use graphfeed_actors::graph::{Change, Reason};
use graphfeed_actors::{Epoch, Seq, Since};

use super::{Definition, Namespace};

/// A namespace that is this far from the end of the ambiguous seqs skips them.
const TOO_FAR_TO_COUNT: usize = 1 << 30;

impl Definition {
    /// Notes that a restore has left the namespace at `head`.
    pub(super) fn note_restore(&mut self, head: Seq, watermark: Seq) {
        let unreached = self.lost_seqs.pop_if(|lost| *lost.end() > head);
        let start = unreached.map_or(head.plus(1), |lost| *lost.start());
        self.lost_seqs.push(start..=watermark);
    }

    /// The highest seq that any history has given out under this name.
    pub(super) fn highest_seq(&self, head: Seq) -> Seq {
        self.ambiguous_seqs().map(|seqs| *seqs.end()).fold(head, Seq::max)
    }

    fn ambiguous_seqs(&self) -> impl Iterator<Item = RangeInclusive<Seq>> {
        self.lost_seqs.iter().cloned().chain([Seq(1)..=self.ambiguous_through])
    }
}

impl Namespace {
    /// The position for the feed to resume from.
    pub async fn vet(self: &Arc<Self>, since: Option<Since>) -> Option<Since> {
        let Some(Since { epoch: None, seq }) = since else { return since };
        let definition = self.definition();
        if !definition.ambiguous_seqs().any(|seqs| seqs.contains(&seq)) {
            return since;
        }
        let end = definition.highest_seq(Seq(0));
        let is_far = move |head: Seq| end.ahead_of(head) > TOO_FAR_TO_COUNT;
        if self.state().is_ok_and(|state| is_far(state.marks.head.seq)) {
            // If this fails, the client still gets its resync, and the next one tries again.
            let skip = self.write_above(end, None, move |transaction, before| {
                if is_far(before.marks.head.seq) {
                    transaction.announce(Change::Resync(Reason::SeekOutOfRange))
                } else {
                    Ok(())
                }
            });
            let _ = Box::pin(skip).await;
        }
        Some(Since { epoch: Some(Epoch::NONE), seq })
    }
}
