//! Every message between the actors, and the addresses that they are sent to.
//!
//! The addresses don't name the actors' types, so no actor imports another.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use actix::{Message, Recipient};
use tokio::sync::{mpsc, oneshot};

use crate::events::{Continuity, InFlightGuard, Run, Scale, Segment, Span};
use crate::info::{FeedInfo, SubscriberId, SubscriberInfo};
use crate::recent_filters::RecentFilters;
use crate::{Closing, Gap, Log, Seq, Settings, Since, Status, Topic};

// To the FeedActor

/// The namespace was dropped. Every stream is closed with 503 "Namespace dropped".
pub(crate) struct DropNamespace;

impl Message for DropNamespace {
    type Result = ();
}

/// The server is stopping. Every stream is closed with 503 "Server shutting down".
pub(crate) struct ShutDown;

impl Message for ShutDown {
    type Result = ();
}

/// Every stream is closed for some other reason.
pub(crate) struct Close(pub Closing);

impl Message for Close {
    type Result = ();
}

/// The inbox is no longer empty.
pub(crate) struct DrainInbox;

impl Message for DrainInbox {
    type Result = ();
}

/// A new subscriber asks to be admitted, and then to join a relay.
pub(crate) struct Subscribe<T: Topic>(pub Join<T>, pub Answer<()>);

impl<T: Topic> Message for Subscribe<T> {
    type Result = ();
}

/// An admitted subscriber that no relay serves asks for the events after its resume point.
pub(crate) struct Join<T: Topic> {
    pub subscriber: SubscriberAddress<T>,
    pub resume_at: ResumePoint,
    /// The relay of the subscriber's thread.
    pub relay: RelayAddress<T>,
}

impl<T: Topic> Message for Join<T> {
    type Result = ();
}

/// A subscriber has gone, and no longer counts towards the subscriber limit.
pub(crate) struct Unsubscribe(pub SubscriberId);

impl Message for Unsubscribe {
    type Result = ();
}

/// Asks how to catch up from a resume point, and where the head is, without subscribing.
pub(crate) struct PlanCatchUp<T: Topic>(pub ResumePoint, pub Answer<(CatchUp<T>, Seq)>);

impl<T: Topic> Message for PlanCatchUp<T> {
    type Result = ();
}

pub(crate) struct GetStatus<T: Topic>(pub Answer<Status<T>>);

impl<T: Topic> Message for GetStatus<T> {
    type Result = ();
}

pub(crate) struct Configure(pub Settings);

impl Message for Configure {
    type Result = ();
}

/// The feed is idle, so it frees its buffer and its spare capacity.
pub(crate) struct ReleaseBuffer;

impl Message for ReleaseBuffer {
    type Result = ();
}

/// The feed holds more than its limit, so it may have to shed subscribers' events.
pub(crate) struct ReviewMemory;

impl Message for ReviewMemory {
    type Result = ();
}

/// The feed was renamed. Its actor sends its state to the feed of the new name, and stops.
pub(crate) struct HandOver<State>(pub oneshot::Sender<State>);

impl<State> Message for HandOver<State> {
    type Result = ();
}

/// Makes the actor panic.
#[cfg(feature = "fault-injection")]
pub(crate) struct Crash;

#[cfg(feature = "fault-injection")]
impl Message for Crash {
    type Result = ();
}

/// Where the `FeedActor` sends its answer. Actix's own replies won't do, because actix skips a
/// handler whose caller has stopped waiting.
pub(crate) type Answer<V> = oneshot::Sender<Result<V, Closing>>;

/// Where a reader wants to go on from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ResumePoint {
    /// The reader wants only new events.
    Head,
    /// A client's cursor, which the feed has yet to check. The reader's filter matches nothing from
    /// there to `quiet_through`. With `needs_commit`, the reader also gets the `commit` frame of the
    /// transaction that the cursor is in.
    Unchecked { since: Since, quiet_through: Seq, needs_commit: bool },
    /// The reader has every event up to this seq, and wants the rest.
    After(Seq),
    /// The reader has every event up to this seq, and gets a resync in place of the rest.
    SkipAfter(Seq, Gap),
}

/// How a reader gets from its resume point to the head.
pub(crate) enum CatchUp<T: Topic> {
    /// It is sent these events, which reach to the head.
    FromBuffer { spans: Vec<Span<T>>, continuity: Continuity },
    /// It reads a page of the log, and then asks again.
    FromLog { log: Arc<dyn Log<T>>, after: Seq, continuity: Option<Continuity> },
    /// It skips to the head. The spans hold the resync event. If any skipped event voided ids,
    /// the latest such event comes before the resync.
    Resync { spans: Vec<Span<T>>, gap: Gap },
}

/// How subscribers reach their `FeedActor`.
pub(crate) struct FeedAddress<T: Topic> {
    pub info: Arc<FeedInfo>,
    pub subscribe: Recipient<Subscribe<T>>,
    pub join: Recipient<Join<T>>,
    pub unsubscribe: Recipient<Unsubscribe>,
}

// To a relay

pub(crate) enum ToRelay<T: Topic> {
    Publish(Arc<NewEvents<T>>),
    /// Sends the subscriber those events of `replay` that match its filter, and then serves it
    /// the events after `head`, where the replay ends.
    Attach {
        subscriber: SubscriberAddress<T>,
        replay: Vec<Span<T>>,
        continuity: Continuity,
        head: Seq,
    },
    Detach(SubscriberId),
    /// The subscriber's mailbox was shed, so it must get its address back as after an overflow.
    LetGo(SubscriberId),
    Configure(RelaySettings),
    /// Ends the streams that are marked as closing, after the events published so far.
    EndClosedStreams,
    FreeSpareCapacity,
    /// The feed is gone, or this thread's last subscriber is.
    Stop,
}

/// Whole transactions, shared by all relays.
pub(crate) struct NewEvents<T: Topic> {
    pub segments: Vec<Arc<Segment<T>>>,
    pub head: Seq,
    /// Whether a client can resume after a restart, or at another process that shares the log.
    pub cursors_outlive_feed: bool,
    pub _in_flight: InFlightGuard,
}

/// The part of a feed's [`Settings`] that its relays need.
#[derive(Clone, Copy)]
pub(crate) struct RelaySettings {
    pub buffer_size: usize,
    pub mailbox_capacity: usize,
    pub keep_alive: Duration,
    pub max_gathering: Duration,
}

impl From<Settings> for RelaySettings {
    fn from(settings: Settings) -> Self {
        let Settings { buffer_size, subscriber_queue_size, keep_alive, max_gathering, .. } =
            settings;
        Self { buffer_size, mailbox_capacity: subscriber_queue_size, keep_alive, max_gathering }
    }
}

pub(crate) struct RelayAddress<T: Topic>(pub mpsc::UnboundedSender<ToRelay<T>>);

impl<T: Topic> RelayAddress<T> {
    /// Returns false if the relay has stopped.
    pub fn send(&self, message: ToRelay<T>) -> bool {
        self.0.send(message).is_ok()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    pub fn is_running(&self) -> bool {
        !self.0.is_closed()
    }
}

impl<T: Topic> Clone for RelayAddress<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Stops a relay when dropped. A thread's subscriptions share one, so the relay stops with the
/// last of them.
pub(crate) struct RelayGuard<T: Topic> {
    pub address: RelayAddress<T>,
    /// Those of the thread's subscriptions.
    pub filters: RecentFilters<T::Filter>,
}

impl<T: Topic> RelayGuard<T> {
    pub fn new(address: RelayAddress<T>) -> Self {
        Self { address, filters: RecentFilters::new() }
    }
}

impl<T: Topic> Drop for RelayGuard<T> {
    fn drop(&mut self) {
        self.address.send(ToRelay::Stop);
    }
}

// To a SubscriberActor

/// The messages that change a subscriber's state. They don't queue behind its events.
pub(crate) enum ToSubscriber<T: Topic> {
    /// A relay has begun to serve the subscriber.
    Attached,
    /// Its mailbox was full or was shed, so the relay let it go. It got no event past `after`.
    MailboxOverflowed { address: SubscriberAddress<T>, after: Seq },
    /// The events that it needs have left the buffer, but the log has them.
    ReadLog { address: SubscriberAddress<T>, replay: LogReplay<T> },
}

impl<T: Topic> Message for ToSubscriber<T> {
    type Result = ();
}

pub(crate) struct LogReplay<T: Topic> {
    pub log: Arc<dyn Log<T>>,
    /// From the last event that the subscriber has, to the feed's head.
    pub missing: Range<Seq>,
    /// `None` if the log must tell where the transaction of the subscriber's cursor ends.
    pub continuity: Option<Continuity>,
    pub keep_alive: Duration,
}

/// What waits in a subscriber's mailbox to be written to its client.
pub(crate) enum Mail<T: Topic> {
    Events(Run<T>),
    /// A replay has reached the head. The client is told only the first time.
    CaughtUp,
    /// Every matching event up to this seq is earlier in the mailbox, or has been sent.
    Marker(Seq),
    Heartbeat,
    End(Closing),
}

/// The side of a subscriber's `Mailbox` that the other actors see.
pub(crate) trait MailboxSender<T: Topic>: Send + Sync {
    /// Queues live events, unless the subscriber is too far behind for this capacity.
    fn deliver(&self, run: Run<T>, capacity: usize) -> Result<(), MailboxOverflow>;

    /// Queues mail that never overflows: a notice, or a replay that the subscriber asked for.
    fn post(&self, mail: Mail<T>);

    /// Queues a message for the actor, or drops it if the subscription is gone.
    fn tell(&self, message: ToSubscriber<T>);

    /// Whether the subscription still exists.
    fn is_connected(&self) -> bool;

    /// How many events are yet to be sent.
    fn queued_events(&self) -> usize;

    /// The seq of the first event that shedding would drop, if there is any.
    fn first_sheddable(&self) -> Option<Seq>;

    /// Drops the unsent events unless they fit on the scale, and then returns where the subscriber
    /// must go on from. Until it does, the mailbox takes nothing that would pass that position.
    fn keep_or_shed(&self, scale: &mut Scale) -> Option<Seq>;
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct MailboxOverflow;

/// The only way to send a subscriber anything. It can't be cloned: it passes between the
/// subscriber, the `FeedActor` and a relay, and whichever holds it serves the subscriber next.
///
/// Dropping it ends the stream. So if its holder stops or panics, the client is told, and isn't
/// left with a stream that is open but silent.
pub(crate) struct SubscriberAddress<T: Topic> {
    pub info: Arc<SubscriberInfo<T>>,
    pub mailbox: Arc<dyn MailboxSender<T>>,
}

impl<T: Topic> SubscriberAddress<T> {
    /// Returns the address to its subscriber, inside a message.
    pub fn hand_back(self, message: impl FnOnce(Self) -> ToSubscriber<T>) {
        self.mailbox.clone().tell(message(self));
    }
}

impl<T: Topic> Drop for SubscriberAddress<T> {
    fn drop(&mut self) {
        self.mailbox.post(Mail::End(self.info.closing().unwrap_or(Closing::FAULTED)));
    }
}
