//! How bytes come and go: the listener, connections, bodies and streams. It knows no route.

pub mod body;
mod connection;
pub mod headers;
pub mod listener;
pub mod reply;
pub mod sse;
