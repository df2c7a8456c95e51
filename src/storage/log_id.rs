//! The ids under which records are stored.

use super::database::{Cell, FromCell, stored_as};

/// Names a log or an image. It is random, so nodes need not agree on a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LogId(pub i64);

stored_as!(LogId, Integer, |id: LogId| id.0, |id| Some(LogId(id)));

impl LogId {
    /// Has no records. Its position is the version of the catalog.
    pub const CATALOG: Self = Self(0);
    /// Has no records. An append to the audit log locks its row.
    pub const AUDIT: Self = Self(1);

    pub fn random() -> Self {
        Self(fastrand::i64(1 << 32..))
    }
}
