//! The actor that owns a feed's epoch, buffer and subscriber limit.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use actix::{Actor, Context};

use super::buffer::Buffer;
use super::inbox::Inbox;
use super::shedding::shed;
use crate::events::{Continuity, Scale};
use crate::info::{FeedInfo, SubscriberId, SubscriberInfo};
use crate::messages::{
    CatchUp, Join, LogReplay, MailboxSender, NewEvents, RelayAddress, RelaySettings, ResumePoint,
    SubscriberAddress, ToRelay, ToSubscriber,
};
use crate::{Closing, Cursor, Epoch, Seq, Settings, Status, SubscriberStatus, Topic};

/// There is one for each feed, and so one for each namespace. Its messages are handled in
/// [`super::handlers`].
pub(super) struct FeedActor<T: Topic> {
    /// Names this run of the feed in every cursor.
    epoch: Epoch,
    /// The newest events, for subscribers that catch up.
    buffer: Buffer<T>,
    /// The most subscribers at one time.
    subscriber_limit: usize,
    /// Ordered by id, so the newest come last.
    subscribers: BTreeMap<SubscriberId, Admitted<T>>,
    /// The mailboxes of closed streams, which hold their events until their clients read or leave.
    ending: Vec<Weak<dyn MailboxSender<T>>>,
    is_enabled: bool,
    inbox: Arc<Inbox<T>>,
    /// One for each thread that has subscribers.
    relays: Vec<RelayAddress<T>>,
    relay_settings: RelaySettings,
    info: Arc<FeedInfo>,
}

/// What a `FeedActor` starts with, and what it hands over when the feed is renamed.
pub(super) struct FeedState<T: Topic> {
    pub settings: Settings,
    pub buffer: Buffer<T>,
    pub ending: Vec<Weak<dyn MailboxSender<T>>>,
}

/// A subscriber that counts towards the limit.
struct Admitted<T: Topic> {
    info: Arc<SubscriberInfo<T>>,
    /// Kept to report the subscriber's lag, and to shed its events.
    mailbox: Arc<dyn MailboxSender<T>>,
}

impl<T: Topic> Actor for FeedActor<T> {
    type Context = Context<Self>;
}

impl<T: Topic> FeedActor<T> {
    pub fn new(info: Arc<FeedInfo>, inbox: Arc<Inbox<T>>, state: FeedState<T>) -> Self {
        let FeedState { settings, mut buffer, ending } = state;
        buffer.configure(settings);
        info.meter.set_limit(settings.max_held_bytes);
        let mut actor = Self {
            epoch: info.epoch,
            buffer,
            subscriber_limit: settings.max_subscribers,
            subscribers: BTreeMap::new(),
            ending,
            is_enabled: settings.enabled,
            inbox,
            relays: Vec::new(),
            relay_settings: settings.into(),
            info,
        };
        // After a rename, the meter's last alarm may have gone to the old actor.
        actor.review_memory();
        actor
    }

    /// Moves what was published into the buffer, and passes it on to the relays.
    pub fn drain_inbox(&mut self) {
        let Some((batches, in_flight)) = self.inbox.take() else { return };
        let segments: Vec<_> =
            batches.into_iter().flat_map(|batch| self.buffer.record(batch)).collect();
        let (head, cursors_outlive_feed) = (self.head(), self.buffer.spans_epochs());
        let events =
            Arc::new(NewEvents { segments, head, cursors_outlive_feed, _in_flight: in_flight });
        self.tell_relays(|| ToRelay::Publish(events.clone()));
    }

    pub fn head(&self) -> Seq {
        self.buffer.head()
    }

    pub fn check_enabled(&self) -> Result<(), Closing> {
        if self.is_enabled || T::REPLAY_ONLY.is_some() { Ok(()) } else { Err(Closing::DISABLED) }
    }

    pub fn admit(&mut self, subscriber: &SubscriberAddress<T>) -> Result<(), Closing> {
        self.check_enabled()?;
        if self.subscribers.len() >= self.subscriber_limit {
            return Err(Closing::SUBSCRIBER_LIMIT);
        }
        let (info, mailbox) = (subscriber.info.clone(), subscriber.mailbox.clone());
        self.subscribers.insert(info.id, Admitted { info, mailbox });
        self.inbox.set_has_subscribers(true);
        self.drain_inbox();
        Ok(())
    }

    pub fn forget(&mut self, id: SubscriberId) {
        self.subscribers.remove(&id);
        self.inbox.set_has_subscribers(!self.subscribers.is_empty());
    }

    /// Fails if the reader must skip events and the topic has no resync event to say so.
    pub fn plan_catch_up(&self, resume_at: ResumePoint) -> Result<CatchUp<T>, Closing> {
        let catch_up = self.buffer.plan_catch_up(resume_at, self.epoch);
        if let CatchUp::Resync { gap, .. } = catch_up {
            T::RESYNC.ok_or(Closing::FAULTED)?;
            self.info.counters.count_gap(gap);
        }
        Ok(catch_up)
    }

    /// Passes the subscriber on to its relay, or sends it to the log. If it can do neither, it
    /// drops the subscriber's address, which ends the stream.
    pub fn join(&mut self, Join { subscriber, resume_at, relay }: Join<T>) {
        if !self.subscribers.contains_key(&subscriber.info.id) {
            return;
        }
        let Ok(catch_up) = self.plan_catch_up(resume_at) else { return };
        let head = self.head();
        let (replay, continuity) = match catch_up {
            CatchUp::FromBuffer { spans, continuity } => (spans, continuity),
            CatchUp::Resync { spans, .. } => (spans, Continuity::AfterGap),
            CatchUp::FromLog { log, after, continuity } => {
                let keep_alive = self.relay_settings.keep_alive;
                let replay = LogReplay { log, missing: after..head, continuity, keep_alive };
                return subscriber.hand_back(|address| ToSubscriber::ReadLog { address, replay });
            }
        };
        if !self.is_enabled {
            subscriber.info.close(Closing::DISABLED);
        }
        self.register_relay(&relay);
        relay.send(ToRelay::Attach { subscriber, replay, continuity, head });
    }

    pub fn configure(&mut self, settings: Settings) {
        if settings == self.settings() {
            return;
        }
        let is_switched_off = self.is_enabled && !settings.enabled;
        self.is_enabled = settings.enabled;
        self.subscriber_limit = settings.max_subscribers;
        self.relay_settings = settings.into();
        self.buffer.configure(settings);
        self.info.meter.set_limit(settings.max_held_bytes);
        self.tell_relays(|| ToRelay::Configure(settings.into()));
        if is_switched_off {
            self.evict(0, Closing::DISABLED);
        }
        self.evict(self.subscriber_limit, Closing::SUBSCRIBER_LIMIT);
        self.review_memory();
    }

    pub fn release_buffer(&mut self) {
        self.buffer.release();
        self.tell_relays(|| ToRelay::FreeSpareCapacity);
        self.relays.shrink_to_fit();
        self.forget_ended_streams();
        self.ending.shrink_to_fit();
        self.review_memory();
    }

    /// Sheds subscribers' events if the feed holds more than its limit.
    pub fn review_memory(&mut self) {
        let Some(target) = self.info.meter.begin_review() else { return };
        let open = self.subscribers.values().map(|it| (it.mailbox.clone(), Some(&*it.info)));
        let ending = self.ending.iter().filter_map(|mailbox| Some((mailbox.upgrade()?, None)));
        let shed = shed(open.chain(ending), Scale::new(target, self.buffer.blocks()));
        if !shed.is_empty() {
            tracing::warn!(
                feed = ?self.info.name,
                subscribers = shed.len(),
                "subscribers that were far behind overflowed, to free memory"
            );
        }
        // A subscriber's next `Attach` comes from this actor too, so it comes after this.
        shed.into_iter().for_each(|id| self.tell_relays(|| ToRelay::LetGo(id)));
    }

    pub fn status(&self) -> Status<T> {
        let head = self.head();
        Status {
            enabled: self.is_enabled,
            head: Cursor { epoch: self.epoch, seq: head },
            oldest: self.buffer.oldest(),
            subscribers: self.subscribers.values().map(|admitted| admitted.status(head)).collect(),
        }
    }

    pub fn state(&self) -> FeedState<T> {
        FeedState {
            settings: self.settings(),
            buffer: self.buffer.clone(),
            ending: self.ending.clone(),
        }
    }

    /// Ends every stream. If the feed was closed before, the earlier reason stands.
    pub fn close_streams(&mut self, closing: Closing) {
        self.evict(0, self.info.close(closing));
    }

    fn settings(&self) -> Settings {
        let RelaySettings { buffer_size, mailbox_capacity, keep_alive, max_gathering } =
            self.relay_settings;
        Settings {
            enabled: self.is_enabled,
            buffer_size,
            subscriber_queue_size: mailbox_capacity,
            max_subscribers: self.subscriber_limit,
            max_held_bytes: self.info.meter.limit(),
            keep_alive,
            max_gathering,
        }
    }

    /// Ends the newest streams until `keep` are left.
    fn evict(&mut self, keep: usize, closing: Closing) {
        if self.subscribers.len() <= keep {
            return;
        }
        self.forget_ended_streams();
        while self.subscribers.len() > keep
            && let Some((_, newest)) = self.subscribers.pop_last()
        {
            newest.info.close(closing);
            self.ending.push(Arc::downgrade(&newest.mailbox));
        }
        self.tell_relays(|| ToRelay::EndClosedStreams);
    }

    fn forget_ended_streams(&mut self) {
        self.ending.retain(|mailbox| mailbox.strong_count() > 0);
    }

    fn register_relay(&mut self, relay: &RelayAddress<T>) {
        if !self.relays.iter().any(|known| known.is_same(relay)) {
            relay.send(ToRelay::Configure(self.relay_settings));
            self.relays.retain(RelayAddress::is_running);
            self.relays.push(relay.clone());
        }
    }

    fn tell_relays(&mut self, message: impl Fn() -> ToRelay<T>) {
        self.relays.retain(|relay| relay.send(message()));
    }
}

impl<T: Topic> Drop for FeedActor<T> {
    /// This runs after a panic too, which actix's `stopped` doesn't.
    fn drop(&mut self) {
        self.close_streams(Closing::FAULTED);
        self.tell_relays(|| ToRelay::Stop);
        // Emptying the inbox wakes any publisher that waits for room.
        self.inbox.take();
    }
}

impl<T: Topic> Admitted<T> {
    fn status(&self, head: Seq) -> SubscriberStatus<T> {
        let sync_status = self.info.sync_status.lock();
        let not_queued = sync_status.unsynced_at.map_or(0, |position| head.ahead_of(position));
        SubscriberStatus {
            id: self.info.id,
            label: self.info.label.clone(),
            filter: self.info.filter.clone(),
            lag: self.mailbox.queued_events() + not_queued,
            overflows: sync_status.overflows,
        }
    }
}
