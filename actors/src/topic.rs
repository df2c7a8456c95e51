//! What differs between feeds: the events, their filter, and their form on the wire.

use std::hash::Hash;

use crate::{Entry, FrameWriter, Seq};

/// A kind of feed. [`crate::graph::GraphTopic`] is the graph feed's.
pub trait Topic: Sized + Send + Sync + Unpin + 'static {
    /// What is published. Cloning should be cheap.
    type Event: Clone + Send + Sync + Unpin;
    /// What a subscriber chooses events by.
    type Filter: Filter<Self>;

    /// Makes the resync event, which tells a subscriber that events were skipped. A topic without
    /// one never skips: it needs a [`crate::Log`] with every event, from which slow readers
    /// catch up. Without that, a stream that would have to skip ends as faulted.
    const RESYNC: Option<fn(Gap) -> Self::Event>;
    /// The comment that an idle stream gets.
    const HEARTBEAT: &'static str;
    /// The comment, if any, that follows the first position marker.
    const CAUGHT_UP: Option<&'static str> = None;
    /// Whether a stream says when its replay is over and why it ends. If not, it has only events and
    /// heartbeats, and the host adds the rest. Its last item may then be empty.
    const SENDS_NOTICES: bool = true;
    /// Whether position markers are sent after the first one, which ends the replay.
    const MARKS_PROGRESS: bool = true;
    /// If this is set, a disabled feed still sends a new subscriber its replay, and then ends the
    /// stream with this comment.
    const REPLAY_ONLY: Option<&'static str> = None;

    /// Writes an event's whole frame. The result is shared by all subscribers.
    fn encode(entry: &Entry<Self::Event>, out: &mut FrameWriter);

    /// Writes a position, as the value of an `id:` line.
    fn encode_position(seq: Seq, out: &mut FrameWriter);

    /// The memory that the event keeps on the heap, beyond its own `size_of`. It counts towards
    /// [`crate::Feed::held_bytes`].
    fn event_bytes(_event: &Self::Event) -> usize {
        0
    }

    /// Whether the event makes the ids that clients hold invalid, as clearing a graph does. A
    /// subscriber that skips such events still gets the latest of them, just before its resync.
    fn voids_ids(_event: &Self::Event) -> bool {
        false
    }

    /// The event's index keys, such as a hash of its label. The event is tested only against
    /// filters that share a key with it or have no keys. With `None`, it is tested against all.
    fn index_keys(event: &Self::Event) -> Option<impl Iterator<Item = u64>>;
}

/// A subscriber's choice of events. Subscribers with equal filters share the work.
pub trait Filter<T: Topic>: Eq + Hash + Send + Sync + Unpin {
    /// Whether the subscriber gets this event.
    fn matches(&self, event: &T::Event) -> bool;

    /// Whether every event matches. If so, [`Filter::matches`] may be skipped.
    fn matches_all(&self) -> bool {
        false
    }

    /// The filter's index keys. Every matching event must have one of them among its
    /// [`Topic::index_keys`]. With `None`, the filter is tested against every event.
    fn index_keys(&self) -> Option<Vec<u64>>;

    /// Whether each transaction ends with an `event: commit` frame.
    fn wants_commits(&self) -> bool {
        false
    }

    /// Whether [`Filter::write`] changes frames.
    fn rewrites(&self) -> bool {
        false
    }

    /// Writes a matching event's shared frame as this subscriber sees it.
    fn write(&self, _event: &T::Event, frame: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(frame);
    }
}

/// Why events were skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The subscriber, or the feed's inbox, didn't keep up.
    Overflow,
    /// The cursor is older than what the feed can replay.
    OutOfRange,
    /// The cursor names no event of this feed. For example, its epoch is unknown, or its seq is
    /// past the head.
    UnknownHistory,
}
