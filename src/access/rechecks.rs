//! Keeps checking the caller of an open stream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};
use graphfeed_actors::Closing;
use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::watch;

use super::caller::{self, Caller};
use super::policy::Policy;
use super::sign_outs::{EndedSessions, SignOuts};

/// The tasks to wake when the policy changes. If each waited on the policy's channel instead, it
/// would take more memory, and a lock before every event that it sends.
#[derive(Default)]
pub(super) struct Waiting(Mutex<Slab<Waker>>);

impl Waiting {
    pub fn wake_all(&self) {
        self.0.lock().iter().for_each(|(_, waker)| waker.wake_by_ref());
    }
}

/// Yields the caller with what its credential grants now, and again whenever that may have changed.
/// An error is the reason to close the caller's stream.
pub struct Rechecks {
    caller: Caller,
    policy: watch::Receiver<Arc<Policy>>,
    registration: Registration,
    /// Only sessions and tokens have one.
    lapse: Option<Box<Lapse>>,
}

/// A place among the [`Waiting`].
struct Registration {
    waiting: Arc<Waiting>,
    key: usize,
    /// A copy of the one in that place, to compare without the lock.
    waker: Waker,
}

/// Waits for a credential to end while the policy stays the same.
struct Lapse {
    ended: watch::Receiver<EndedSessions>,
    next_check: BoxFuture<'static, ()>,
}

impl Rechecks {
    pub(super) fn new(
        caller: Caller,
        mut policy: watch::Receiver<Arc<Policy>>,
        waiting: Arc<Waiting>,
        sign_outs: &SignOuts,
    ) -> Self {
        policy.mark_changed();
        let can_lapse = caller.is_session() || caller.time_left().is_some();
        let lapse = can_lapse.then(|| {
            Box::new(Lapse { ended: sign_outs.subscribe(), next_check: async {}.boxed() })
        });
        Self { caller, policy, registration: Registration::new(waiting), lapse }
    }
}

impl Stream for Rechecks {
    type Item = Result<Caller, Closing>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { caller, policy, registration, lapse } = self.get_mut();
        // This comes first, so that a change after the check below wakes the task.
        registration.update(context.waker());
        let Ok(has_changed) = policy.has_changed() else { return Poll::Ready(None) };
        let may_have_lapsed =
            lapse.as_mut().is_some_and(|lapse| lapse.next_check.poll_unpin(context).is_ready());
        if !has_changed && !may_have_lapsed {
            return Poll::Pending;
        }
        let is_signed_out = lapse.as_mut().is_some_and(|lapse| lapse.check_sign_outs(caller));
        let renewed = policy.borrow_and_update().renew(caller).ok_or(caller::ACCESS_ENDED);
        Poll::Ready(Some(if is_signed_out { Err(caller::SIGNED_OUT) } else { renewed }))
    }
}

impl Registration {
    fn new(waiting: Arc<Waiting>) -> Self {
        let key = waiting.0.lock().insert(Waker::noop().clone());
        Self { waiting, key, waker: Waker::noop().clone() }
    }

    fn update(&mut self, waker: &Waker) {
        if !self.waker.will_wake(waker) {
            self.waiting.0.lock()[self.key] = waker.clone();
            self.waker = waker.clone();
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.waiting.0.lock().remove(self.key);
    }
}

impl Lapse {
    /// Returns whether the caller has signed out, and starts to wait for the next check.
    fn check_sign_outs(&mut self, caller: &Caller) -> bool {
        let is_signed_out = is_signed_out(caller, &self.ended.borrow_and_update());
        let (mut ended, caller) = (self.ended.clone(), caller.clone());
        let next_check = async move {
            tokio::select! {
                Ok(()) = ended.changed(), if caller.is_session() => {}
                () = tokio::time::sleep(caller.time_left().unwrap_or(Duration::MAX)) => {}
            }
        };
        // tokio's task budget could make the wait return `Pending` once it is over, and the stream
        // would then send an event after access has ended.
        self.next_check = tokio::task::unconstrained(next_check).boxed();
        is_signed_out
    }
}

pub(super) fn is_signed_out(caller: &Caller, ended: &EndedSessions) -> bool {
    caller.session.as_ref().is_some_and(|session| ended.includes(session))
}
