//! Readers of live views, and the test's own account of what each view has at each seq.

pub mod graph;
pub mod queries;
pub mod reader;
pub mod replay;
