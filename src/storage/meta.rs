//! The table of single values, such as the server's identity.

use super::{Result, Statement, StorageError, Store, statement};

impl Store {
    /// A value that is fixed at the first start, such as the server's identity.
    pub async fn constant(&self, key: &str, first_value: String) -> Result<String> {
        let insert = "INSERT INTO meta (key, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        let inserted = self.commit(vec![statement!(insert, key, first_value)]).await;
        match self.get(key).await? {
            // A full disk refuses the insert, which matters only at the first start.
            Some(value) => Ok(value),
            None => inserted.and(Err(StorageError::Damaged(format!("{key} is missing")))),
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<String>> {
        let read = statement!("SELECT value FROM meta WHERE key = ?1", key);
        self.query(read, |row| row.take()).await.map(|mut values| values.pop())
    }

    /// The keys that start with `folder/`, less that start, and their values.
    pub async fn list(&self, folder: &str) -> Result<Vec<(String, String)>> {
        let prefix = format!("{folder}/");
        let select = "SELECT key, value FROM meta WHERE substr(key, 1, length(?1)) = ?1";
        self.query(statement!(select, prefix.as_str()), |row| {
            Ok((row.take::<String>()?.split_off(prefix.len()), row.take()?))
        })
        .await
    }
}

/// Sets a value that [`Store::get`] reads.
pub fn put(key: &str, value: String) -> Statement {
    statement!(
        "INSERT INTO meta (key, value) VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2",
        key,
        value
    )
}

pub fn delete(key: &str) -> Statement {
    statement!("DELETE FROM meta WHERE key = ?1", key)
}
