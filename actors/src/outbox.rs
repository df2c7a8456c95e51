//! What a subscriber is about to be sent, and its form on the wire.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use crate::run::Run;
use crate::seat::Seat;
use crate::{Closing, Epoch, FrameWriter, Markers, Seq, Topic};

/// How long an EventSource waits before it reconnects. The spread keeps a crowd apart.
const RETRY_MILLISECONDS: std::ops::Range<u32> = 1000..3000;
const JOIN_BELOW_BYTES: usize = 16 << 10;

pub(crate) enum Item<T: Topic> {
    Events(Run<T>),
    CaughtUp,
    /// Every matching event up to here is ahead in the outbox.
    Marker(Seq),
    Heartbeat,
    End(Closing),
}

pub(crate) struct Output {
    pub bytes: Bytes,
    pub events: usize,
}

pub(crate) struct Outbox<T: Topic> {
    items: VecDeque<Item<T>>,
    seat: Arc<Seat<T>>,
    epoch: Epoch,
    markers: Markers,
    /// Every matching event up to here has left. Unknown until the feed has checked the cursor.
    pub position: Option<Seq>,
    pub is_caught_up: bool,
    /// Set once the last bytes have left.
    pub ended: Option<Closing>,
    /// A transaction that began in one run and ends in a later one.
    open_commit: Option<Seq>,
}

impl<T: Topic> Outbox<T> {
    pub fn new(seat: Arc<Seat<T>>, epoch: Epoch, markers: Markers) -> Self {
        Self {
            items: VecDeque::new(),
            seat,
            epoch,
            markers,
            position: None,
            is_caught_up: false,
            ended: None,
            open_commit: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn push(&mut self, item: Item<T>) {
        self.items.push_back(item);
    }

    /// Ends the stream without what is queued. The closing marker stays true, as it names only
    /// what has left.
    pub fn cut(&mut self, closing: Closing) {
        self.items.clear();
        self.push(Item::End(closing));
    }

    /// Small items that are queued together are joined, so that a backlog leaves in few writes.
    pub fn next(&mut self) -> Option<Output> {
        let mut output = self.next_item()?;
        let mut joined = Vec::new();
        while output.bytes.len() + joined.len() < JOIN_BELOW_BYTES
            && let Some(more) = self.next_item()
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

    fn next_item(&mut self) -> Option<Output> {
        while let Some(Item::Events(run)) = self.items.front_mut() {
            run.follow_on(self.open_commit.take());
            if let Some(piece) = run.next_piece(&self.seat.filter, self.epoch) {
                self.position = self.position.max(Some(piece.last));
                self.seat.progress.lock().backlog.sent(piece.events);
                return Some(Output { bytes: piece.bytes, events: piece.events });
            }
            (self.position, self.open_commit) = (Some(run.through), run.open_commit);
            self.items.pop_front();
        }
        let Some(item) = self.items.pop_front() else {
            // A burst must not leave a large queue behind in every idle subscriber.
            self.items.shrink_to(4);
            return None;
        };
        Some(Output { bytes: self.encode_notice(item), events: 0 })
    }

    fn encode_notice(&mut self, item: Item<T>) -> Bytes {
        let mut out = FrameWriter::new(self.epoch, 64);
        match item {
            Item::Events(_) => unreachable!("events are no notice"),
            Item::CaughtUp => {
                self.is_caught_up = true;
                if self.markers == Markers::Named {
                    out.raw("retry: ").number(fastrand::u32(RETRY_MILLISECONDS)).raw("\n");
                }
                self.write_marker(&mut out);
                if let Some(comment) = T::CAUGHT_UP {
                    write_comment(comment, &mut out);
                }
            }
            Item::Marker(position) => {
                self.position = Some(position);
                self.write_marker(&mut out);
            }
            Item::Heartbeat => write_comment(T::HEARTBEAT, &mut out),
            Item::End(closing) => {
                self.items.clear();
                self.ended = Some(closing);
                self.write_end(closing, &mut out);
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
        if self.markers == Markers::Named {
            out.raw("event: closed\ndata: ").json(&closing).raw("\n\n");
        }
        match (T::REPLAY_ONLY, closing) {
            (Some(comment), Closing::DISABLED) => write_comment(comment, out),
            _ => write_comment(&format!("closed {closing}"), out),
        }
    }
}

fn write_comment(text: &str, out: &mut FrameWriter) {
    out.raw(": ").raw(text).raw("\n\n");
}
