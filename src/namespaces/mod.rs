//! Namespaces. Each is one tenant's graph, the journal that stores it, and its feed.
//!
//! A write goes one way, and so do the imports:
//!
//! 1. [`commit`] queues it, and runs it on a copy of the namespace's state.
//! 2. [`journal`] stores it.
//! 3. The namespace's entry in the [`catalog`] then shows it to reads and to the feed, in one step.

pub mod catalog;
pub mod commit;
pub mod journal;
