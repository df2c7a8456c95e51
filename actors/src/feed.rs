//! The handle through which a host publishes and subscribes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, ThreadId};

use actix::{Addr, AsyncContext, Context};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::feed_actor::{Answer, Command, FeedActor, Inheritance};
use crate::history::{History, Source, Start};
use crate::inbox::{Inbox, NeedsWake};
use crate::relay::RelayHandle;
use crate::seat::Seat;
use crate::segment::Span;
use crate::{
    Batch, Closing, Counters, Cursor, Epoch, Filter, Gap, Options, Page, Request, Seq, Settings,
    Since, Status, Subscription, Timestamp, Topic,
};

/// A running feed. Clones are handles to the same one, and work on any thread.
pub struct Feed<T: Topic>(Arc<Shared<T>>);

impl<T: Topic> Clone for Feed<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// What the handle, the `FeedActor` and the relays all know.
pub(crate) struct Identity {
    pub name: String,
    pub epoch: Epoch,
    pub counters: Arc<Counters>,
    pub closed: OnceLock<Closing>,
}

struct Shared<T: Topic> {
    identity: Arc<Identity>,
    address: Addr<FeedActor<T>>,
    inbox: Arc<Inbox<T>>,
    /// The last seq published. Held while publishing, which keeps the inbox in order.
    head: Mutex<Seq>,
    relays: Mutex<HashMap<ThreadId, Weak<RelayHandle<T>>>>,
    seats_made: AtomicU64,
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
        let history = History::new(origin, settings.buffer_size, log);
        Self::spawn(name, head, counters, std::future::ready(Some((settings, history))))
    }

    /// Commands wait in the actor's mailbox until `inheritance` gives it its state.
    fn spawn(
        name: String,
        Cursor { epoch, seq: head }: Cursor,
        counters: Arc<Counters>,
        inheritance: impl Future<Output = Option<Inheritance<T>>> + 'static,
    ) -> Self {
        let identity = Arc::new(Identity { name, epoch, counters, closed: OnceLock::new() });
        let (inbox, context) = (Arc::new(Inbox::new()), Context::new());
        let feed = Self(Arc::new(Shared {
            identity: identity.clone(),
            address: context.address(),
            inbox: inbox.clone(),
            head: Mutex::new(head),
            relays: Mutex::default(),
            seats_made: AtomicU64::new(0),
        }));
        actix::spawn(async move {
            match inheritance.await {
                Some((settings, history)) => {
                    context.into_future(FeedActor::new(identity, inbox, settings, history)).await;
                }
                None => {
                    let _ = identity.closed.set(Closing::FAULTED);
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
        let NeedsWake(needs_wake) =
            if drop_it { self.0.inbox.skip(&batch) } else { self.0.inbox.push(batch) };
        if needs_wake {
            if drop_it {
                self.0.identity.counters.count_gap(Gap::Overflow);
            }
            self.address().do_send(Command::Wake);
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
        let since = request.since.unwrap_or_else(|| self.head().into());
        let start = match request.since {
            None => Start::Head,
            Some(_) if request.filter.wants_commits() => Start::Within(since),
            Some(_) => Start::Since(since),
        };
        let (subscription, admission) =
            Subscription::open(self, request, start, Start::Since(since), false);
        admission.await.map_err(|_| self.why_gone())??;
        Ok(subscription)
    }

    /// Up to `limit` events that a stream opened with the same arguments would start with. The
    /// page may be short, or empty, before it reaches the head. A gap's resync is never split
    /// from the event that it must follow, so it can make the page one longer.
    pub async fn read(
        &self,
        since: Option<Since>,
        filter: &T::Filter,
        limit: usize,
    ) -> Result<Page<T>, Closing> {
        let mut start = since.map_or(Start::Head, Start::Since);
        let (spans, through, limit) = loop {
            match self.ask(|answer| Command::Locate(start, answer)).await? {
                (Source::Memory { spans, gap: None, .. }, head) => break (spans, head, limit),
                (Source::Memory { spans, .. }, head) => break (spans, head, usize::MAX),
                (Source::Log { log, after, .. }, head) => match log.read(after, head, filter).await
                {
                    Ok(Some(page)) => break (Span::of(page.entries), page.through, limit),
                    Ok(None) => start = Start::Skipped(after, Gap::OutOfRange),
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

    /// The feed's window and subscribers.
    pub async fn status(&self) -> Result<Status<T>, Closing> {
        self.ask(Command::Report).await
    }

    /// Changes the limits. Streams that they no longer allow are closed, the newest first.
    pub fn configure(&self, settings: Settings) {
        self.address().do_send(Command::Configure(settings));
    }

    /// Ends every stream, after the events published so far, and refuses new ones for good.
    pub fn close(&self, closing: Closing) {
        let _ = self.0.identity.closed.set(closing);
        self.address().do_send(Command::Close);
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
        let _ = self.0.identity.closed.set(Closing::DROPPED);
        let (heir, inheritance) = oneshot::channel::<Inheritance<T>>();
        self.address().do_send(Command::HandOver(heir));
        let inheritance = async move {
            let (settings, mut history) = inheritance.await.ok()?;
            history.ambiguous_through = ambiguous_through;
            Some((settings, history))
        };
        let head = Cursor { epoch: self.epoch(), seq: *head };
        Self::spawn(name, head, self.0.identity.counters.clone(), inheritance)
    }

    /// Why the feed has ended, if it has. After [`Closing::FAULTED`], start another.
    pub fn closed(&self) -> Option<Closing> {
        self.0.identity.closed.get().copied()
    }

    /// Makes the feed's actor panic.
    #[cfg(feature = "fault-injection")]
    pub fn crash(&self) {
        self.address().do_send(Command::Crash);
    }

    async fn ask<V>(&self, command: impl FnOnce(Answer<V>) -> Command<T>) -> Result<V, Closing> {
        let (answer, answered) = oneshot::channel();
        self.address().do_send(command(answer));
        answered.await.map_err(|_| self.why_gone())?
    }

    fn why_gone(&self) -> Closing {
        self.closed().unwrap_or(Closing::FAULTED)
    }

    pub(crate) fn epoch(&self) -> Epoch {
        self.0.identity.epoch
    }

    pub(crate) fn address(&self) -> &Addr<FeedActor<T>> {
        &self.0.address
    }

    pub(crate) fn new_seat(&self, filter: T::Filter, label: Option<String>) -> Arc<Seat<T>> {
        let id = self.0.seats_made.fetch_add(1, Ordering::Relaxed) + 1;
        let filter = Arc::new(filter);
        Arc::new(Seat { id, label, filter, closing: OnceLock::new(), progress: Mutex::default() })
    }

    pub(crate) fn local_relay(&self) -> Arc<RelayHandle<T>> {
        let mut relays = self.0.relays.lock();
        let known = relays.entry(thread::current().id()).or_default();
        known.upgrade().filter(|relay| relay.is_running()).unwrap_or_else(|| {
            let relay = Arc::new(RelayHandle::spawn(self.0.identity.clone()));
            *known = Arc::downgrade(&relay);
            relay
        })
    }
}
