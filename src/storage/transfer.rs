//! Moves a single server's data into a cluster's database.

use super::LogId;
use super::database::Cell;
use super::schema::TABLES;
use super::{Result, Statement, StorageError, Store, statement};

const PAGE_BYTES: usize = 1 << 20;

impl Store {
    /// Copies every row of a data directory, in one transaction. Returns how many there were.
    pub async fn copy_from(&self, directory: &Store) -> Result<usize> {
        let lease = self.lease(LogId::CATALOG).await?;
        if !lease.store().catalog_changes(0).await?.entries.is_empty() {
            let cause = "the database holds a cluster's data already; use an empty one, and start no node before the move";
            return Err(StorageError::Unavailable(cause.into()));
        }
        lease
            .store()
            .stage(vec![statement!("DELETE FROM logs"), statement!("DELETE FROM meta")])
            .await?;
        let mut copied = 0;
        for table in TABLES {
            let mut after = -1i64;
            loop {
                let page = statement!(
                    format!(
                        "SELECT rowid, * FROM {table} WHERE rowid > ?1 ORDER BY rowid LIMIT 1024"
                    ),
                    after
                );
                let read =
                    |row: &mut super::Row| Ok((row.take::<i64>()?, Vec::from_iter(&mut row.0)));
                let rows = directory.query(page.up_to_bytes(PAGE_BYTES), read).await?;
                let Some((last, _)) = rows.last() else { break };
                (after, copied) = (*last, copied + rows.len());
                lease
                    .store()
                    .stage(rows.into_iter().map(|(_, cells)| insert(table, cells)).collect())
                    .await?;
            }
        }
        lease.commit(Vec::new()).await.map(|_| copied)
    }
}

fn insert(table: &str, parameters: Vec<Cell>) -> Statement {
    let places = Vec::from_iter((1..=parameters.len()).map(|place| format!("?{place}"))).join(", ");
    Statement { parameters, ..statement!(format!("INSERT INTO {table} VALUES ({places})")) }
}
