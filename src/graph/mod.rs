//! The built-in property graph.

mod element;
mod import;
pub mod index;
pub mod input;
mod keys;
mod mirror;
mod mutation;
pub mod operations;
mod properties;
mod receipts;
pub mod render;
mod transaction;
mod typed;
mod version;

pub use element::{Direction, Element, Ends};
pub use import::{ID_KEY, Import, ImportReader, OWN_FORMAT, OWN_VERSION};
pub use keys::{check_new_key, embedding_keys};
pub use mirror::{HiddenColumn, MirrorState, Prepared, SourcePosition};
pub use mutation::{Mutation, Step};
pub use properties::Properties;
pub use receipts::{Digest, Receipt};
pub use transaction::{Budget, Transaction, not_found};
pub use version::{Difference, Graph};
