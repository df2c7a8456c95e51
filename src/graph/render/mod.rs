//! Elements and whole graphs as JSON.

mod answer;
mod element;

pub use answer::{Answer, Item};
