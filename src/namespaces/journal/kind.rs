//! The three kinds of journal.

#[derive(Clone, Copy, PartialEq)]
pub enum JournalKind {
    /// Commits aren't stored. Checkpoints are, in a database that is in memory.
    Volatile,
    /// This process is the only one that writes the log.
    Local,
    /// The nodes of a cluster take turns at writing the log, and follow what the others wrote.
    Shared,
}
