//! Opens a [`Store`] on each of the back ends.

use std::path::Path;

use super::{Result, Store, postgres, sqlite};

impl Store {
    pub fn open_directory(directory: &Path) -> Result<Self> {
        sqlite::Sqlite::open(directory).map(Self::new)
    }

    pub fn in_memory(limit_bytes: usize) -> Result<Self> {
        sqlite::Sqlite::in_memory(limit_bytes).map(Self::new)
    }

    pub async fn open_postgres(url: &str) -> Result<Self> {
        postgres::Postgres::open(url).await.map(Self::new)
    }
}
