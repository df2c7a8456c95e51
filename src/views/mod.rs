//! Live views: the part of a graph that a query selects, kept current in its clients.
//!
//! ```text
//! query ─▶ matching ─▶ contents ─▶ update ─▶ the namespace's feed of views ─▶ stream
//!             ▲
//!           upkeep ◀─ each new version of the graph
//! ```
//!
//! A namespace with open views has one [`host`], whose [`upkeep`] task compares each new version of
//! the graph with the last one that it saw. No writer waits for that task, and if it falls behind it
//! skips to the newest version. Equal queries share one [`view`].

mod catch_up;
mod contents;
mod host;
mod kept;
mod matching;
mod opening;
mod query;
mod seats;
mod service;
mod stream;
mod topic;
mod update;
mod upkeep;
mod view;

pub use opening::answer;
pub use query::{Parameters, Query, invalid};
pub use service::{ViewRequest, Views};
pub use stream::ViewStream;
