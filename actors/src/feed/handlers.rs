//! What the `FeedActor` does with each message.
//!
//! Every handler drains the inbox first. A publisher hands out an event's cursor as soon as the
//! event is in the inbox, so a client could otherwise resume from a cursor that the actor doesn't
//! know yet, or a stream could close without an event that was published before.

use actix::{ActorContext, Context, Handler};

use super::actor::{FeedActor, FeedState};
#[cfg(feature = "fault-injection")]
use crate::messages::Crash;
use crate::messages::{
    Close, Configure, DrainInbox, DropNamespace, GetStatus, HandOver, Join, PlanCatchUp,
    ReleaseBuffer, ReviewMemory, ShutDown, Subscribe, Unsubscribe,
};
use crate::{Closing, Topic};

impl<T: Topic> Handler<DropNamespace> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, _: DropNamespace, context: &mut Context<Self>) {
        self.drain_inbox();
        self.close_streams(Closing::DROPPED);
        context.stop();
    }
}

impl<T: Topic> Handler<ShutDown> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, _: ShutDown, context: &mut Context<Self>) {
        self.drain_inbox();
        self.close_streams(Closing::SHUTTING_DOWN);
        context.stop();
    }
}

impl<T: Topic> Handler<Close> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, Close(closing): Close, context: &mut Context<Self>) {
        self.drain_inbox();
        self.close_streams(closing);
        context.stop();
    }
}

impl<T: Topic> Handler<DrainInbox> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, _: DrainInbox, _: &mut Context<Self>) {
        self.drain_inbox();
    }
}

impl<T: Topic> Handler<Subscribe<T>> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, Subscribe(join, answer): Subscribe<T>, _: &mut Context<Self>) {
        self.drain_inbox();
        let admission = self.admit(&join.subscriber);
        match admission {
            Ok(()) => self.join(join),
            Err(closing) => join.subscriber.info.close(closing),
        }
        let _ = answer.send(admission);
    }
}

impl<T: Topic> Handler<Join<T>> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, join: Join<T>, _: &mut Context<Self>) {
        self.drain_inbox();
        self.join(join);
    }
}

impl<T: Topic> Handler<Unsubscribe> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, Unsubscribe(id): Unsubscribe, _: &mut Context<Self>) {
        self.drain_inbox();
        self.forget(id);
    }
}

impl<T: Topic> Handler<PlanCatchUp<T>> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, PlanCatchUp(resume_at, answer): PlanCatchUp<T>, _: &mut Context<Self>) {
        self.drain_inbox();
        let catch_up = self.check_enabled().and_then(|()| self.plan_catch_up(resume_at));
        let _ = answer.send(catch_up.map(|catch_up| (catch_up, self.head())));
    }
}

impl<T: Topic> Handler<GetStatus<T>> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, GetStatus(answer): GetStatus<T>, _: &mut Context<Self>) {
        self.drain_inbox();
        let _ = answer.send(Ok(self.status()));
    }
}

impl<T: Topic> Handler<Configure> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, Configure(settings): Configure, _: &mut Context<Self>) {
        self.drain_inbox();
        self.configure(settings);
    }
}

impl<T: Topic> Handler<ReleaseBuffer> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, _: ReleaseBuffer, _: &mut Context<Self>) {
        self.drain_inbox();
        self.release_buffer();
    }
}

impl<T: Topic> Handler<ReviewMemory> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, _: ReviewMemory, _: &mut Context<Self>) {
        self.drain_inbox();
        self.review_memory();
    }
}

impl<T: Topic> Handler<HandOver<FeedState<T>>> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, HandOver(successor): HandOver<FeedState<T>>, context: &mut Context<Self>) {
        self.drain_inbox();
        self.close_streams(Closing::DROPPED);
        let _ = successor.send(self.state());
        context.stop();
    }
}

#[cfg(feature = "fault-injection")]
impl<T: Topic> Handler<Crash> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, _: Crash, _: &mut Context<Self>) {
        self.drain_inbox();
        panic!("a fault was injected");
    }
}
