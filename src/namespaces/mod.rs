//! Namespaces: each a graph, its log and its feed.
//!
//! A write goes one way. `writer` queues it, `group` runs it on a copy of the [`State`], the
//! records go to the log, and only then does [`Namespace::publish`] show it to reads and the feed.

mod analytics;
mod auditing;
mod bare_seqs;
mod catalog;
mod checkpoints;
mod compaction;
mod definition;
mod epochs;
pub mod external;
mod following;
mod group;
mod history;
mod image;
mod loading;
mod names;
mod namespace;
mod record;
mod state;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use catalog::{Catalog, DEFAULT_NAMESPACE};
pub use checkpoints::Checkpoint;
pub use definition::{AuditLane, Creation, Definition, FeedOverrides, Patch, Source};
use graphfeed_actors::Counters;
pub use loading::new_epochs;
pub use names::Admin;
pub use namespace::Namespace;
pub use state::State;
use tokio::sync::watch;
pub use writer::Written;

use crate::audit::AuditLog;
use crate::config::Settings;
use crate::metrics::Metrics;
use crate::storage::Store;

/// What all namespaces share.
pub struct Context {
    pub store: Arc<Store>,
    pub audit: Arc<AuditLog>,
    pub settings: watch::Receiver<Arc<Settings>>,
    /// False under `Durability.Volatile`, where commits skip the log.
    pub is_logged: bool,
    pub counters: Arc<Counters>,
    pub metrics: Arc<Metrics>,
    pub is_stopping: AtomicBool,
    /// In a cluster, a large write needs a permit.
    pub large_writes: tokio::sync::Semaphore,
}
