//! Fan-out on one thread.
//!
//! The `FeedActor` sends a relay each batch once, however many subscribers the thread has. New
//! subscribers come through the same queue, so their replay meets the live events exactly.
//!
//! The relay serves a few subscribers, lets the thread's other tasks run, takes in what was
//! published meanwhile, and goes on. Each subscriber gets all that is new for it as one run, so
//! events coalesce under load, and wait for nothing when it is quiet.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::feed::Identity;
use crate::groups::{Groups, MemberId, Membership};
use crate::inbox::InFlight;
use crate::run::{Opening, Run};
use crate::seat::Link;
use crate::segment::{SEGMENT_EVENTS, Segment, Span};
use crate::status::add;
use crate::subscriber::Instruction;
use crate::{Seq, Settings, Topic};

/// Subscribers served between turns for other tasks. Each turn that publishers get makes every
/// later run longer, and a long run costs little more to write than a short one.
const FEWEST_PER_TURN: usize = 4;
const MOST_PER_TURN: usize = 32;
/// One timer serves all subscribers, so it ticks several times in a keep-alive period.
const TICKS_PER_KEEP_ALIVE: u64 = 10;

/// Whole transactions, shared by all relays.
pub(crate) struct Dispatch<T: Topic> {
    pub segments: Vec<Arc<Segment<T>>>,
    pub head: Seq,
    pub _in_flight: InFlight,
}

pub(crate) enum RelayMessage<T: Topic> {
    Publish(Arc<Dispatch<T>>),
    /// `replay` is unfiltered, and ends at `head`.
    Attach {
        link: Link<T>,
        replay: Vec<Span<T>>,
        opening: Opening,
        head: Seq,
    },
    Configure(Settings),
    /// Ends the streams whose seats are marked as closing, after what they are owed.
    Sweep,
    Leave(u64),
    /// The feed is gone, or this thread's last subscriber is.
    Stop,
}

pub(crate) struct RelaySender<T: Topic>(mpsc::UnboundedSender<RelayMessage<T>>);

impl<T: Topic> RelaySender<T> {
    /// False if the relay has stopped.
    pub fn send(&self, message: RelayMessage<T>) -> bool {
        self.0.send(message).is_ok()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    pub fn is_running(&self) -> bool {
        !self.0.is_closed()
    }
}

/// Held by the thread's subscriptions. The relay stops when the last one goes.
pub(crate) struct RelayHandle<T: Topic>(RelaySender<T>);

impl<T: Topic> RelayHandle<T> {
    pub fn spawn(feed: Arc<Identity>) -> Self {
        let (sender, queue) = mpsc::unbounded_channel();
        actix::spawn(Relay::new(feed).run(queue));
        Self(RelaySender(sender))
    }

    pub fn sender(&self) -> RelaySender<T> {
        RelaySender(self.0.0.clone())
    }

    pub fn is_running(&self) -> bool {
        self.0.is_running()
    }
}

impl<T: Topic> Drop for RelayHandle<T> {
    fn drop(&mut self) {
        self.0.send(RelayMessage::Stop);
    }
}

struct Member<T: Topic> {
    link: Link<T>,
    membership: Membership,
    /// Every matching event up to here is in its mailbox.
    through: Seq,
    /// The last `id:` in its mailbox.
    last_id: Seq,
    /// The tick in which it last got events or a keep-alive.
    last_busy: u64,
}

struct Relay<T: Topic> {
    feed: Arc<Identity>,
    settings: Settings,
    head: Seq,
    members: HashMap<MemberId, Member<T>>,
    by_seat: HashMap<u64, MemberId>,
    groups: Groups<T>,
    timer: Interval,
    ticks: u64,
    /// When the head gets here, some member's last id may be half a buffer behind.
    next_marker_check: Seq,
}

impl<T: Topic> Relay<T> {
    fn new(feed: Arc<Identity>) -> Self {
        let settings = Settings::default();
        Self {
            feed,
            settings,
            head: Seq(0),
            members: HashMap::default(),
            by_seat: HashMap::default(),
            groups: Groups::new(),
            timer: timer(settings.keep_alive),
            ticks: 0,
            next_marker_check: Seq(0),
        }
    }

    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<RelayMessage<T>>) {
        let mut messages = Vec::new();
        loop {
            let due = self.groups.due_count();
            let is_busy = due > 0;
            tokio::select! {
                biased;
                _ = self.timer.tick() => self.keep_alive(),
                _ = queue.recv_many(&mut messages, usize::MAX), if !is_busy => {}
                () = yield_now(), if is_busy => {
                    messages.extend((0..queue.len()).map_while(|_| queue.try_recv().ok()));
                }
            }
            let head = self.head;
            for message in messages.drain(..) {
                match message {
                    RelayMessage::Publish(dispatch) => self.take_in(&dispatch).await,
                    RelayMessage::Attach { link, replay, opening, head } => {
                        self.attach(link, replay, opening, head);
                    }
                    RelayMessage::Configure(settings) => self.configure(settings),
                    RelayMessage::Sweep => self.sweep(),
                    RelayMessage::Leave(seat) => {
                        drop(self.by_seat.get(&seat).copied().and_then(|id| self.detach(id)))
                    }
                    RelayMessage::Stop => return self.sweep(),
                }
            }
            // Events that each wake a subscriber of their own gain nothing from waiting.
            let woken = self.groups.due_count().saturating_sub(due);
            self.serve(woken.min(self.head.ahead_of(head)).clamp(FEWEST_PER_TURN, MOST_PER_TURN));
            if T::MARKS_PROGRESS && self.head >= self.next_marker_check {
                self.mark_stale_positions();
            }
        }
    }

    async fn take_in(&mut self, dispatch: &Dispatch<T>) {
        let mut events_this_turn = 0;
        for segment in &dispatch.segments {
            if events_this_turn >= SEGMENT_EVENTS {
                events_this_turn = 0;
                yield_now().await;
            }
            self.groups.offer(segment);
            events_this_turn += segment.entries.len();
        }
        self.head = dispatch.head;
    }

    fn attach(&mut self, link: Link<T>, replay: Vec<Span<T>>, opening: Opening, head: Seq) {
        self.head = head;
        // Its `Leave` may have got here first.
        if !link.is_connected() {
            return;
        }
        let seat = link.seat.clone();
        let replay = Run::new(Span::matching(replay, &*seat.filter), head).with_opening(opening);
        add(&self.feed.counters.deliveries, replay.events);
        let mut progress = seat.progress.lock();
        progress.backlog.accept_replay(replay.events);
        progress.detached_at = None;
        if seat.closing.get().is_some() {
            return link.send(Instruction::Deliver(replay));
        }
        link.send(Instruction::Attached(replay));
        let membership = self.groups.join(&seat.filter);
        let member =
            Member { link, membership, through: head, last_id: head, last_busy: self.ticks };
        self.members.insert(membership.member, member);
        self.by_seat.insert(seat.id, membership.member);
        self.next_marker_check = self.next_marker_check.min(head.plus(self.half_buffer()));
    }

    fn detach(&mut self, id: MemberId) -> Option<Member<T>> {
        let member = self.members.remove(&id)?;
        self.by_seat.remove(&member.link.seat.id);
        self.groups.leave(member.membership, |id| self.members.contains_key(&id));
        Some(member)
    }

    fn configure(&mut self, settings: Settings) {
        if settings.keep_alive != self.settings.keep_alive {
            self.timer = timer(settings.keep_alive);
        }
        self.settings = settings;
        self.next_marker_check = Seq(0);
    }

    fn serve(&mut self, subscribers: usize) {
        let (mut deliveries, half_buffer) = (0, self.half_buffer());
        for _ in 0..subscribers {
            let Some(id) = self.groups.next_due() else { break };
            let Some(member) = self.members.get_mut(&id) else { continue };
            let run = self.groups.take_run(&mut member.membership, self.head, self.feed.epoch);
            let limit = self.settings.subscriber_queue_size;
            if member.link.seat.progress.lock().backlog.accept_run(run.events, limit).is_err() {
                self.overflow(id);
                continue;
            }
            deliveries += run.events;
            (member.through, member.last_id, member.last_busy) = (self.head, run.last, self.ticks);
            member.link.send(Instruction::Deliver(run));
            if T::MARKS_PROGRESS && self.head.ahead_of(member.last_id) >= half_buffer {
                member.mark(self.head, &self.groups);
            }
            self.next_marker_check = self.next_marker_check.min(member.last_id.plus(half_buffer));
        }
        add(&self.feed.counters.deliveries, deliveries);
    }

    fn overflow(&mut self, id: MemberId) {
        let Some(Member { link, through: after, .. }) = self.detach(id) else { return };
        let mut progress = link.seat.progress.lock();
        progress.overflows += 1;
        progress.detached_at = Some(after);
        tracing::warn!(
            feed = ?self.feed.name,
            subscriber = link.seat.id,
            label = link.seat.label,
            queued = progress.backlog.queued(),
            "a subscriber overflowed its queue"
        );
        drop(progress);
        link.hand_back(|link| Instruction::Overflow { link, after });
    }

    fn sweep(&mut self) {
        self.serve(usize::MAX);
        let is_closing = |member: &Member<T>| member.link.seat.closing.get().is_some();
        let closing: Vec<_> = self
            .members
            .iter()
            .filter(|(_, member)| is_closing(member))
            .map(|(id, _)| *id)
            .collect();
        for id in closing {
            if let Some(member) = self.detach(id) {
                // The closing marker then names the head.
                member.link.send(Instruction::Deliver(Run::new([], self.head)));
            }
        }
    }

    fn keep_alive(&mut self) {
        self.ticks += 1;
        for member in self.members.values_mut() {
            if self.ticks - member.last_busy < TICKS_PER_KEEP_ALIVE {
                continue;
            }
            member.last_busy = self.ticks;
            member.link.send(Instruction::Heartbeat);
            if T::MARKS_PROGRESS && member.last_id < self.head {
                member.mark(self.head, &self.groups);
            }
        }
    }

    /// Keeps the cursors of subscribers with rare filters inside the buffer. It also marks those
    /// that are nearly as far behind, so that it runs at most 32 times a buffer.
    fn mark_stale_positions(&mut self) {
        let half_buffer = self.half_buffer();
        let nearly_half = half_buffer - half_buffer / 16;
        let mut stalest = self.head;
        for member in self.members.values_mut() {
            // A member that is owed events stays stale here, and is looked at when it is served.
            if self.head.ahead_of(member.last_id) >= nearly_half {
                member.mark(self.head, &self.groups);
            } else {
                stalest = stalest.min(member.last_id);
            }
        }
        self.next_marker_check = stalest.plus(half_buffer);
    }

    fn half_buffer(&self) -> usize {
        self.settings.buffer_size.div_ceil(2)
    }
}

impl<T: Topic> Member<T> {
    fn mark(&mut self, head: Seq, groups: &Groups<T>) {
        if !groups.is_owed_events(self.membership) {
            (self.through, self.last_id) = (head, head);
            self.link.send(Instruction::Marker(head));
        }
    }
}

fn timer(keep_alive: Duration) -> Interval {
    let period = (keep_alive / TICKS_PER_KEEP_ALIVE as u32).max(Duration::from_millis(1));
    let mut timer = interval_at(Instant::now() + period, period);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer
}
