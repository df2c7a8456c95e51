//! A subscriber's stream of bytes.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use actix::dev::ContextFut;
use bytes::Bytes;
use futures_util::{FutureExt, Stream};
use tokio::sync::oneshot;

use crate::feed_actor::{Command, Join};
use crate::history::Start;
use crate::outbox::{Outbox, Output};
use crate::relay::{RelayHandle, RelayMessage};
use crate::seat::{Link, Seat};
use crate::subscriber::SubscriberActor;
use crate::{Closing, Feed, Markers, Request, Seq, Topic};

/// After this many bytes in a row, other tasks on the thread get a turn.
const BYTES_PER_TURN: usize = 256 * 1024;

pub(crate) type Admission = oneshot::Receiver<Result<(), Closing>>;

/// The body of a `text/event-stream` response. Each item is one or more whole frames.
///
/// It owns its `SubscriberActor`, which runs only while the stream is polled. Poll it only when
/// the client can take more, so that the feed notices a slow one. Dropping it unsubscribes.
pub struct Subscription<T: Topic> {
    actor: ContextFut<SubscriberActor<T>, actix::Context<SubscriberActor<T>>>,
    outbox: Rc<RefCell<Outbox<T>>>,
    feed: Feed<T>,
    relay: Arc<RelayHandle<T>>,
    seat: Arc<Seat<T>>,
    restart: Start,
    markers: Markers,
    bytes_this_turn: usize,
}

impl<T: Topic> Subscription<T> {
    /// `restart` is where to begin again if nothing has been sent by then.
    pub(crate) fn open(
        feed: &Feed<T>,
        request: Request<T>,
        start: Start,
        restart: Start,
        is_caught_up: bool,
    ) -> (Self, Admission) {
        let Request { filter, markers, label, .. } = request;
        let seat = feed.new_seat(filter, label);
        let relay = feed.local_relay();
        let mut outbox = Outbox::new(seat.clone(), feed.epoch(), markers);
        outbox.is_caught_up = is_caught_up;
        let outbox = Rc::new(RefCell::new(outbox));
        let actor = actix::Context::new().into_future(SubscriberActor {
            outbox: outbox.clone(),
            feed: feed.address().clone(),
            relay: relay.clone(),
            is_caught_up,
        });
        let link = Link::new(actor.address(), seat.clone());
        let (admitted, admission) = oneshot::channel();
        let join = Join { link, start, relay: relay.sender() };
        feed.address().do_send(Command::Subscribe(join, admitted));
        let feed = feed.clone();
        (Self { actor, outbox, feed, relay, seat, restart, markers, bytes_this_turn: 0 }, admission)
    }

    /// Ends the stream now: what is queued isn't sent, and the next item is the last.
    pub fn close(&mut self, closing: Closing) {
        self.outbox.borrow_mut().cut(closing);
    }

    /// Goes on from the last frame sent, with another filter.
    pub fn refilter(&mut self, filter: T::Filter) {
        if filter == *self.seat.filter || self.outbox.borrow().ended.is_some() {
            return;
        }
        let (position, is_caught_up) = {
            let outbox = self.outbox.borrow();
            (outbox.position, outbox.is_caught_up)
        };
        let start = position.map_or(self.restart, Start::After);
        let label = self.seat.label.clone();
        self.feed.address().do_send(Command::Leave(self.seat.id));
        let request = Request { filter, since: None, markers: self.markers, label };
        (*self, _) = Self::open(&self.feed, request, start, start, is_caught_up);
    }

    /// Discards the stream up to its first event, to learn that there is one. Meanwhile it moves
    /// `position` over the events that don't match.
    pub async fn wait_for_event(&mut self, position: &mut Seq) -> Result<(), Closing> {
        while let Some(output) = poll_fn(|context| self.poll_output(context)).await {
            if output.events > 0 {
                return Ok(());
            }
            *position = self.outbox.borrow().position.unwrap_or(*position);
        }
        Err(self.outbox.borrow().ended.unwrap_or(Closing::FAULTED))
    }

    fn poll_output(&mut self, context: &mut Context<'_>) -> Poll<Option<Output>> {
        loop {
            let mut outbox = self.outbox.borrow_mut();
            if outbox.ended.is_some() {
                return Poll::Ready(None);
            }
            if let Some(output) = outbox.next() {
                return Poll::Ready(Some(output));
            }
            drop(outbox);
            let actor = self.actor.poll_unpin(context);
            if self.outbox.borrow().is_empty() {
                return actor.map(|()| None);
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
        self.relay.sender().send(RelayMessage::Leave(self.seat.id));
        self.feed.address().do_send(Command::Leave(self.seat.id));
    }
}
