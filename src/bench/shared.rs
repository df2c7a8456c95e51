//! What a load's publishers and subscribers share.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use tokio::sync::Semaphore;

use super::account::Score;
use super::{Plan, Target};

pub struct Shared<T: Target, A> {
    pub target: Rc<T>,
    pub plan: Plan,
    pub channels: Vec<T::Channel>,
    pub state: RefCell<State<A>>,
    /// Limits how many subscriptions wait for the server's answer at one time.
    pub opening: Semaphore,
    /// Holds publishers back to the pace of the slowest subscriber. Sending an event takes a
    /// permit, which comes back once every subscriber has that event.
    pub window: RefCell<Option<Rc<Semaphore>>>,
}

pub struct State<A> {
    pub account: A,
    pub score: Score,
    /// Subscriptions that the server has answered.
    pub subscribed: usize,
    /// Publishers that haven't finished.
    pub publishing: usize,
    /// When a commit was last answered, or an event delivered.
    pub last_progress: Instant,
}

impl<T: Target, A> Shared<T, A> {
    /// Waits until a commit may be sent. Returns false if the run ends first.
    pub async fn enter_window(&self) -> bool {
        let Some(window) = self.window.borrow().clone() else { return true };
        window.acquire_many(self.plan.batch).await.map(|permit| permit.forget()).is_ok()
    }

    /// Makes room for as many events as have reached all of their subscribers.
    pub fn free_window(&self, events: usize) {
        if let Some(window) = &*self.window.borrow() {
            window.add_permits(events);
        }
    }
}
