//! How bytes come and go: the listener, connections, bodies and streams. It knows no route.

pub mod body;
pub mod connection;
mod crowding;
pub mod headers;
pub mod held_body;
pub mod listener;
pub mod reply;
pub mod sse;
mod takeover;
