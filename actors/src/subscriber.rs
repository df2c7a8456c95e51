//! The actor behind one connection.
//!
//! It is *synced* while a relay holds its [`Link`] and sends it runs. It is *unsynced* while it
//! holds the link itself: after an overflow, or between pages of the log. It then waits until
//! all that it has is sent, and asks the `FeedActor` what comes next.

use std::cell::RefCell;
use std::future::poll_fn;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, WrapFuture};

use crate::feed_actor::{Command, FeedActor, Join};
use crate::history::Start;
use crate::outbox::{Item, Outbox};
use crate::relay::RelayHandle;
use crate::run::{Opening, Run};
use crate::seat::Link;
use crate::segment::Span;
use crate::{Closing, Gap, Log, Seq, Topic};

pub(crate) enum Instruction<T: Topic> {
    /// A relay serves the subscriber from the end of this replay on.
    Attached(Run<T>),
    Deliver(Run<T>),
    Marker(Seq),
    Heartbeat,
    /// The subscriber was too slow, and has been sent nothing past `after`.
    Overflow {
        link: Link<T>,
        after: Seq,
    },
    ReadLog {
        link: Link<T>,
        reading: Reading<T>,
    },
    Close(Closing),
}

pub(crate) struct Reading<T: Topic> {
    pub log: Arc<dyn Log<T>>,
    pub missing: Range<Seq>,
    /// The subscriber must be told where the transaction of its cursor ends.
    pub ends_transaction: bool,
    pub keep_alive: Duration,
}

impl<T: Topic> Message for Instruction<T> {
    type Result = ();
}

pub(crate) struct SubscriberActor<T: Topic> {
    pub outbox: Rc<RefCell<Outbox<T>>>,
    pub feed: Addr<FeedActor<T>>,
    pub relay: Arc<RelayHandle<T>>,
    /// Whether it has been told that its first replay is over.
    pub is_caught_up: bool,
}

impl<T: Topic> Actor for SubscriberActor<T> {
    type Context = Context<Self>;
}

impl<T: Topic> Handler<Instruction<T>> for SubscriberActor<T> {
    type Result = ();

    fn handle(&mut self, instruction: Instruction<T>, context: &mut Context<Self>) {
        match instruction {
            Instruction::Attached(replay) => {
                self.push(Item::Events(replay));
                if !std::mem::replace(&mut self.is_caught_up, true) {
                    self.push(Item::CaughtUp);
                }
            }
            Instruction::Deliver(run) => self.push(Item::Events(run)),
            Instruction::Marker(position) => self.push(Item::Marker(position)),
            Instruction::Heartbeat => self.push(Item::Heartbeat),
            Instruction::Close(closing) => self.push(Item::End(closing)),
            Instruction::Overflow { link, after } => {
                let start = match T::RESYNC {
                    Some(_) => Start::Skipped(after, Gap::Overflow),
                    None => Start::After(after),
                };
                self.rejoin(async move { Some((link, start)) }, context);
            }
            Instruction::ReadLog { link, reading } => {
                let page = read_page(link, reading, self.outbox.clone());
                self.rejoin(page, context);
            }
        }
    }
}

impl<T: Topic> SubscriberActor<T> {
    fn push(&self, item: Item<T>) {
        self.outbox.borrow_mut().push(item);
    }

    /// Joins the feed again at the position that `step` gives, once the outbox is empty. So a
    /// resync covers all that is lost until it is really sent, and the log is read no faster
    /// than the client reads.
    fn rejoin(
        &self,
        step: impl Future<Output = Option<(Link<T>, Start)>> + 'static,
        context: &mut Context<Self>,
    ) {
        let (outbox, feed) = (self.outbox.clone(), self.feed.clone());
        let relay = self.relay.sender();
        let rejoin = async move {
            let Some((link, start)) = step.await else { return };
            // No waker is needed: the subscription polls this actor whenever the outbox empties.
            poll_fn(|_| if outbox.borrow().is_empty() { Poll::Ready(()) } else { Poll::Pending })
                .await;
            feed.do_send(Command::Rejoin(Join { link, start, relay }));
        };
        context.wait(rejoin.into_actor(self));
    }
}

/// Queues the next page of the log. On an error the link is dropped, which closes the stream.
async fn read_page<T: Topic>(
    link: Link<T>,
    Reading { log, missing, ends_transaction, keep_alive }: Reading<T>,
    outbox: Rc<RefCell<Outbox<T>>>,
) -> Option<(Link<T>, Start)> {
    link.seat.progress.lock().detached_at = Some(missing.start);
    // Only the cursor's own event tells where its transaction ends.
    let after = missing.start.minus(usize::from(ends_transaction));
    let mut page = match log.read(after, missing.end, &link.seat.filter).await {
        Ok(Some(page)) => page,
        Ok(None) => return Some((link, Start::Skipped(missing.start, Gap::OutOfRange))),
        Err(error) => {
            tracing::error!(%error, "a subscriber's replay could not read the log");
            return None;
        }
    };
    let seen = page.entries.extract_if(.., |entry| entry.seq <= missing.start).next();
    let opening = seen.map_or(Opening::Continued, |seen| Opening::InTransaction(seen.commit));
    let spans = Span::matching(Span::of(page.entries), &*link.seat.filter);
    let run = Run::new(spans, page.through).with_opening(opening);
    let is_silent = {
        let mut progress = link.seat.progress.lock();
        progress.backlog.accept_replay(run.events);
        progress.detached_at = Some(page.through);
        // No relay sends keep-alives while a rare filter is taken through a long log.
        let since =
            progress.silent_since.take().filter(|_| run.events == 0).unwrap_or_else(Instant::now);
        let is_silent = since.elapsed() >= keep_alive;
        progress.silent_since = (!is_silent).then_some(since);
        is_silent
    };
    let mut outbox = outbox.borrow_mut();
    outbox.push(Item::Events(run));
    if is_silent {
        outbox.push(Item::Heartbeat);
        if T::MARKS_PROGRESS {
            outbox.push(Item::Marker(page.through));
        }
    }
    Some((link, Start::After(page.through)))
}
