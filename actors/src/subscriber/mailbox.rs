//! The queue of all that a subscriber has yet to be sent.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Waker;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use super::backlog::Backlog;
use crate::Topic;
use crate::events::Run;
use crate::messages::{Mail, MailboxOverflow, MailboxSender};

/// A `SubscriberActor`'s mailbox. It drains only as fast as the client reads, and its overflow
/// is what causes `resync(overflow)`. [`Backlog`] has the rule for when it overflows.
///
/// Actix's own queue can't hold the events: it counts messages and not events, and only a
/// running actor can take anything out of it. Here even a half-sent run stays in the mailbox, so
/// [`Mailbox::clear`] frees all that a stalled subscriber holds, without the subscriber running.
pub(super) struct Mailbox<T: Topic> {
    /// Only the subscriber's own thread takes this lock while events flow. It is a lock because
    /// the `FeedActor` may end the stream from another thread.
    queue: Mutex<Queue<T>>,
    /// Copies of what `queue` says, so that an idle poll and the feed's status need no lock.
    is_empty: AtomicBool,
    queued_events: AtomicUsize,
    reader: AtomicWaker,
}

pub(super) struct Queue<T: Topic> {
    pub mail: VecDeque<Mail<T>>,
    /// Counts the events in `mail` that haven't been sent.
    pub backlog: Backlog,
}

impl<T: Topic> Mailbox<T> {
    pub fn new() -> Self {
        Self {
            queue: Mutex::new(Queue::new()),
            is_empty: AtomicBool::new(true),
            queued_events: AtomicUsize::new(0),
            reader: AtomicWaker::new(),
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

    /// Discards all mail. The caller must end the stream or resync it, since events are lost.
    pub fn clear(&self) {
        self.with_queue(|queue| *queue = Queue::new());
    }

    pub fn with_queue<V>(&self, work: impl FnOnce(&mut Queue<T>) -> V) -> V {
        let mut queue = self.queue.lock();
        let result = work(&mut queue);
        let (is_empty, events) = (queue.mail.is_empty(), queue.backlog.queued());
        assert!(!is_empty || events == 0, "an empty mailbox counts no events");
        self.is_empty.store(is_empty, Ordering::Release);
        self.queued_events.store(events, Ordering::Relaxed);
        result
    }
}

impl<T: Topic> MailboxSender<T> for Mailbox<T> {
    fn deliver(&self, run: Run<T>, capacity: usize) -> Result<(), MailboxOverflow> {
        self.with_queue(|queue| {
            queue.backlog.accept_run(run.events, capacity)?;
            queue.mail.push_back(Mail::Events(run));
            Ok(())
        })?;
        self.reader.wake();
        Ok(())
    }

    fn post(&self, mail: Mail<T>) {
        self.with_queue(|queue| {
            if let Mail::Events(replay) = &mail {
                queue.backlog.accept_replay(replay.events);
            }
            queue.mail.push_back(mail);
        });
        self.reader.wake();
    }

    fn queued_events(&self) -> usize {
        self.queued_events.load(Ordering::Relaxed)
    }
}

impl<T: Topic> Queue<T> {
    pub fn new() -> Self {
        Self { mail: VecDeque::new(), backlog: Backlog::default() }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::task::Wake;

    use super::*;
    use crate::Seq;
    use crate::events::Span;
    use crate::testing::{Letters, run, segment};

    #[test]
    fn a_full_mailbox_refuses_live_events_but_takes_notices_and_replays() {
        let mailbox = Mailbox::new();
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
        let (mailbox, segment) = (Mailbox::new(), segment(0, "ab"));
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
        let (mailbox, wakes) = (Mailbox::<Letters>::new(), Arc::new(Wakes(0.into())));
        mailbox.wake_on_mail(&wakes.clone().into());
        mailbox.post(Mail::Heartbeat);
        mailbox.wake_on_mail(&wakes.clone().into());
        mailbox.deliver(run(0, "a"), 1).unwrap();
        assert_eq!(wakes.0.load(Ordering::Relaxed), 2);
    }
}
