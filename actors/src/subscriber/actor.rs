//! The actor behind one connection, and its states.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};

use actix::{Actor, ActorContext, ActorFutureExt, Handler, WrapFuture};

use super::context::SubscriberContext;
use super::mailbox::Mailbox;
use crate::events::{Continuity, Meter, Packer, Run, Span};
use crate::info::SubscriberInfo;
use crate::messages::{
    FeedAddress, Join, LogReplay, Mail, MailboxSender, RelayGuard, ResumePoint, SubscriberAddress,
    ToSubscriber,
};
use crate::{Closing, Filter, Gap, LogError, Seq, Topic};

/// There is one for each connection. It runs only while its `Subscription` is polled.
pub(super) struct SubscriberActor<T: Topic> {
    state: State,
    /// When this overflows, the client gets `resync(overflow)`.
    pub mailbox: Arc<Mailbox<T>>,
    pub info: Arc<SubscriberInfo<T>>,
    pub feed: Arc<FeedAddress<T>>,
    pub relay: Arc<RelayGuard<T>>,
    /// While it reads the log: when the client was last sent anything.
    silent_since: Option<Instant>,
    /// Whether all that is in the mailbox has come from the log.
    is_replaying_log: bool,
}

/// Who serves the subscriber, which is whoever holds its [`SubscriberAddress`].
///
/// ```text
///    ┌─▶ Joining ── Attached ─▶ Synced ── MailboxOverflowed ─▶ Unsynced ─┐
///    │      └────── ReadLog ──▶ ReadingLog ── a page is read ─────▲      │
///    └─────────────────────── the mailbox is empty ──────────────────────┘
/// ```
enum State {
    /// The `FeedActor` is deciding how the subscriber catches up.
    Joining,
    /// A relay puts new events in the mailbox as they are published.
    Synced,
    /// The subscriber is fetching a page of the log.
    ReadingLog,
    /// Nobody serves the subscriber until its client has read all that is in the mailbox.
    Unsynced,
}

impl<T: Topic> Actor for SubscriberActor<T> {
    type Context = SubscriberContext<Self>;
}

impl<T: Topic> Handler<ToSubscriber<T>> for SubscriberActor<T> {
    type Result = ();

    fn handle(&mut self, message: ToSubscriber<T>, context: &mut SubscriberContext<Self>) {
        match (&self.state, message) {
            (State::Joining, ToSubscriber::Attached) => {
                (self.state, self.is_replaying_log) = (State::Synced, false);
            }
            (State::Joining, ToSubscriber::ReadLog { address, replay }) => {
                self.read_log(address, replay, context);
            }
            (State::Synced, ToSubscriber::MailboxOverflowed { address, after }) => {
                self.rejoin_when_drained(address, after_overflow::<T>(after), context);
            }
            _ => unreachable!("only the holder of a subscriber's address sends it messages"),
        }
    }
}

impl<T: Topic> SubscriberActor<T> {
    pub fn new(
        mailbox: Arc<Mailbox<T>>,
        info: Arc<SubscriberInfo<T>>,
        feed: Arc<FeedAddress<T>>,
        relay: Arc<RelayGuard<T>>,
    ) -> Self {
        Self {
            state: State::Joining,
            mailbox,
            info,
            feed,
            relay,
            silent_since: None,
            is_replaying_log: false,
        }
    }

    /// Lets the actor do all that it can, if anything has woken it. Its mailbox is its waker.
    pub fn run(&mut self, context: &mut SubscriberContext<Self>) {
        if !self.mailbox.take_actor_wake() {
            return;
        }
        let waker = Waker::from(self.mailbox.clone());
        while context.poll_awaited(self, &mut task::Context::from_waker(&waker)).is_ready()
            && context.state().alive()
            && let Some(message) = self.mailbox.take_message()
        {
            self.handle(message, context);
        }
    }

    /// Joins the feed again once the mailbox is empty. Waiting lets one resync cover all that the
    /// client misses while it is stalled, and keeps the log from being read ahead of the client.
    fn rejoin_when_drained(
        &mut self,
        address: SubscriberAddress<T>,
        resume_at: ResumePoint,
        context: &mut SubscriberContext<Self>,
    ) {
        self.state = State::Unsynced;
        let mailbox = self.mailbox.clone();
        let drained = poll_fn(move |context| {
            if mailbox.is_empty() {
                return Poll::Ready(());
            }
            // This doesn't spin: the subscription polls this actor only once the mailbox is empty.
            context.waker().wake_by_ref();
            Poll::Pending
        });
        context.wait(
            drained.into_actor(self).map(move |(), actor, _| actor.rejoin(address, resume_at)),
        );
    }

    fn rejoin(&mut self, subscriber: SubscriberAddress<T>, resume_at: ResumePoint) {
        self.state = State::Joining;
        // A mailbox can be shed in any state, and then the events that it had were never sent.
        let resume_at = match self.mailbox.take_shed_position() {
            None => resume_at,
            // A shed page of the log can simply be read again. A subscriber that wants commit
            // frames gets a resync instead, as it is unknown which of those it was sent.
            Some(after) if self.is_replaying_log && !self.info.filter.wants_commits() => {
                ResumePoint::After(after)
            }
            Some(after) => after_overflow::<T>(after),
        };
        self.info.sync_status.lock().has_overflowed = false;
        self.feed.join.do_send(Join { subscriber, resume_at, relay: self.relay.address.clone() });
    }

    fn read_log(
        &mut self,
        address: SubscriberAddress<T>,
        replay: LogReplay<T>,
        context: &mut SubscriberContext<Self>,
    ) {
        (self.state, self.is_replaying_log) = (State::ReadingLog, true);
        let (after, keep_alive) = (replay.missing.start, replay.keep_alive);
        self.info.sync_status.lock().unsynced_at = Some(after);
        let page = read_page(replay, self.info.filter.clone(), self.feed.info.meter.clone());
        context.wait(page.into_actor(self).map(move |page, actor, context| {
            let resume_at = match page {
                Ok(Some((run, bytes))) => {
                    ResumePoint::After(actor.queue_page(run, bytes, keep_alive))
                }
                Ok(None) => ResumePoint::SkipAfter(after, Gap::OutOfRange),
                Err(error) => {
                    match error.downcast_ref::<Closing>() {
                        Some(closing) => actor.info.close(*closing),
                        None => {
                            tracing::error!(%error, "a subscriber's replay could not read the log")
                        }
                    }
                    // The address is dropped here, which ends the stream.
                    return context.stop();
                }
            };
            actor.rejoin_when_drained(address, resume_at, context);
        }));
    }

    /// Puts a page of the log in the mailbox, and returns where the page ends.
    fn queue_page(&mut self, run: Run<T>, bytes: usize, keep_alive: Duration) -> Seq {
        let (through, is_empty) = (run.through, run.events == 0);
        let mut sync_status = self.info.sync_status.lock();
        sync_status.unsynced_at = Some(through);
        self.mailbox.post(Mail::Events(run));
        drop(sync_status);
        self.feed.info.meter.note_queued(bytes);

        // A filter may match nothing in many pages, and no relay sends keep-alives meanwhile.
        let since = self.silent_since.take().filter(|_| is_empty).unwrap_or_else(Instant::now);
        if since.elapsed() < keep_alive {
            self.silent_since = Some(since);
        } else {
            self.mailbox.post(Mail::Heartbeat);
            if T::MARKS_PROGRESS {
                self.mailbox.post(Mail::Marker(through));
            }
        }
        through
    }
}

fn after_overflow<T: Topic>(after: Seq) -> ResumePoint {
    match T::RESYNC {
        Some(_) => ResumePoint::SkipAfter(after, Gap::Overflow),
        None => ResumePoint::After(after),
    }
}

/// The matching events of the log's next page and their size, or `None` if they are gone.
async fn read_page<T: Topic>(
    LogReplay { log, missing, continuity, .. }: LogReplay<T>,
    filter: Arc<T::Filter>,
    meter: Arc<Meter>,
) -> Result<Option<(Run<T>, usize)>, LogError> {
    // Only the cursor's own event tells where its transaction ends, so it is read once more.
    let after = missing.start.minus(usize::from(continuity.is_none()));
    let Some(mut page) = log.read(after, missing.end, &filter).await? else { return Ok(None) };
    let seen = page.entries.extract_if(.., |entry| entry.seq <= missing.start).next();
    let continuity = continuity.unwrap_or_else(|| {
        seen.map_or(Continuity::Unbroken, |seen| Continuity::InTransaction(seen.commit))
    });
    let matching = page.entries.into_iter().filter(|entry| filter.matches(&entry.event));
    let spans = Packer::pack(matching, &meter);
    let bytes = spans.iter().map(Span::bytes).sum();
    Ok(Some((Run::from_log(spans, page.through).with_continuity(continuity), bytes)))
}
