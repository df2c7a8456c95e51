//! Turns the mail in a subscriber's mailbox into bytes for its client.

use std::sync::Arc;

use bytes::Bytes;

use super::mailbox::{Mailbox, Queue};
use crate::messages::Mail;
use crate::{Closing, Epoch, FrameWriter, Markers, Seq, Topic};

/// An output shorter than this is joined with the mail that follows it.
const JOIN_BELOW_BYTES: usize = 16 << 10;

/// Whole frames, for one write.
pub(super) struct Output {
    pub bytes: Bytes,
    pub events: usize,
}

/// Knows what the client has been sent. It holds no events itself.
pub(super) struct Outbox<T: Topic> {
    filter: Arc<T::Filter>,
    epoch: Epoch,
    pub markers: Markers,
    /// Every matching event up to here has been sent. It is unknown until the feed has checked
    /// the client's cursor.
    pub position: Option<Seq>,
    /// Whether the client has been told that its first replay is over.
    pub is_caught_up: bool,
    /// Set once the stream's last bytes have been sent.
    ended: Option<Box<Closing>>,
    /// The end of a transaction that an earlier run began and didn't finish.
    open_commit: Option<Seq>,
}

impl<T: Topic> Outbox<T> {
    pub fn new(filter: Arc<T::Filter>, epoch: Epoch, markers: Markers) -> Self {
        Self {
            filter,
            epoch,
            markers,
            position: None,
            is_caught_up: !T::SENDS_NOTICES,
            ended: None,
            open_commit: None,
        }
    }

    pub fn ended(&self) -> Option<Closing> {
        self.ended.as_deref().copied()
    }

    /// The next bytes to write, or `None` if the mailbox is empty.
    pub fn next(&mut self, mailbox: &Mailbox<T>) -> Option<Output> {
        if mailbox.is_empty() {
            return None;
        }
        mailbox.with_queue(|queue| self.next_joined(queue))
    }

    /// Joins short outputs, so that a full mailbox is sent in few writes.
    fn next_joined(&mut self, queue: &mut Queue<T>) -> Option<Output> {
        let mut output = self.next_single(queue, false)?;
        let mut joined = Vec::new();
        while output.bytes.len() + joined.len() < JOIN_BELOW_BYTES
            && let Some(more) = self.next_single(queue, true)
        {
            joined.extend_from_slice(&std::mem::take(&mut output.bytes));
            joined.extend_from_slice(&more.bytes);
            output.events += more.events;
        }
        if !joined.is_empty() {
            output.bytes = joined.into();
        }
        Some(output)
    }

    /// One piece of a run, or one notice. With `only_short`, a long piece stays where it is.
    fn next_single(&mut self, queue: &mut Queue<T>, only_short: bool) -> Option<Output> {
        while let Some(mail) = queue.mail.front_mut() {
            match mail {
                Mail::Events(run) if only_short && !run.has_short_piece(self.epoch) => return None,
                Mail::Events(run) => {
                    run.follow_on(self.open_commit.take());
                    if let Some(piece) = run.next_piece(&self.filter, self.epoch) {
                        // A lone `commit` frame may name a seq that a marker has passed.
                        let is_in_order = piece.events == 0 || self.position <= Some(piece.last);
                        assert!(is_in_order, "a stream is in seq order");
                        self.position = self.position.max(Some(piece.last));
                        queue.backlog.sent(piece.events);
                        return Some(Output { bytes: piece.bytes, events: piece.events });
                    }
                    self.advance(run.through);
                    self.open_commit = run.open_commit;
                }
                Mail::CaughtUp if self.is_caught_up => {}
                notice => {
                    let bytes = self.encode_notice(notice);
                    queue.mail.pop_front();
                    if self.ended.is_some() {
                        queue.clear();
                    }
                    return Some(Output { bytes, events: 0 });
                }
            }
            queue.mail.pop_front();
        }
        // Even a short queue would be a large part of an idle subscriber's memory.
        queue.mail.shrink_to_fit();
        None
    }

    fn advance(&mut self, position: Seq) {
        assert!(self.position <= Some(position), "a stream is in seq order");
        self.position = Some(position);
    }

    fn encode_notice(&mut self, notice: &Mail<T>) -> Bytes {
        let mut out = FrameWriter::new(self.epoch, 64);
        match *notice {
            Mail::Events(_) => unreachable!("events are no notice"),
            Mail::CaughtUp => {
                self.is_caught_up = true;
                out.raw(&self.markers.retry_line().unwrap_or_default());
                self.write_marker(&mut out);
                if let Some(comment) = T::CAUGHT_UP {
                    write_comment(comment, &mut out);
                }
            }
            Mail::Marker(position) => {
                self.advance(position);
                self.write_marker(&mut out);
            }
            Mail::Heartbeat => write_comment(T::HEARTBEAT, &mut out),
            Mail::End(closing) => {
                self.ended = Some(Box::new(closing));
                if T::SENDS_NOTICES {
                    self.write_end(closing, &mut out);
                }
            }
        }
        out.into_bytes().into()
    }

    fn write_marker(&self, out: &mut FrameWriter) {
        let Some(position) = self.position else { return };
        T::encode_position(position, out.raw("id: "));
        if self.markers == Markers::Named {
            T::encode_position(position, out.raw("\nevent: progress\ndata: {\"cursor\":\""));
            out.raw("\"}");
        }
        out.raw("\n\n");
    }

    fn write_end(&self, closing: Closing, out: &mut FrameWriter) {
        // An EventSource reconnects by itself, and without an id it would start from the head.
        if T::MARKS_PROGRESS || self.markers == Markers::Named {
            self.write_marker(out);
        }
        let comment = T::REPLAY_ONLY.filter(|_| closing == Closing::DISABLED);
        let comment = comment.map_or_else(|| format!("closed {closing}"), String::from);
        out.raw(&self.markers.closing_frames(&closing, &comment));
    }
}

fn write_comment(text: &str, out: &mut FrameWriter) {
    out.raw(": ").raw(text).raw("\n\n");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{Continuity, Run, Scale, Span};
    use crate::messages::MailboxSender;
    use crate::testing::{LetterFilter, Letters, frames, run, segment};

    fn open(mail: impl IntoIterator<Item = Mail<Letters>>) -> (Outbox<Letters>, Mailbox<Letters>) {
        let mailbox = Mailbox::new(&Arc::default());
        mail.into_iter().for_each(|mail| mailbox.post(mail));
        (Outbox::new(Arc::default(), Epoch::NONE, Markers::Plain), mailbox)
    }

    fn writes(outbox: &mut Outbox<Letters>, mailbox: &Mailbox<Letters>) -> Vec<String> {
        std::iter::from_fn(|| outbox.next(mailbox)).map(|output| frames(&output.bytes)).collect()
    }

    fn events(after: u64, transactions: &str) -> Mail<Letters> {
        Mail::Events(run(after, transactions))
    }

    #[test]
    fn an_empty_run_moves_the_position_and_writes_nothing() {
        let (mut outbox, mailbox) = open([events(7, "")]);
        assert!(outbox.next(&mailbox).is_none());
        assert_eq!((outbox.position, mailbox.is_empty()), (Some(Seq(7)), true));
    }

    #[test]
    fn short_mail_is_joined_in_order() {
        let (mut outbox, mailbox) =
            open([events(0, "ab"), Mail::Heartbeat, Mail::Marker(Seq(5)), events(5, "c")]);
        let output = outbox.next(&mailbox).unwrap();
        assert_eq!((frames(&output.bytes).as_str(), output.events), ("1a 2b : beat id: 5 6c", 3));
        assert!(mailbox.is_empty());
    }

    #[test]
    fn the_unsent_part_of_a_run_stays_in_the_mailbox() {
        let (mut outbox, mailbox) = open([events(0, "xxx")]);
        assert_eq!(outbox.next(&mailbox).unwrap().events, 2);
        assert_eq!((outbox.position, mailbox.queued_events()), (Some(Seq(2)), 1));
    }

    #[test]
    fn only_the_first_catch_up_is_announced() {
        let (mut outbox, mailbox) =
            open([events(0, "a"), Mail::CaughtUp, events(1, "b"), Mail::CaughtUp]);
        assert_eq!(writes(&mut outbox, &mailbox), ["1a id: 1 2b"]);
        mailbox.post(Mail::CaughtUp);
        assert!(outbox.next(&mailbox).is_none());
    }

    #[test]
    fn nothing_follows_the_end() {
        let (mut outbox, mailbox) =
            open([events(0, "a"), Mail::End(Closing::DROPPED), events(1, "b")]);
        assert_eq!(writes(&mut outbox, &mailbox), ["1a id: 1 : closed 503 Namespace dropped"]);
        assert_eq!(outbox.ended(), Some(Closing::DROPPED));
    }

    #[test]
    fn the_last_marker_names_only_what_was_sent() {
        let (mut outbox, mailbox) = open([events(0, "xxx"), Mail::Marker(Seq(9))]);
        outbox.next(&mailbox);
        mailbox.clear();
        mailbox.post(Mail::End(Closing::FAULTED));
        assert_eq!(writes(&mut outbox, &mailbox), ["id: 2 : closed 503 Change feed faulted"]);
    }

    #[test]
    fn a_stream_that_ends_before_its_cursor_is_checked_has_no_marker() {
        let (mut outbox, mailbox) = open([Mail::End(Closing::DISABLED)]);
        assert_eq!(writes(&mut outbox, &mailbox), [": closed 503 Change feed disabled"]);
    }

    #[test]
    fn named_markers_are_events() {
        let (mut outbox, mailbox) = open([Mail::Marker(Seq(3))]);
        outbox.markers = Markers::Named;
        let output = outbox.next(&mailbox).unwrap();
        assert_eq!(output.bytes, "id: 3\nevent: progress\ndata: {\"cursor\":\"3\"}\n\n");
    }

    #[test]
    fn a_transaction_is_committed_by_the_run_that_passes_its_end() {
        let first_event = Span { segment: segment(0, "abc"), range: 0..1 };
        let (mut outbox, mailbox) =
            open([Mail::Events(Run::new([first_event], Seq(1))), events(2, "")]);
        outbox.filter = Arc::new(LetterFilter { letters: "a", commits: true });
        assert_eq!(writes(&mut outbox, &mailbox), ["1a"]);
        mailbox.post(events(3, ""));
        assert_eq!(writes(&mut outbox, &mailbox), ["commit(3)"]);
    }

    #[test]
    #[should_panic = "seq order"]
    fn an_event_cannot_follow_a_marker_that_passed_it() {
        let (mut outbox, mailbox) = open([Mail::Marker(Seq(5)), events(0, "a")]);
        outbox.next(&mailbox);
    }

    #[test]
    fn a_long_piece_is_not_copied_to_join_it() {
        let (mut outbox, mailbox) = open([events(0, "a"), events(1, "x"), events(2, "a")]);
        assert_eq!(writes(&mut outbox, &mailbox), ["1a", "2x", "3a"]);
    }

    fn shed(mailbox: &Mailbox<Letters>) -> Option<Seq> {
        mailbox.keep_or_shed(&mut Scale::new(0, [].into_iter()))
    }

    #[test]
    fn nothing_passes_the_events_that_were_shed() {
        let (mut outbox, mailbox) = open([events(0, "xxx"), Mail::CaughtUp, events(3, "a")]);
        outbox.next(&mailbox);
        assert_eq!((shed(&mailbox), mailbox.queued_events()), (Some(Seq(2)), 0));
        assert!(mailbox.deliver(run(4, "a"), 100).is_err());
        for mail in [Mail::Marker(Seq(5)), events(5, ""), Mail::End(Closing::DROPPED)] {
            mailbox.post(mail);
        }
        assert_eq!(writes(&mut outbox, &mailbox), ["id: 2 : closed 503 Namespace dropped"]);
        assert_eq!(mailbox.take_shed_position(), Some(Seq(2)));
    }

    #[test]
    fn shedding_spares_a_resync_and_the_end() {
        let resync = Mail::Events(run(0, "U").with_continuity(Continuity::AfterGap));
        let (mut outbox, mailbox) =
            open([resync, events(1, "a"), events(2, "b"), Mail::End(Closing::DROPPED)]);
        assert_eq!((shed(&mailbox), mailbox.queued_events()), (Some(Seq(1)), 1));
        assert_eq!(writes(&mut outbox, &mailbox), ["1U id: 1 : closed 503 Namespace dropped"]);
    }
}
