//! Finds elements by their label or type, and by the values of their properties.

mod cache;
mod property_index;

pub use cache::Indexes;
pub use property_index::{Fingerprint, Keys, PropertyIndex, Shape};

pub use super::element::Class;
