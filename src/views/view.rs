//! One view, as its upkeep and its streams share it.
//!
//! Most updates are encoded once, and go to all streams through the view's current *channel* of the
//! feed. A large one ends the channel instead. Each stream then catches up from the view's contents at
//! its own pace, and joins the next channel.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use graphfeed_actors::{Closing, Cursor, Seq};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::contents::{Change, Contents};
use super::query::Query;
use super::topic::{ChannelId, Frames, ViewFeed};
use super::update::{Header, Update, UpdateId, json_bytes};
use crate::problem::Result;
use crate::tenants::{OldVersions, Revocable, Version};

/// An update up to this size is encoded once for all streams.
const SHARED_BYTES: usize = 2 << 20;
/// Up to this many changes are applied under the lock that workers take.
const FEW_CHANGES: usize = 64;

pub struct View {
    pub query: Arc<Query>,
    pub number: u64,
    /// The first of those who ask for it opens it, and the others wait here.
    pub opened: OnceCell<Result<()>>,
    state: Mutex<State>,
}

struct State {
    contents: Contents,
    /// Whether the upkeep has taken it in.
    is_filled: bool,
    /// Once the view has been closed, the reason.
    channel: Result<Arc<Channel>, Closing>,
    /// The contents that streams hold while they catch up.
    old_versions: OldVersions,
}

pub struct Channel {
    pub id: ChannelId,
    /// The position of its last update, once it has ended.
    pub last: OnceLock<Seq>,
    pub ended: CancellationToken,
}

/// The view at one moment. The channel has each update after `head`, until it ends.
pub struct Snapshot {
    pub contents: Contents,
    pub channel: Arc<Channel>,
    pub head: Cursor,
}

impl View {
    pub fn new(query: Arc<Query>) -> Self {
        let (contents, old_versions) = Default::default();
        let state = State { contents, is_filled: false, channel: Ok(Channel::new()), old_versions };
        let (high, low) = Uuid::new_v4().as_u64_pair();
        Self { query, number: high ^ low, opened: OnceCell::new(), state: state.into() }
    }

    pub fn fill(&self, contents: Contents) {
        let mut state = self.state.lock();
        (state.contents, state.is_filled) = (contents, true);
    }

    /// For the upkeep: whether anyone else has the view.
    pub fn is_watched(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1
    }

    pub fn is_filled(&self) -> bool {
        self.state.lock().is_filled
    }

    pub fn snapshot(&self, feed: &ViewFeed) -> Result<Snapshot, Closing> {
        let state = self.state.lock();
        Ok(Snapshot {
            contents: state.contents.clone(),
            channel: state.channel.clone()?,
            head: feed.head(),
        })
    }

    /// Tells the streams of those changes that are real. Only the upkeep calls it, and nothing else
    /// publishes to the feed.
    pub fn update(
        self: &Arc<Self>,
        changes: impl Iterator<Item = Change>,
        seq: Seq,
        voids_ids: bool,
        feed: &ViewFeed,
    ) {
        let mut contents = self.state.lock().contents.clone();
        let (real, equal): (Vec<_>, Vec<_>) = changes.partition(|it| contents.is_changed_by(it));
        let (last, position, is_news) =
            (contents.position, feed.head().seq.plus(1), !real.is_empty());
        let header = Header { id: UpdateId { view: self.number, position }, seq, is_reset: false };
        let is_shared = is_news && !voids_ids && self.is_watched();
        let text = is_shared.then(|| encode_if_small(header, &real)).flatten();
        let is_brief = real.len() + equal.len() <= FEW_CHANGES && !voids_ids;
        let apply = |contents: &mut Contents| {
            contents.refresh(equal);
            if is_news {
                contents.advance(real, position, seq, voids_ids);
            }
        };
        let mut state = if is_brief {
            // With no clone about, the contents change in place.
            drop(std::mem::take(&mut contents));
            let mut state = self.state.lock();
            apply(&mut state.contents);
            state
        } else {
            apply(&mut contents);
            let mut state = self.state.lock();
            std::mem::swap(&mut state.contents, &mut contents);
            state
        };
        if !is_news {
            return;
        }
        let Ok(channel) = &mut state.channel else { return };
        let event = match text {
            Some(text) => Frames { channel: channel.id, text: text.into() },
            None => {
                std::mem::replace(channel, Channel::new()).end(last);
                // It is for nobody, and only uses the position up.
                Frames { channel: ChannelId(0), text: "".into() }
            }
        };
        feed.publish([event]);
    }

    pub fn close(&self, closing: Closing) {
        let mut state = self.state.lock();
        if let Ok(channel) = std::mem::replace(&mut state.channel, Err(closing)) {
            channel.end(state.contents.position);
        }
        let contents = std::mem::take(&mut state.contents);
        state.old_versions.newest.replaced_before = usize::MAX;
        let readers = state.old_versions.take_readers();
        drop(state);
        drop(contents);
        revoke(readers);
    }

    pub fn closed(&self) -> Option<Closing> {
        self.state.lock().channel.as_ref().err().copied()
    }

    /// Notes that a stream holds this version of the contents, for as long as `reader` lives.
    pub fn add_reader(&self, version: Version, reader: Weak<dyn Revocable>) {
        self.state.lock().old_versions.add(version, reader);
    }

    /// The memory of its contents, beside the graph and the matchers, and that of old contents.
    pub fn bytes(&self) -> usize {
        let State { contents, old_versions, .. } = &mut *self.state.lock();
        old_versions.remove_gone();
        old_versions.newest = contents.version();
        contents.own_bytes() + old_versions.bytes()
    }

    /// Breaks off the streams that hold old contents.
    pub fn revoke_old_contents(&self) {
        let readers = self.state.lock().old_versions.take_readers();
        revoke(readers);
    }
}

impl Channel {
    fn new() -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = ChannelId(NEXT.fetch_add(1, Ordering::Relaxed));
        Arc::new(Self { id, last: OnceLock::new(), ended: CancellationToken::new() })
    }

    fn end(&self, last: Seq) {
        self.last.get_or_init(|| last);
        self.ended.cancel();
    }
}

fn revoke(readers: impl Iterator<Item = Weak<dyn Revocable>>) {
    readers.filter_map(|reader| reader.upgrade()).for_each(|reader| reader.revoke());
}

fn encode_if_small(header: Header, changes: &[Change]) -> Option<String> {
    let size = |change: &Change| change.element.as_deref().map_or(8, json_bytes);
    changes.iter().map(size).try_fold(SHARED_BYTES, usize::checked_sub)?;
    let removed = changes.iter().filter(|change| change.element.is_none()).map(|change| change.id);
    let put = Vec::from_iter(
        changes.iter().filter_map(|change| Some((change.id, change.element.clone()?))),
    );
    Some(Update::new(header, removed.collect(), Box::new(put.into_iter())).into_text())
}
