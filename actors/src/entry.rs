//! A numbered event.

use serde::{Deserialize, Serialize};

use crate::{Seq, Timestamp};

/// An event and its place in the feed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry<E> {
    /// The event's own number.
    pub seq: Seq,
    /// The number of the last event of its transaction.
    pub commit: Seq,
    /// When the transaction committed.
    pub time: Timestamp,
    /// What happened.
    pub event: E,
}

impl<E> Entry<E> {
    /// An event that is a transaction of its own.
    pub fn alone(seq: Seq, time: Timestamp, event: E) -> Self {
        Self { seq, commit: seq, time, event }
    }
}
