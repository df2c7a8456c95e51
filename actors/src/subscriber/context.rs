//! The actix context that a `SubscriberActor` runs in.

use std::task::{self, Poll};

use actix::fut::LocalBoxActorFuture;
use actix::{Actor, ActorContext, ActorFuture, ActorState};

/// Holds the one future that the actor may be waiting for. Actix's own context also has a message
/// queue and room for ten futures, which would be a third of an idle subscriber's memory.
pub(super) struct SubscriberContext<A: Actor> {
    state: ActorState,
    awaited: Option<LocalBoxActorFuture<A, ()>>,
}

impl<A: Actor<Context = Self>> SubscriberContext<A> {
    pub fn new() -> Self {
        Self { state: ActorState::Running, awaited: None }
    }

    /// The actor gets no message until `future` has ended.
    pub fn wait(&mut self, future: impl ActorFuture<A, Output = ()> + 'static) {
        assert!(self.awaited.is_none(), "a subscriber waits for one thing at a time");
        self.awaited = Some(Box::pin(future));
    }

    /// Ready once the actor waits for nothing.
    pub fn poll_awaited(&mut self, actor: &mut A, task: &mut task::Context<'_>) -> Poll<()> {
        while let Some(mut future) = self.awaited.take() {
            if future.as_mut().poll(actor, self, task).is_pending() {
                self.awaited = Some(future);
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }
}

impl<A: Actor> ActorContext for SubscriberContext<A> {
    fn stop(&mut self) {
        (self.state, self.awaited) = (ActorState::Stopped, None);
    }

    fn terminate(&mut self) {
        self.stop();
    }

    fn state(&self) -> ActorState {
        self.state
    }
}
