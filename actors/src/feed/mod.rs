//! The publishing side: the [`Feed`] handle, and the `FeedActor` behind it.

mod actor;
mod buffer;
mod handle;
mod handlers;
mod inbox;
mod ring;
mod shedding;

pub use handle::Feed;
