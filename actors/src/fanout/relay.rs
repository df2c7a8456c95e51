//! A relay serves one feed's subscribers on one thread.
//!
//! The `FeedActor` sends a relay each batch once, however many subscribers the thread has. A new
//! subscriber comes through the same queue, so its replay ends exactly where its live events begin.
//!
//! The relay serves a few subscribers, lets the thread's other tasks run, takes in what was
//! published meanwhile, and goes on. Each subscriber gets all that is new for it as one run. So
//! many events share a write under load, and an event waits for nothing when the feed is quiet.
//! On a busy feed the [`Pacer`] makes the runs longer still.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep};

use super::groups::{Groups, MemberId};
use super::member::Member;
use super::pacer::{LastServed, Pacer, TICK};
use crate::events::{Continuity, Run, SEGMENT_EVENTS, Span};
use crate::info::{FeedInfo, SubscriberId};
use crate::messages::{
    Mail, NewEvents, RelayAddress, RelayGuard, RelaySettings, SubscriberAddress, ToRelay,
    ToSubscriber,
};
use crate::status::add;
use crate::{Filter, Seq, Settings, Topic};

/// How many subscribers are served before other tasks get a turn. Each turn that publishers get
/// makes every later run longer, and a long run costs little more to write than a short one.
const FEWEST_PER_TURN: usize = 4;
const MOST_PER_TURN: usize = 32;
/// With more, a round of a busy feed takes so long that publishers need more turns during it.
const MANY_MEMBERS: usize = 256;
/// One timer serves all subscribers, so it ticks several times in a keep-alive period.
const TICKS_PER_KEEP_ALIVE: u64 = 10;

/// Starts a relay on the current thread.
pub(crate) fn spawn_relay<T: Topic>(feed: Arc<FeedInfo>) -> RelayGuard<T> {
    let (sender, queue) = mpsc::unbounded_channel();
    actix::spawn(Relay::new(feed).run(queue));
    RelayGuard::new(RelayAddress(sender))
}

struct Relay<T: Topic> {
    feed: Arc<FeedInfo>,
    settings: RelaySettings,
    head: Seq,
    members: HashMap<MemberId, Member<T>>,
    by_subscriber: HashMap<SubscriberId, MemberId>,
    groups: Groups<T>,
    pacer: Pacer,
    timer: Interval,
    ticks: u64,
    /// Whether clients can resume where the feed's quiet stretches are unknown, and so need markers.
    cursors_outlive_feed: bool,
    /// When the head reaches this seq, some member may resume from half a buffer behind.
    next_cursor_check: Seq,
    /// The size of the events taken in since the last time that no member was due.
    bytes_taken_in: usize,
}

impl<T: Topic> Relay<T> {
    fn new(feed: Arc<FeedInfo>) -> Self {
        let settings = RelaySettings::from(Settings::default());
        Self {
            groups: Groups::new(feed.meter.clone()),
            pacer: Pacer::new(settings.max_gathering, Instant::now()),
            feed,
            settings,
            head: Seq(0),
            members: HashMap::default(),
            by_subscriber: HashMap::default(),
            timer: timer(settings.keep_alive),
            ticks: 0,
            cursors_outlive_feed: true,
            next_cursor_check: Seq(0),
            bytes_taken_in: 0,
        }
    }

    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<ToRelay<T>>) {
        let mut messages = Vec::new();
        loop {
            let due = self.groups.due_count();
            let others_have_run = async {
                if self.pacer.is_waiting() { sleep(TICK).await } else { yield_now().await }
            };
            tokio::select! {
                biased;
                _ = self.timer.tick() => self.keep_alive(),
                _ = queue.recv_many(&mut messages, usize::MAX), if due == 0 => {}
                () = others_have_run, if due > 0 => {
                    messages.extend((0..queue.len()).map_while(|_| queue.try_recv().ok()));
                }
            }
            let head = self.head;
            let mut is_idle = false;
            for message in messages.drain(..) {
                match message {
                    ToRelay::Publish(events) => self.take_in(&events).await,
                    ToRelay::Attach { subscriber, replay, continuity, head } => {
                        self.attach(subscriber, replay, continuity, head);
                    }
                    ToRelay::Configure(settings) => self.configure(settings),
                    ToRelay::EndClosedStreams => self.end_closed_streams(),
                    ToRelay::Detach(subscriber) => {
                        if let Some(&id) = self.by_subscriber.get(&subscriber) {
                            self.detach(id);
                        }
                    }
                    ToRelay::LetGo(subscriber) => {
                        if let Some(&id) = self.by_subscriber.get(&subscriber) {
                            self.overflow(id);
                        }
                    }
                    ToRelay::FreeSpareCapacity => is_idle = true,
                    ToRelay::Stop => return self.end_closed_streams(),
                }
            }
            if is_idle {
                messages.shrink_to_fit();
                self.free_spare_capacity();
            }
            // If each new event is for a different subscriber, waiting makes no run longer. So
            // the more subscribers the new events made due, the more are served in this turn.
            let woken = self.groups.due_count().saturating_sub(due);
            let most = match self.pacer.is_busy() {
                true if self.members.len() > MANY_MEMBERS => MOST_PER_TURN / 2,
                true => MOST_PER_TURN,
                false => woken.min(self.head.ahead_of(head)).clamp(FEWEST_PER_TURN, MOST_PER_TURN),
            };
            let turn =
                self.pacer.take_turn(self.groups.due_count(), most, self.head, Instant::now());
            self.serve(turn);
            if self.bytes_taken_in > 0 && self.groups.due_count() == 0 {
                self.feed.meter.note_queued(std::mem::take(&mut self.bytes_taken_in));
            }
            if T::MARKS_PROGRESS && self.head >= self.next_cursor_check {
                self.refresh_stale_cursors();
            }
        }
    }

    async fn take_in(&mut self, events: &NewEvents<T>) {
        let mut events_this_turn = 0;
        for segment in &events.segments {
            if events_this_turn >= SEGMENT_EVENTS {
                events_this_turn = 0;
                yield_now().await;
            }
            self.groups.offer(segment);
            events_this_turn += segment.entries.len();
            self.bytes_taken_in += segment.bytes;
        }
        self.cursors_outlive_feed = events.cursors_outlive_feed;
        self.advance_head(events.head);
    }

    fn advance_head(&mut self, head: Seq) {
        assert!(head >= self.head, "a relay gets events and replays in seq order");
        self.head = head;
    }

    fn attach(
        &mut self,
        subscriber: SubscriberAddress<T>,
        replay: Vec<Span<T>>,
        continuity: Continuity,
        head: Seq,
    ) {
        self.advance_head(head);
        // The subscription may be gone already, and then no `Detach` will follow.
        if !subscriber.mailbox.is_connected() {
            return;
        }
        let info = subscriber.info.clone();
        let replay =
            Run::new(Span::matching(replay, &*info.filter), head).with_continuity(continuity);
        add(&self.feed.counters.deliveries, replay.events);
        // The lock is held over both steps, so that the status counts the replay exactly once.
        let mut sync_status = info.sync_status.lock();
        sync_status.unsynced_at = None;
        subscriber.mailbox.post(Mail::Events(replay));
        drop(sync_status);
        if info.closing().is_some() {
            // The address is dropped here, which ends the stream after its replay.
            return;
        }
        subscriber.mailbox.post(Mail::CaughtUp);
        subscriber.mailbox.tell(ToSubscriber::Attached);
        let membership = self.groups.join(&info.filter);
        let member = Member {
            subscriber,
            membership,
            through: head,
            last_id: head,
            resumes_after: head,
            last_busy: self.ticks,
            last_served: LastServed::default(),
            filter_hash: (!info.filter.wants_commits()).then(|| self.feed.quiet.hash(&info.filter)),
        };
        self.members.insert(membership.member, member);
        self.by_subscriber.insert(info.id, membership.member);
        self.next_cursor_check = self.next_cursor_check.min(head.plus(self.half_buffer()));
    }

    fn detach(&mut self, id: MemberId) -> Option<Member<T>> {
        let member = self.members.remove(&id)?;
        self.by_subscriber.remove(&member.subscriber.info.id);
        self.groups.leave(member.membership, |id| self.members.contains_key(&id));
        Some(member)
    }

    fn configure(&mut self, settings: RelaySettings) {
        if settings.keep_alive != self.settings.keep_alive {
            self.timer = timer(settings.keep_alive);
        }
        (self.settings, self.pacer.longest_wait) = (settings, settings.max_gathering);
        self.next_cursor_check = Seq(0);
    }

    fn free_spare_capacity(&mut self) {
        self.members.shrink_to_fit();
        self.by_subscriber.shrink_to_fit();
        self.groups.free_spare_capacity();
    }

    fn serve(&mut self, subscribers: usize) {
        let (mut deliveries, half_buffer) = (0, self.half_buffer());
        for _ in 0..subscribers {
            let Some(id) = self.groups.next_due() else { break };
            let Some(member) = self.members.get_mut(&id) else { continue };
            let must_wait = member.subscriber.mailbox.queued_events() > 0;
            let run =
                self.groups.take_run(&mut member.membership, must_wait, self.head, self.feed.epoch);
            let (events, last) = (run.events, run.last);
            if member.subscriber.mailbox.deliver(run, self.settings.mailbox_capacity).is_err() {
                self.overflow(id);
                continue;
            }
            deliveries += events;
            self.pacer.note_run(events, &mut member.last_served);
            (member.through, member.last_busy) = (self.head, self.ticks);
            (member.last_id, member.resumes_after) = (last, last);
            if T::MARKS_PROGRESS && self.head.ahead_of(last) >= half_buffer {
                let quiet = (!self.cursors_outlive_feed).then_some(&*self.feed.quiet);
                member.refresh_cursor(self.head, quiet, &self.groups, self.settings.buffer_size);
            }
            self.next_cursor_check =
                self.next_cursor_check.min(member.resumes_after.plus(half_buffer));
        }
        add(&self.feed.counters.deliveries, deliveries);
    }

    /// Lets go of a member whose mailbox is full or was shed. It joins again when its client reads.
    fn overflow(&mut self, id: MemberId) {
        let Some(Member { subscriber, through: after, .. }) = self.detach(id) else { return };
        let is_new = subscriber.info.sync_status.lock().note_overflow(after);
        if is_new {
            tracing::warn!(
                feed = ?self.feed.name,
                subscriber = subscriber.info.id,
                label = subscriber.info.label,
                queued = subscriber.mailbox.queued_events(),
                "a subscriber overflowed its queue"
            );
        }
        subscriber.hand_back(|address| ToSubscriber::MailboxOverflowed { address, after });
    }

    fn end_closed_streams(&mut self) {
        self.serve(usize::MAX);
        let is_closing = |member: &Member<T>| member.subscriber.info.closing().is_some();
        let closing: Vec<_> = self
            .members
            .iter()
            .filter(|(_, member)| is_closing(member))
            .map(|(id, _)| *id)
            .collect();
        for id in closing {
            if let Some(member) = self.detach(id) {
                // An empty run moves the stream's last position marker up to the head.
                member.subscriber.mailbox.post(Mail::Events(Run::new([], self.head)));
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
            member.subscriber.mailbox.post(Mail::Heartbeat);
            if T::MARKS_PROGRESS && member.last_id < self.head {
                member.send_marker(self.head, &self.groups);
            }
        }
    }

    /// Moves on the members that would resume from half a buffer back. Without it, a client whose
    /// filter rarely matches would reconnect with a cursor that has left the buffer.
    ///
    /// Members that are nearly as far behind move too, so this runs at most 32 times while the
    /// buffer turns over once. Where moving takes no marker, more move, and it runs at most 8 times.
    fn refresh_stale_cursors(&mut self) {
        let half_buffer = self.half_buffer();
        let nearly_half =
            half_buffer - half_buffer / if self.cursors_outlive_feed { 16 } else { 4 };
        let quiet = (!self.cursors_outlive_feed).then_some(&*self.feed.quiet);
        let mut stalest = self.head;
        for member in self.members.values_mut() {
            // A member that is due stays as it is here. `serve` looks at it again.
            if self.head.ahead_of(member.resumes_after) >= nearly_half {
                member.refresh_cursor(self.head, quiet, &self.groups, self.settings.buffer_size);
            } else {
                stalest = stalest.min(member.resumes_after);
            }
        }
        self.next_cursor_check = stalest.plus(half_buffer);
    }

    fn half_buffer(&self) -> usize {
        self.settings.buffer_size.div_ceil(2)
    }
}

fn timer(keep_alive: Duration) -> Interval {
    let period = (keep_alive / TICKS_PER_KEEP_ALIVE as u32).max(Duration::from_millis(1));
    let mut timer = interval_at(Instant::now() + period, period);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer
}
