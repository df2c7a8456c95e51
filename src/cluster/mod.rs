//! Keeps a node up with what the other nodes commit.
//!
//! A node only ever learns from the log. Redis tells it when to look, and it looks once a second
//! anyway, so a lost message costs time and never an event.

mod follower;
mod news;
mod reopening;

pub use follower::Follower;
pub use news::News;
