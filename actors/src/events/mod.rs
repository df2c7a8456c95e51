//! The forms that events take in memory, which the feed, the relays and the subscribers share.
//!
//! A publisher builds a [`Batch`], which stores its events in `Segment`s. From then on they are
//! passed by reference: a `Span` points at a part of a segment, and a `Run` is the spans that one
//! subscriber gets in one delivery.

mod batch;
mod in_flight;
mod run;
mod segment;

pub use batch::Batch;
pub(crate) use in_flight::{InFlightCount, InFlightGuard};
pub(crate) use run::{Continuity, Run};
pub(crate) use segment::{SEGMENT_EVENTS, Segment, Span};
