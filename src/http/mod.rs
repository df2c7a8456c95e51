//! HTTP. A handler parses its request, calls one method, and renders the answer.

mod audit;
mod body;
mod call;
mod connection;
mod elements;
mod embed;
mod feed;
mod headers;
mod mount;
mod namespaces;
mod openapi;
mod operations;
mod query;
mod reply;
mod route;
mod routes;
mod server;
mod session;
mod sse;
mod studio;
mod whole_graph;

pub use embed::feed_routes;
pub use server::{WRITE_BUFFER_BYTES, bind, tune_connection};
