//! The handle through which a host publishes and subscribes.

use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use actix::{Addr, AsyncContext, Context, Handler, Message};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::actor::{FeedActor, FeedState};
use super::buffer::Buffer;
use super::inbox::{Inbox, NeedsWake};
use crate::events::{Packer, Span};
use crate::fanout::spawn_relay;
use crate::info::FeedInfo;
use crate::messages::{
    Answer, CatchUp, Close, Configure, DrainInbox, DropNamespace, FeedAddress, GetStatus, HandOver,
    PlanCatchUp, RelayGuard, ReleaseBuffer, ResumePoint, ReviewMemory, ShutDown,
};
use crate::status::add;
use crate::{
    Batch, Closing, Cursor, Epoch, Filter, Gap, Options, Page, Request, Seq, Settings, Since,
    Status, Subscription, Timestamp, Topic,
};

/// A running feed. Clones are handles to the same one, and work on any thread.
pub struct Feed<T: Topic>(Arc<Shared<T>>);

impl<T: Topic> Clone for Feed<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

struct Shared<T: Topic> {
    info: Arc<FeedInfo>,
    actor: Addr<FeedActor<T>>,
    /// The same actor, in the form that subscriptions get.
    address: Arc<FeedAddress<T>>,
    inbox: Arc<Inbox<T>>,
    /// The last seq published. A publisher holds the lock, which keeps the inbox in order.
    head: Mutex<Seq>,
    /// Each thread's relay. They are weak so that a relay stops with its last subscription.
    relays: Mutex<HashMap<ThreadId, Weak<RelayGuard<T>>>>,
}

impl<T: Topic> Feed<T> {
    /// Starts the feed's actor on the current thread.
    ///
    /// # Panics
    ///
    /// Outside an actix `System` or `Arbiter`. An actix-web worker is one.
    pub fn start(options: Options<T>) -> Self {
        let Options { name, settings, origin, log, counters } = options;
        let head = origin.head;
        let info = FeedInfo::new(name, head.epoch, counters);
        let buffer = Buffer::new(origin, settings.buffer_size, log, info.meter.clone());
        let state = FeedState { settings, buffer, ending: Vec::new() };
        Self::spawn(info, head.seq, std::future::ready(Some(state)))
    }

    /// The actor starts when `state` resolves, and messages wait until then. If there is no state,
    /// the feed has faulted.
    fn spawn(
        info: FeedInfo,
        head: Seq,
        state: impl Future<Output = Option<FeedState<T>>> + 'static,
    ) -> Self {
        let info = Arc::new(info);
        let (inbox, context) = (Arc::new(Inbox::new(&info.meter)), Context::<FeedActor<T>>::new());
        let actor = context.address();
        // The address is weak, or the actor would keep itself alive through its events.
        let reviewer = actor.downgrade();
        info.meter.set_alarm(move || {
            if let Some(actor) = reviewer.upgrade() {
                actor.do_send(ReviewMemory);
            }
        });
        let address = Arc::new(FeedAddress {
            info: info.clone(),
            subscribe: actor.clone().recipient(),
            join: actor.clone().recipient(),
            unsubscribe: actor.clone().recipient(),
        });
        let feed = Self(Arc::new(Shared {
            info: info.clone(),
            actor,
            address,
            inbox: inbox.clone(),
            head: Mutex::new(head),
            relays: Mutex::default(),
        }));
        actix::spawn(async move {
            match state.await {
                Some(state) => context.into_future(FeedActor::new(info, inbox, state)).await,
                None => {
                    info.close(Closing::FAULTED);
                    inbox.take();
                }
            }
        });
        feed
    }

    /// Publishes one committed transaction, and returns the position after it.
    ///
    /// It never waits for the feed. If the inbox is full, the events are dropped and subscribers
    /// get an overflow resync in their place. A publisher that can wait awaits [`Feed::room`].
    pub fn publish(
        &self,
        events: impl IntoIterator<Item = T::Event, IntoIter: ExactSizeIterator>,
    ) -> Cursor {
        let mut head = self.0.head.lock();
        let mut batch = Batch::after(*head);
        batch.push(Timestamp::now(), events.into_iter());
        let may_drop = T::RESYNC.is_some();
        self.enqueue(&mut head, batch, may_drop && self.0.inbox.is_full());
        Cursor { epoch: self.epoch(), seq: *head }
    }

    /// Publishes transactions that the host has numbered. They are never dropped, so await
    /// [`Feed::room`] between calls.
    ///
    /// # Panics
    ///
    /// If the batch doesn't start at the feed's head.
    pub fn append(&self, batch: Batch<T>) {
        let mut head = self.0.head.lock();
        assert_eq!(batch.start(), *head, "a batch must follow the feed's head");
        self.enqueue(&mut head, batch, false);
    }

    fn enqueue(&self, head: &mut Seq, batch: Batch<T>, drop_it: bool) {
        *head = batch.head();
        if batch.len() == 0 || self.closed().is_some() {
            return;
        }
        add(&self.0.info.counters.events, batch.len());
        let NeedsWake(needs_wake) =
            if drop_it { self.0.inbox.skip(&batch) } else { self.0.inbox.push(batch) };
        if needs_wake {
            if drop_it {
                self.0.info.counters.count_gap(Gap::Overflow);
            }
            self.0.actor.do_send(DrainInbox);
        }
    }

    /// Waits until the inbox isn't full. Slow subscribers never fill it.
    pub async fn room(&self) {
        self.0.inbox.room().await;
    }

    /// The position after the last event published.
    pub fn head(&self) -> Cursor {
        Cursor { epoch: self.epoch(), seq: *self.0.head.lock() }
    }

    /// Opens a stream, which is live by the time this returns. It stays on this thread, which
    /// must be in an actix `System` or `Arbiter`.
    pub async fn subscribe(&self, request: Request<T>) -> Result<Subscription<T>, Closing> {
        let (since, filter) = (request.since, &request.filter);
        let resume_at = self.resume_point(since, filter, filter.wants_commits());
        let since = since.unwrap_or_else(|| self.head().into());
        let (subscription, admission) = Subscription::open(
            self.0.address.clone(),
            self.local_relay(),
            request,
            resume_at,
            ResumePoint::Unchecked { since, quiet_through: since.seq, needs_commit: false },
        );
        admission.await.map_err(|_| self.why_gone())??;
        Ok(subscription)
    }

    /// Returns up to `limit` of the events that a stream with this cursor and filter would start
    /// with. The page may be short, or empty, before it reaches the head.
    ///
    /// A resync may come with an event that voided ids. The two are never split, so such a page
    /// can be one longer than `limit`.
    pub async fn read(
        &self,
        since: Option<Since>,
        filter: &T::Filter,
        limit: usize,
    ) -> Result<Page<T>, Closing> {
        let mut resume_at = self.resume_point(since, filter, false);
        let (spans, through, limit) = loop {
            let (catch_up, head) = self.ask(|answer| PlanCatchUp(resume_at, answer)).await?;
            match catch_up {
                CatchUp::FromBuffer { spans, .. } => break (spans, head, limit),
                CatchUp::Resync { spans, .. } => break (spans, head, usize::MAX),
                CatchUp::FromLog { log, after, .. } => match log.read(after, head, filter).await {
                    Ok(Some(page)) => {
                        break (
                            Packer::pack(page.entries, &self.0.info.meter),
                            page.through,
                            limit,
                        );
                    }
                    Ok(None) => resume_at = ResumePoint::SkipAfter(after, Gap::OutOfRange),
                    Err(error) => {
                        tracing::error!(%error, "a page could not be read from the log");
                        return Err(Closing::FAULTED);
                    }
                },
            }
        };
        let mut matching =
            (spans.iter().flat_map(Span::entries)).filter(|entry| filter.matches(&entry.event));
        let entries: Vec<_> = matching.by_ref().take(limit).cloned().collect();
        let through = matching.next().map_or(through, |unread| unread.seq.minus(1));
        Ok(Page { entries, through })
    }

    /// Which events the feed can replay, and who subscribes.
    pub async fn status(&self) -> Result<Status<T>, Closing> {
        self.ask(GetStatus).await
    }

    /// Changes the limits. Streams that they no longer allow are closed, the newest first.
    pub fn configure(&self, settings: Settings) {
        self.0.actor.do_send(Configure(settings));
    }

    /// An estimate of the memory that the feed's events take now: in the inbox and the buffer, as
    /// frames, and wherever subscribers keep them alive. What is shared counts once.
    pub fn held_bytes(&self) -> usize {
        self.0.info.meter.held()
    }

    /// Empties the buffer and frees its memory, as if the events published so far had aged out.
    /// Open streams go on. Older cursors are served from the [`crate::Log`], or get a resync.
    pub fn release_buffer(&self) {
        self.0.actor.do_send(ReleaseBuffer);
    }

    /// Whether there is no other clone of this handle, no [`Subscription`], and no earlier
    /// subscriber that needs this feed to resume. If so, dropping the handle stops the feed and
    /// frees all that it holds, and nobody can tell.
    pub fn is_only_handle(&self) -> bool {
        // Handles are counted first, because one could subscribe just before it is dropped.
        let is_only_clone = Arc::strong_count(&self.0) == 1;
        fence(Ordering::Acquire);
        is_only_clone
            && Arc::strong_count(&self.0.address) == 1
            && self.0.info.quiet.are_all_expired(self.head().seq)
    }

    /// Closes the feed with 503 "Namespace dropped". See [`Feed::close`].
    pub fn drop_namespace(&self) {
        self.close(Closing::DROPPED);
    }

    /// Closes the feed with 503 "Server shutting down". See [`Feed::close`].
    pub fn shut_down(&self) {
        self.close(Closing::SHUTTING_DOWN);
    }

    /// Ends every stream, after the events published so far, and refuses new ones for good. If
    /// the feed is closed twice, the first reason stands.
    pub fn close(&self, closing: Closing) {
        // Marked here, and not by the actor, so that the very next publish is ignored.
        self.0.info.close(closing);
        match closing {
            Closing::DROPPED => self.0.actor.do_send(DropNamespace),
            Closing::SHUTTING_DOWN => self.0.actor.do_send(ShutDown),
            _ => self.0.actor.do_send(Close(closing)),
        }
    }

    /// Closes this feed as dropped, and returns one that goes on with its epoch and buffer under
    /// another name. So no stream or handle of the old name ever sees an event of the new one.
    /// `ambiguous_through` is the new name's [`crate::Origin::ambiguous_through`].
    ///
    /// # Panics
    ///
    /// As [`Feed::start`].
    #[must_use]
    pub fn rename(&self, name: String, ambiguous_through: Seq) -> Self {
        let head = self.0.head.lock();
        self.0.info.close(Closing::DROPPED);
        let (successor, handed_over) = oneshot::channel::<FeedState<T>>();
        self.0.actor.do_send(HandOver(successor));
        let state = async move {
            let mut state = handed_over.await.ok()?;
            state.buffer.ambiguous_through = ambiguous_through;
            Some(state)
        };
        Self::spawn(self.0.info.renamed(name), *head, state)
    }

    /// Why the feed has ended, if it has. After [`Closing::FAULTED`], start another.
    pub fn closed(&self) -> Option<Closing> {
        self.0.info.closed()
    }

    /// Makes the feed's actor panic.
    #[cfg(feature = "fault-injection")]
    pub fn crash(&self) {
        self.0.actor.do_send(crate::messages::Crash);
    }

    fn resume_point(
        &self,
        since: Option<Since>,
        filter: &T::Filter,
        needs_commit: bool,
    ) -> ResumePoint {
        let Some(since) = since else { return ResumePoint::Head };
        let quiet_through = self.0.info.quiet.end_after(filter, since.seq);
        ResumePoint::Unchecked { since, quiet_through, needs_commit }
    }

    async fn ask<V, M>(&self, question: impl FnOnce(Answer<V>) -> M) -> Result<V, Closing>
    where
        M: Message<Result = ()> + Send + 'static,
        FeedActor<T>: Handler<M, Context = Context<FeedActor<T>>>,
    {
        let (answer, answered) = oneshot::channel();
        self.0.actor.do_send(question(answer));
        answered.await.map_err(|_| self.why_gone())?
    }

    fn why_gone(&self) -> Closing {
        self.closed().unwrap_or(Closing::FAULTED)
    }

    fn epoch(&self) -> Epoch {
        self.0.info.epoch
    }

    /// This thread's relay, which is started if there is none.
    fn local_relay(&self) -> Arc<RelayGuard<T>> {
        let mut relays = self.0.relays.lock();
        let known = relays.entry(thread::current().id()).or_default();
        known.upgrade().filter(|relay| relay.address.is_running()).unwrap_or_else(|| {
            let relay = Arc::new(spawn_relay(self.0.info.clone()));
            *known = Arc::downgrade(&relay);
            relay
        })
    }
}
