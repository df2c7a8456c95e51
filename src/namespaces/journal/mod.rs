//! A namespace's journal: its log of transactions, its snapshots, its checkpoints, and the history
//! that its feed replays.
//!
//! A journal is volatile, local or shared. Only this folder knows how the three differ.

mod checkpoints;
mod codec;
mod compaction;
mod history;
mod images;
mod journals;
mod kind;
mod log;
mod packing;
mod recovery;
mod state;
pub mod stored;

pub use checkpoints::Checkpoint;
pub use codec::digest_of_events;
pub use journals::Journals;
pub use log::{CaughtUp, Journal, RoomToWrite};
pub use state::{Events, LoggedTransaction, State, Summary};
