//! HTTP. To add a route, write its handler in `handlers`, and give it a line in `routes`.
//!
//! A request arrives through `transport`. `mount` finds its route, and `admission` checks its
//! credential. The handler then gets it as a `Call`, calls one method, and renders the answer.

mod admission;
mod call;
mod conditions;
mod content;
mod cookie;
mod embed;
mod feed_request;
mod graph_reply;
mod guard;
mod handlers;
mod mount;
mod openapi;
mod query;
mod route;
mod routes;
mod shapes;
mod transport;

pub use embed::feed_routes;
pub use mount::bind;
pub use transport::listener::{WRITE_BUFFER_BYTES, tune_connection};
