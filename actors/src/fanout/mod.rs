//! Matching events against filters, and putting them in the subscribers' mailboxes.

mod groups;
mod member;
mod pacer;
mod relay;

pub(crate) use relay::spawn_relay;
