//! The feed that carries the updates of all views of a namespace.

use std::sync::Arc;

use graphfeed_actors::{Entry, Feed, Filter, FrameWriter, Gap, Seq, Topic};

pub type ViewFeed = Feed<ViewTopic>;

pub struct ViewTopic;

/// Names an unbroken run of one view's updates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ChannelId(pub u64);

#[derive(Clone)]
pub struct Frames {
    pub channel: ChannelId,
    pub text: Arc<str>,
}

impl Topic for ViewTopic {
    type Event = Frames;
    type Filter = ChannelId;

    /// A subscription that falls too far behind just ends, and its stream catches up from the view.
    const RESYNC: Option<fn(Gap) -> Frames> = None;
    const HEARTBEAT: &'static str = "keepalive";
    const SENDS_NOTICES: bool = false;
    const MARKS_PROGRESS: bool = false;

    fn encode(entry: &Entry<Frames>, out: &mut FrameWriter) {
        out.raw(&entry.event.text);
    }

    fn encode_position(seq: Seq, out: &mut FrameWriter) {
        out.number(seq.0);
    }

    fn event_bytes(event: &Frames) -> usize {
        event.text.len()
    }

    fn index_keys(event: &Frames) -> Option<impl Iterator<Item = u64>> {
        Some(std::iter::once(event.channel.0))
    }
}

impl Filter<ViewTopic> for ChannelId {
    fn matches(&self, event: &Frames) -> bool {
        event.channel == *self
    }

    fn index_keys(&self) -> Option<Vec<u64>> {
        Some(vec![self.0])
    }
}
