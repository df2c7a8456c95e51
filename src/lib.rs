//! A change feed server for graphs and audit logs.
//!
//! The `graphfeed` binary is the whole product. This library is for putting it inside an
//! actix-web app of your own:
//!
//! - [`feed_routes`] serves a [`GraphFeed`](actors::graph::GraphFeed) that your own graph
//!   publishes to. `examples/host.rs` shows it.
//! - [`Graphfeed`] is the whole server, with its storage and all its routes.
//!
//! [`client`] follows the feeds and the views of a running server.

mod access;
mod app;
mod audit;
mod backoff;
#[doc(hidden)]
pub mod bench;
#[doc(hidden)]
pub mod cli;
pub mod client;
mod cluster;
pub mod config;
mod convert;
mod fetch;
mod freeing;
mod graph;
mod grouping;
mod http;
mod json;
mod limits;
mod metrics;
mod namespaces;
mod offload;
mod problem;
mod refresh;
mod restore;
mod sources;
mod storage;
mod studio;
mod tenants;
mod threads;
mod upkeep;
mod views;

pub use app::Graphfeed;
pub use graphfeed_actors as actors;
pub use http::{WRITE_BUFFER_BYTES, feed_routes, tune_connection};
pub use problem::Problem;
