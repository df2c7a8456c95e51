//! The forms that events take in memory, which the feed, the relays and the subscribers share.
//!
//! A publisher builds a [`Batch`], which stores its events in `Segment`s. From then on they are
//! passed by reference: a `Span` points at a part of a segment, and a `Run` is the spans that one
//! subscriber gets in one delivery. The feed's `Meter` counts the memory that they take, and a
//! `Scale` tells which mailboxes keep too much of it alive.

mod batch;
mod chain;
mod in_flight;
mod meter;
mod packer;
mod piece;
mod run;
mod scale;
mod segment;

pub use batch::Batch;
pub(crate) use in_flight::{InFlightCount, InFlightGuard};
pub(crate) use meter::{Meter, MeteredBytes};
pub(crate) use packer::Packer;
pub(crate) use run::{Continuity, Run};
pub(crate) use scale::{Block, Scale};
pub(crate) use segment::{SEGMENT_BYTES, SEGMENT_EVENTS, Segment, Span};
