//! PostgreSQL's failures, as storage errors.

use std::fmt::Display;
use std::time::Duration;

use tokio_postgres::error::SqlState;

use super::address;
use crate::storage::StorageError;

pub fn unavailable(cause: impl Display) -> StorageError {
    StorageError::Unavailable(format!("PostgreSQL: {cause:#}"))
}

pub fn no_answer(waited: Duration) -> StorageError {
    unavailable(format!("no answer within {} s", waited.as_secs()))
}

impl From<tokio_postgres::Error> for StorageError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::Full,
            // Only `SAME_TABLES` divides, and it fails in this way if the tables have been
            // replaced.
            Some(&SqlState::DIVISION_BY_ZERO) => unavailable(
                "the tables were replaced, as by a restore; when that is done, restart this node",
            ),
            Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                unavailable("another write has held a lock for longer than lock_timeout")
            }
            Some(&SqlState::QUERY_CANCELED) => unavailable(format!(
                "{}; it waited for a lock, or needs a longer statement_timeout in the URL's options",
                address::describe(error)
            )),
            _ => unavailable(address::describe(error)),
        }
    }
}
