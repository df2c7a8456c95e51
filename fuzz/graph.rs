//! The part of the server's `graph` module that queries use.

#[path = "../src/graph/element.rs"]
mod element;
#[path = "../src/graph/properties.rs"]
mod properties;

pub use element::{Direction, Element, Ends};
pub use properties::Properties;
