//! What differs between feeds: the events, their filter, and their form on the wire.

use std::hash::Hash;

use crate::{Entry, FrameWriter, Seq};

/// A kind of feed. [`crate::graph::GraphTopic`] is the graph feed's.
pub trait Topic: Sized + Send + Sync + Unpin + 'static {
    /// What is published. Cloning should be cheap.
    type Event: Clone + Send + Sync + Unpin;
    /// What a subscriber chooses events by.
    type Filter: Filter<Self>;

    /// Makes the event that announces a gap. Without one, the feed needs a [`crate::Log`] that
    /// holds every event, and a slow reader goes back to it.
    const RESYNC: Option<fn(Gap) -> Self::Event>;
    /// The comment that an idle stream gets.
    const HEARTBEAT: &'static str;
    /// The comment, if any, that follows the first position marker.
    const CAUGHT_UP: Option<&'static str> = None;
    /// Whether more position markers follow the first.
    const MARKS_PROGRESS: bool = true;
    /// With this comment, a disabled feed still replays, and ends the stream with it.
    const REPLAY_ONLY: Option<&'static str> = None;

    /// Writes an event's whole frame. The result is shared by all subscribers.
    fn encode(entry: &Entry<Self::Event>, out: &mut FrameWriter);

    /// Writes a position, as the value of an `id:` line.
    fn encode_position(seq: Seq, out: &mut FrameWriter);

    /// Whether the event must reach a subscriber even out of a gap.
    fn voids_ids(_event: &Self::Event) -> bool {
        false
    }

    /// The keys under which the filters that might match are indexed; `None` to ask every filter.
    fn index_keys(event: &Self::Event) -> Option<impl Iterator<Item = u64>>;
}

/// A subscriber's choice of events. Subscribers with equal filters share the work.
pub trait Filter<T: Topic>: Eq + Hash + Send + Sync + Unpin {
    /// Whether the subscriber gets this event.
    fn matches(&self, event: &T::Event) -> bool;

    /// Whether every event matches, which saves asking.
    fn matches_all(&self) -> bool {
        false
    }

    /// Keys of which every matching event has one in [`Topic::index_keys`], if there are such.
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
    /// The cursor is from a history that this feed doesn't know.
    UnknownHistory,
}
