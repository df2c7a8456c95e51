//! Finds the elements that a query selects, and keeps them current as the graph changes.
//!
//! It keeps sets of elements and never rows, since rows multiply at a hub. A pattern becomes a
//! [`plan`] that starts from its most selective part. The [`network`] holds what that plan reaches
//! in the graph, and [`layers`] marks the part of it that is in a whole match.

mod effort;
mod interest;
mod interests;
mod layers;
mod matcher;
mod network;
mod opening;
mod plan;
mod selection;
mod start;
#[cfg(test)]
mod tests;

pub use effort::{Effort, Interruption};
pub use interests::{Interests, ViewSlot};
pub use opening::open;
pub use selection::Selection;
