//! The graph feed: its events, its filter, and its form on the wire.

mod change;
mod filter;
mod topic;

pub use change::{Change, Element, ElementId, Facts, Kind, Reason, Subject, Text};
pub use filter::{GraphFilter, InvalidFilter, MAX_FILTER_VALUES};
pub use topic::{GraphFeed, GraphTopic, write_json};
