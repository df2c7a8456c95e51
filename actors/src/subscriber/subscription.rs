//! A subscriber's stream of bytes.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::Stream;
use tokio::sync::oneshot;

use super::actor::SubscriberActor;
use super::context::SubscriberContext;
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
    actor: SubscriberActor<T>,
    context: SubscriberContext<SubscriberActor<T>>,
    outbox: Outbox<T>,
    /// Where to resume if the filter changes before anything has been sent. It is freed afterwards.
    restart_at: Option<Box<ResumePoint>>,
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
        let (id, filter) = (feed.info.new_subscriber_id(), relay.filters.share(filter));
        let info = Arc::new(SubscriberInfo::<T>::new(id, filter.clone(), label));
        let mailbox = Arc::new(Mailbox::new(&feed.info.meter));
        let outbox = Outbox::new(filter, feed.info.epoch, markers);
        let subscriber = SubscriberAddress { info: info.clone(), mailbox: mailbox.clone() };
        let (answer, admission) = oneshot::channel();
        let join = Join { subscriber, resume_at, relay: relay.address.clone() };
        feed.subscribe.do_send(Subscribe(join, answer));
        let actor = SubscriberActor::new(mailbox, info, feed, relay);
        let (context, restart_at) = (SubscriberContext::new(), Some(Box::new(restart_at)));
        (Self { actor, context, outbox, restart_at, bytes_this_turn: 0 }, admission)
    }

    /// Ends the stream now: queued events aren't sent, and the next item is the last. Its position
    /// marker names only what was sent, so the client can resume from it.
    pub fn close(&mut self, closing: Closing) {
        self.actor.mailbox.clear();
        self.actor.mailbox.post(Mail::End(closing));
    }

    /// Why the stream has ended, once the item that says so has been yielded.
    pub fn closed(&self) -> Option<Closing> {
        self.outbox.ended()
    }

    /// Every matching event up to here has been yielded. It is unknown at first.
    pub fn position(&self) -> Option<Seq> {
        self.outbox.position
    }

    /// Changes the filter. The stream goes on from the last frame that was sent.
    pub fn refilter(&mut self, filter: T::Filter) {
        let SubscriberActor { info, feed, relay, .. } = &self.actor;
        if filter == *info.filter || self.outbox.ended().is_some() {
            return;
        }
        let Outbox { position, is_caught_up, markers, .. } = self.outbox;
        let resume_at = (position.map(ResumePoint::After))
            .or(self.restart_at.as_deref().copied())
            .expect("the restart point is kept until there is a position");
        let request = Request { filter, since: None, markers, label: info.label.clone() };
        // The old subscriber leaves first, so that the new one fits in a feed that is at its limit.
        feed.unsubscribe.do_send(Unsubscribe(info.id));
        (*self, _) = Self::open(feed.clone(), relay.clone(), request, resume_at, resume_at);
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
        Err(self.outbox.ended().unwrap_or(Closing::FAULTED))
    }

    fn poll_output(&mut self, context: &mut Context<'_>) -> Poll<Option<Output>> {
        loop {
            if self.outbox.ended().is_some() {
                return Poll::Ready(None);
            }
            if let Some(output) = self.outbox.next(&self.actor.mailbox) {
                return Poll::Ready(Some(output));
            }
            // The mailbox is empty, which is what an unsynced actor waits for.
            self.actor.mailbox.wake_on_mail(context.waker());
            self.actor.run(&mut self.context);
            if self.actor.mailbox.is_empty() {
                self.restart_at.take_if(|_| self.outbox.position.is_some());
                return Poll::Pending;
            }
        }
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
        let SubscriberActor { mailbox, info, feed, relay, .. } = &self.actor;
        mailbox.disconnect();
        relay.address.send(ToRelay::Detach(info.id));
        feed.unsubscribe.do_send(Unsubscribe(info.id));
    }
}
