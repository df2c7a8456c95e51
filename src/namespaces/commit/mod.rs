//! The commit path, which every write to a namespace takes.

mod analytics;
mod auditing;
mod bare_seqs;
mod costs;
pub mod external;
mod group;
mod queue;
mod terms;
mod write;
mod writer;

pub use analytics::write_degrees;
pub use bare_seqs::vet_since;
pub use terms::{Idempotency, Outcome, Terms};
pub use write::Written;
pub use writer::Writer;
