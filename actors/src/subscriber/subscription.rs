//! A subscriber's stream of bytes.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use actix::dev::ContextFut;
use bytes::Bytes;
use futures_util::{FutureExt, Stream};
use tokio::sync::oneshot;

use super::actor::SubscriberActor;
use super::mailbox::Mailbox;
use super::outbox::{Outbox, Output};
use crate::info::SubscriberInfo;
use crate::messages::{
    FeedAddress, Join, Mail, MailboxSender, RelayGuard, ResumePoint, Subscribe, SubscriberAddress,
    ToRelay, Unsubscribe,
};
use crate::{Closing, Request, Seq, Topic};

/// After this many bytes in a row, other tasks on the thread get a turn.
const BYTES_PER_TURN: usize = 256 * 1024;

/// The `FeedActor`'s answer to a new subscriber.
pub(crate) type Admission = oneshot::Receiver<Result<(), Closing>>;

/// The body of a `text/event-stream` response. Each item is one or more whole frames.
///
/// It owns its `SubscriberActor`, which runs only while the stream is polled. Poll it only when
/// the client can take more, so that the feed notices a slow one. Dropping it unsubscribes.
pub struct Subscription<T: Topic> {
    actor: ContextFut<SubscriberActor<T>, actix::Context<SubscriberActor<T>>>,
    mailbox: Arc<Mailbox<T>>,
    outbox: Outbox<T>,
    info: Arc<SubscriberInfo<T>>,
    feed: Arc<FeedAddress<T>>,
    relay: Arc<RelayGuard<T>>,
    /// Where to resume if the filter changes before anything has been sent.
    restart_at: ResumePoint,
    bytes_this_turn: usize,
}

impl<T: Topic> Subscription<T> {
    /// Starts at `resume_at`, which the caller has made from the request's `since`.
    pub(crate) fn open(
        feed: Arc<FeedAddress<T>>,
        relay: Arc<RelayGuard<T>>,
        Request { filter, markers, label, since: _ }: Request<T>,
        resume_at: ResumePoint,
        restart_at: ResumePoint,
    ) -> (Self, Admission) {
        let info = Arc::new(SubscriberInfo::<T>::new(feed.info.new_subscriber_id(), filter, label));
        let mailbox = Arc::new(Mailbox::new(&feed.info.meter));
        let outbox = Outbox::new(info.filter.clone(), feed.info.epoch, markers);
        let actor = SubscriberActor::new(
            mailbox.clone(),
            info.clone(),
            feed.clone(),
            relay.address.clone(),
        );
        let actor = actix::Context::new().into_future(actor);
        let subscriber = SubscriberAddress {
            info: info.clone(),
            mailbox: mailbox.clone(),
            actor: actor.address().recipient(),
        };
        let (answer, admission) = oneshot::channel();
        let join = Join { subscriber, resume_at, relay: relay.address.clone() };
        feed.subscribe.do_send(Subscribe(join, answer));
        (
            Self { actor, mailbox, outbox, info, feed, relay, restart_at, bytes_this_turn: 0 },
            admission,
        )
    }

    /// Ends the stream now: queued events aren't sent, and the next item is the last. Its position
    /// marker names only what was sent, so the client can resume from it.
    pub fn close(&mut self, closing: Closing) {
        self.mailbox.clear();
        self.mailbox.post(Mail::End(closing));
    }

    /// Why the stream has ended, once the item that says so has been yielded.
    pub fn closed(&self) -> Option<Closing> {
        self.outbox.ended
    }

    /// Every matching event up to here has been yielded. It is unknown at first.
    pub fn position(&self) -> Option<Seq> {
        self.outbox.position
    }

    /// Changes the filter. The stream goes on from the last frame that was sent.
    pub fn refilter(&mut self, filter: T::Filter) {
        if filter == *self.info.filter || self.outbox.ended.is_some() {
            return;
        }
        let Outbox { position, is_caught_up, markers, .. } = self.outbox;
        let resume_at = position.map_or(self.restart_at, ResumePoint::After);
        let request = Request { filter, since: None, markers, label: self.info.label.clone() };
        // The old subscriber leaves first, so that the new one fits in a feed that is at its limit.
        self.feed.unsubscribe.do_send(Unsubscribe(self.info.id));
        (*self, _) =
            Self::open(self.feed.clone(), self.relay.clone(), request, resume_at, resume_at);
        self.outbox.is_caught_up = is_caught_up;
    }

    /// Waits until a matching event exists, as a long poll does, and discards the stream up to and
    /// including that event. Meanwhile it moves `position` over the events that don't match.
    pub async fn wait_for_event(&mut self, position: &mut Seq) -> Result<(), Closing> {
        while let Some(output) = poll_fn(|context| self.poll_output(context)).await {
            if output.events > 0 {
                return Ok(());
            }
            *position = self.outbox.position.unwrap_or(*position);
        }
        Err(self.outbox.ended.unwrap_or(Closing::FAULTED))
    }

    fn poll_output(&mut self, context: &mut Context<'_>) -> Poll<Option<Output>> {
        loop {
            if self.outbox.ended.is_some() {
                return Poll::Ready(None);
            }
            if let Some(output) = self.outbox.next(&self.mailbox) {
                return Poll::Ready(Some(output));
            }
            // The mailbox is empty, which is what an unsynced actor waits for.
            self.mailbox.wake_on_mail(context.waker());
            let actor = self.poll_actor();
            if self.mailbox.is_empty() {
                return actor.map(|()| None);
            }
        }
    }

    fn poll_actor(&mut self) -> Poll<()> {
        if !self.mailbox.take_actor_wake() {
            return Poll::Pending;
        }
        let waker = Waker::from(self.mailbox.clone());
        let polled = self.actor.poll_unpin(&mut Context::from_waker(&waker));
        if polled.is_ready() {
            // The stream must still end after any mail that is left.
            waker.wake();
        }
        polled
    }
}

impl<T: Topic> Stream for Subscription<T> {
    type Item = Bytes;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if self.bytes_this_turn >= BYTES_PER_TURN {
            self.bytes_this_turn = 0;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let polled = self.poll_output(context).map(|output| output.map(|output| output.bytes));
        self.bytes_this_turn = match &polled {
            Poll::Ready(Some(bytes)) => self.bytes_this_turn + bytes.len(),
            _ => 0,
        };
        polled
    }
}

impl<T: Topic> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.relay.address.send(ToRelay::Detach(self.info.id));
        self.feed.unsubscribe.do_send(Unsubscribe(self.info.id));
    }
}
