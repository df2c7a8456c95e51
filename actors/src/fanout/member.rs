//! A subscriber that a relay serves, and what keeps its client's cursor fresh.

use super::groups::{Groups, Membership};
use super::pacer::LastServed;
use crate::messages::{Mail, SubscriberAddress};
use crate::quiet::{FilterHash, QuietStretches};
use crate::{Seq, Topic};

pub(super) struct Member<T: Topic> {
    pub subscriber: SubscriberAddress<T>,
    pub membership: Membership,
    /// Every matching event up to here is in its mailbox.
    pub through: Seq,
    /// The last `id:` put in its mailbox, which will be its client's cursor.
    pub last_id: Seq,
    /// Where a client with that cursor goes on from. It is later if a quiet stretch has been noted.
    pub resumes_after: Seq,
    /// The tick in which it last got events or a keep-alive.
    pub last_busy: u64,
    pub last_served: LastServed,
    /// It is absent if the client may have yet to read a `commit` frame at its cursor, since no
    /// quiet stretch can stand in for a marker then.
    pub filter_hash: Option<FilterHash>,
}

impl<T: Topic> Member<T> {
    /// Moves the client's cursor to the head, unless that would pass events that it has yet to get.
    pub fn send_marker(&mut self, head: Seq, groups: &Groups<T>) {
        if !groups.is_due(self.membership) {
            (self.through, self.last_id, self.resumes_after) = (head, head, head);
            self.subscriber.mailbox.post(Mail::Marker(head));
        }
    }

    /// As [`Member::send_marker`], but a note in `quiet` stands in for the marker if it can.
    pub fn refresh_cursor(
        &mut self,
        head: Seq,
        quiet: Option<&QuietStretches>,
        groups: &Groups<T>,
        buffer_size: usize,
    ) {
        let Some((quiet, filter)) = quiet.zip(self.filter_hash) else {
            return self.send_marker(head, groups);
        };
        if !groups.is_due(self.membership) {
            quiet.note(filter, self.last_id..head, buffer_size);
            (self.through, self.resumes_after) = (head, head);
        }
    }
}
