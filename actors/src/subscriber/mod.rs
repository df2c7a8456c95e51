//! One connection's side of a feed.
//!
//! A relay fills the subscriber's `Mailbox`, and the `Outbox` turns what is in it into bytes. The
//! `SubscriberActor` gets the subscriber back to a relay whenever none serves it. A
//! [`Subscription`] owns all three, and is the stream that the host polls.

mod actor;
mod backlog;
mod context;
mod mailbox;
mod outbox;
mod subscription;

pub use subscription::Subscription;
