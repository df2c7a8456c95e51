//! The queue of all that a subscriber has yet to be sent.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Wake, Waker};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use super::backlog::Backlog;
use crate::events::{Meter, MeteredBytes, Run, Scale};
use crate::messages::{Mail, MailboxOverflow, MailboxSender, ToSubscriber};
use crate::{Seq, Topic};

/// A queue up to this long is usual. Only a longer one is charged to the meter and kept from
/// filling with notices.
const SHORT_QUEUE: usize = 8;

/// A `SubscriberActor`'s mailbox. It drains only as fast as the client reads, and its overflow
/// is what causes `resync(overflow)`. [`Backlog`] has the rule for when it overflows.
///
/// Actix's own queue can't hold the events: it counts messages and not events, and only a
/// running actor can take anything out of it. Here even a half-sent run stays in the mailbox, so
/// shedding frees all that a stalled subscriber holds, without the subscriber running.
pub(super) struct Mailbox<T: Topic> {
    /// Only the subscriber's own thread takes this lock while events flow. It is a lock because
    /// the `FeedActor` may end the stream or shed it from another thread.
    queue: Mutex<Queue<T>>,
    /// Copies of what `queue` says, so that an idle poll and the feed's status need no lock.
    is_empty: AtomicBool,
    queued_events: AtomicUsize,
    reader: AtomicWaker,
    /// The mailbox is also its actor's waker, so that an actor with nothing to do isn't polled.
    is_actor_awake: AtomicBool,
    /// Whether the subscription exists. It only changes under the lock.
    is_connected: AtomicBool,
}

pub(super) struct Queue<T: Topic> {
    pub mail: VecDeque<Mail<T>>,
    /// Counts the events in `mail` that haven't been sent.
    pub backlog: Backlog,
    /// Set from when the events after this seq were shed, until the subscriber joins again.
    shed_after: Option<Seq>,
    messages: Option<Box<Messages<T>>>,
    /// For the capacity of `mail`.
    charge: MeteredBytes,
}

/// What waits for the actor, oldest first. It is boxed, since there is hardly ever anything.
struct Messages<T: Topic>(VecDeque<ToSubscriber<T>>);

impl<T: Topic> Mailbox<T> {
    pub fn new(meter: &Arc<Meter>) -> Self {
        Self {
            queue: Mutex::new(Queue {
                mail: VecDeque::new(),
                backlog: Backlog::default(),
                shed_after: None,
                messages: None,
                charge: meter.charge(0),
            }),
            is_empty: AtomicBool::new(true),
            queued_events: AtomicUsize::new(0),
            reader: AtomicWaker::new(),
            is_actor_awake: AtomicBool::new(false),
            is_connected: AtomicBool::new(true),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty.load(Ordering::Acquire)
    }

    /// Wakes the task when more mail comes. Call it before [`Mailbox::is_empty`], or mail that
    /// comes between the two calls wakes nobody.
    pub fn wake_on_mail(&self, waker: &Waker) {
        self.reader.register(waker);
    }

    /// Whether the actor has been woken since the last call. Call [`Mailbox::wake_on_mail`] first.
    pub fn take_actor_wake(&self) -> bool {
        self.is_actor_awake.swap(false, Ordering::AcqRel)
    }

    pub fn take_message(&self) -> Option<ToSubscriber<T>> {
        let mut queue = self.queue.lock();
        let message = queue.messages.as_mut()?.0.pop_front();
        queue.messages.take_if(|messages| messages.0.is_empty());
        message
    }

    /// Drops the actor's messages, and all later ones. A message may hold the subscriber's address,
    /// which would keep this mailbox alive for good.
    pub fn disconnect(&self) {
        let mut queue = self.queue.lock();
        self.is_connected.store(false, Ordering::Relaxed);
        let messages = queue.messages.take();
        // Dropping an address takes the lock.
        drop(queue);
        drop(messages);
    }

    /// Discards all mail. The caller must end the stream or resync it, since events are lost.
    pub fn clear(&self) {
        self.with_queue(Queue::clear);
    }

    /// Where the subscriber must go on from, if it was shed. The mailbox then takes events again,
    /// so only the holder of the subscriber's address may call this.
    pub fn take_shed_position(&self) -> Option<Seq> {
        self.queue.lock().shed_after.take()
    }

    pub fn with_queue<V>(&self, work: impl FnOnce(&mut Queue<T>) -> V) -> V {
        let mut queue = self.queue.lock();
        let result = work(&mut queue);
        let slots = queue.mail.capacity();
        queue.charge.set(if slots > SHORT_QUEUE { slots * size_of::<Mail<T>>() } else { 0 });
        let (is_empty, events) = (queue.mail.is_empty(), queue.backlog.queued());
        assert!(!is_empty || events == 0, "an empty mailbox counts no events");
        self.is_empty.store(is_empty, Ordering::Release);
        self.queued_events.store(events, Ordering::Relaxed);
        result
    }

    fn wake_actor(&self) {
        self.is_actor_awake.store(true, Ordering::Release);
        self.reader.wake();
    }
}

impl<T: Topic> Wake for Mailbox<T> {
    fn wake(self: Arc<Self>) {
        self.wake_actor();
    }
}

impl<T: Topic> MailboxSender<T> for Mailbox<T> {
    fn deliver(&self, run: Run<T>, capacity: usize) -> Result<(), MailboxOverflow> {
        self.with_queue(|queue| {
            if queue.shed_after.is_some() {
                return Err(MailboxOverflow);
            }
            queue.backlog.accept_run(run.events, capacity)?;
            queue.push(Mail::Events(run));
            Ok(())
        })?;
        self.reader.wake();
        Ok(())
    }

    fn post(&self, mail: Mail<T>) {
        self.with_queue(|queue| {
            let is_shed = queue.shed_after.is_some();
            match &mail {
                // These would move the client's cursor over the events that were shed.
                Mail::Events(_) | Mail::CaughtUp | Mail::Marker(_) if is_shed => return,
                Mail::Events(replay) => queue.backlog.accept_replay(replay.events),
                Mail::Marker(_) | Mail::Heartbeat => queue.drop_notice_like(&mail),
                Mail::CaughtUp | Mail::End(_) => {}
            }
            queue.push(mail);
        });
        self.reader.wake();
    }

    fn tell(&self, message: ToSubscriber<T>) {
        let mut queue = self.queue.lock();
        if !self.is_connected() {
            // Dropping an address takes the lock.
            drop(queue);
            return drop(message);
        }
        let messages = queue.messages.get_or_insert_with(|| Box::new(Messages(VecDeque::new())));
        messages.0.push_back(message);
        drop(queue);
        self.wake_actor();
    }

    fn is_connected(&self) -> bool {
        self.is_connected.load(Ordering::Relaxed)
    }

    fn queued_events(&self) -> usize {
        self.queued_events.load(Ordering::Relaxed)
    }

    fn first_sheddable(&self) -> Option<Seq> {
        if self.queued_events() == 0 {
            return None;
        }
        self.queue.lock().runs().find_map(Run::first_sheddable)
    }

    fn keep_or_shed(&self, scale: &mut Scale) -> Option<Seq> {
        self.with_queue(|queue| {
            let weigh = |scale: &mut Scale| queue.runs().for_each(|run| run.weigh(scale));
            if scale.fits(queue.charge.bytes(), weigh) { None } else { queue.shed() }
        })
    }
}

impl<T: Topic> Queue<T> {
    pub fn clear(&mut self) {
        (self.mail, self.backlog) = (VecDeque::new(), Backlog::default());
    }

    /// An empty queue has no capacity, and most mail is sent before more comes.
    fn push(&mut self, mail: Mail<T>) {
        if self.mail.is_empty() {
            self.mail.reserve_exact(1);
        }
        self.mail.push_back(mail);
    }

    fn runs(&self) -> impl Iterator<Item = &Run<T>> {
        self.mail.iter().filter_map(|mail| match mail {
            Mail::Events(run) => Some(run),
            _ => None,
        })
    }

    /// Drops everything from the first event that may be shed, except for the stream's end.
    fn shed(&mut self) -> Option<Seq> {
        let (index, after) =
            self.mail.iter_mut().enumerate().find_map(|(index, mail)| match mail {
                Mail::Events(run) => Some((index, run.shed()?)),
                _ => None,
            })?;
        let end = self.mail.drain(index + 1..).find(|mail| matches!(mail, Mail::End(_)));
        self.mail.extend(end);
        self.mail.shrink_to_fit();
        self.backlog = Backlog::default();
        self.backlog.accept_replay(self.runs().map(Run::unsent_events).sum());
        self.shed_after = Some(after);
        Some(after)
    }

    /// Drops a recent notice that the new one makes needless. A stalled subscriber whose filter
    /// matches nothing never overflows, and would otherwise collect notices without end.
    fn drop_notice_like(&mut self, notice: &Mail<T>) {
        let length = self.mail.len();
        let is_like = |index: &usize| discriminant(&self.mail[*index]) == discriminant(notice);
        if length >= SHORT_QUEUE
            && let Some(index) = (length - 2..length).find(is_like)
        {
            self.mail.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Span;
    use crate::info::SubscriberInfo;
    use crate::messages::SubscriberAddress;
    use crate::testing::{Letters, run, segment};

    #[test]
    fn a_full_mailbox_refuses_live_events_but_takes_notices_and_replays() {
        let mailbox = Mailbox::new(&Arc::default());
        for after in 0..3 {
            assert_eq!(mailbox.deliver(run(after, "a"), 2), Ok(()));
        }
        assert_eq!(mailbox.deliver(run(3, "a"), 2), Err(MailboxOverflow));
        assert_eq!(mailbox.queued_events(), 3);
        mailbox.post(Mail::Heartbeat);
        mailbox.post(Mail::Events(run(3, "ab")));
        assert_eq!(mailbox.queued_events(), 5);
    }

    #[test]
    fn clearing_frees_the_events_without_the_reader() {
        let (mailbox, segment) = (Mailbox::new(&Arc::default()), segment(0, "ab"));
        mailbox.deliver(Run::new([Span::whole(segment.clone())], Seq(2)), 1).unwrap();
        mailbox.clear();
        assert_eq!(Arc::strong_count(&segment), 1);
        assert_eq!((mailbox.is_empty(), mailbox.queued_events()), (true, 0));
    }

    #[test]
    fn mail_wakes_the_reader() {
        struct Wakes(AtomicUsize);
        impl Wake for Wakes {
            fn wake(self: Arc<Self>) {
                self.0.fetch_add(1, Ordering::Relaxed);
            }
        }
        let (mailbox, wakes) =
            (Mailbox::<Letters>::new(&Arc::default()), Arc::new(Wakes(0.into())));
        mailbox.wake_on_mail(&wakes.clone().into());
        mailbox.post(Mail::Heartbeat);
        mailbox.wake_on_mail(&wakes.clone().into());
        mailbox.deliver(run(0, "a"), 1).unwrap();
        assert_eq!(wakes.0.load(Ordering::Relaxed), 2);
    }

    #[test]
    fn a_message_with_the_address_does_not_keep_a_disconnected_mailbox_alive() {
        let mailbox = Arc::new(Mailbox::<Letters>::new(&Arc::default()));
        let overflow = || {
            let info = Arc::new(SubscriberInfo::new(1, Arc::default(), None));
            SubscriberAddress { info, mailbox: mailbox.clone() }
                .hand_back(|address| ToSubscriber::MailboxOverflowed { address, after: Seq(0) });
        };
        overflow();
        assert_eq!((mailbox.is_connected(), Arc::strong_count(&mailbox)), (true, 2));
        mailbox.disconnect();
        overflow();
        assert_eq!((mailbox.is_connected(), Arc::strong_count(&mailbox)), (false, 1));
    }

    #[test]
    fn notices_do_not_pile_up() {
        let mailbox = Mailbox::<Letters>::new(&Arc::default());
        for seq in 0..100 {
            mailbox.post(Mail::Heartbeat);
            mailbox.post(Mail::Marker(Seq(seq)));
        }
        mailbox.with_queue(|queue| {
            assert_eq!(queue.mail.len(), SHORT_QUEUE);
            assert!(matches!(queue.mail.back(), Some(Mail::Marker(Seq(99)))));
        });
    }
}
