//! Keeps a feed within [`crate::Settings::max_held_bytes`], by taking queued events away from the
//! subscribers that are furthest behind.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::Topic;
use crate::events::Scale;
use crate::info::{SubscriberId, SubscriberInfo};
use crate::messages::MailboxSender;

/// A mailbox, with its subscriber unless that stream is ending anyway.
pub(super) type Candidate<'a, T> = (Arc<dyn MailboxSender<T>>, Option<&'a SubscriberInfo<T>>);

/// Goes from the subscriber that is least behind to the one that is furthest behind, and sheds each
/// whose events don't fit on the scale any more. Returns those that were shed.
pub(super) fn shed<'a, T: Topic>(
    candidates: impl Iterator<Item = Candidate<'a, T>>,
    mut scale: Scale,
) -> Vec<SubscriberId> {
    let mut behind: Vec<_> = candidates
        .filter_map(|(mailbox, info)| Some((mailbox.first_sheddable()?, mailbox, info)))
        .collect();
    behind.sort_by_key(|(first, ..)| Reverse(*first));
    let mut shed = Vec::new();
    for (_, mailbox, info) in behind {
        // The lock is held over both steps, or the subscriber could join again between them.
        let sync_status = info.map(|info| (info.id, info.sync_status.lock()));
        if let (Some(after), Some((id, mut sync_status))) =
            (mailbox.keep_or_shed(&mut scale), sync_status)
        {
            sync_status.note_overflow(after);
            shed.push(id);
        }
    }
    shed
}
