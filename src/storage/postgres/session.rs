//! One pooled connection. Statements that belong together are sent together, in one round trip.

use async_trait::async_trait;
use deadpool_postgres::{Object, Pool, PoolError};
use futures_util::TryStreamExt;
use futures_util::future::join_all;
use tokio_postgres::error::Severity;
use tokio_postgres::types::Type;

use crate::storage::database::{Cell, Transaction};
use crate::storage::{Result, Row, Statement, StorageError, statement};

pub struct Session {
    connection: Option<Object>,
    /// A transaction may be open, so the connection must be rolled back before its next use.
    is_open: bool,
}

type Outcome = Result<(Vec<Row>, u64), tokio_postgres::Error>;

impl Session {
    pub async fn take(pool: &Pool) -> Result<Self> {
        match pool.get().await {
            Ok(connection) => Ok(Self { connection: Some(connection), is_open: false }),
            Err(PoolError::Backend(error)) => Err(error.into()),
            Err(error) => Err(StorageError::Unavailable(format!("PostgreSQL: {error}"))),
        }
    }

    /// Statements of a transaction that stays open.
    pub async fn read(&mut self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        self.is_open = true;
        self.rows(statements).await
    }

    pub async fn read_at_one_moment(
        mut self,
        mut statements: Vec<Statement>,
    ) -> Result<Vec<Vec<Row>>> {
        if statements.len() == 1 {
            return self.rows(statements).await;
        }
        statements.insert(0, statement!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"));
        statements.push(statement!("COMMIT"));
        let mut rows = self.read(statements).await?;
        self.is_open = false;
        rows.pop();
        Ok(rows.split_off(1))
    }

    pub async fn text(&mut self, sql: &'static str) -> Result<Option<String>> {
        let row = self.read(vec![statement!(sql)]).await?.into_iter().flatten().next();
        row.map_or(Ok(None), |mut row| row.take())
    }

    pub async fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection().batch_execute(sql).await?)
    }

    /// Runs the last statements and commits. Returns how many rows they changed.
    pub async fn finish(mut self, mut statements: Vec<Statement>) -> Result<u64> {
        self.is_open = true;
        statements.push(statement!("COMMIT"));
        let changes = self.send(statements).await?.into_iter().map(|outcome| match outcome {
            Ok((_, changed)) => Ok(changed),
            // After such an error, the COMMIT rolls back. After any other, it may have run.
            Err(error)
                if error
                    .as_db_error()
                    .is_some_and(|refusal| refusal.parsed_severity() == Some(Severity::Error)) =>
            {
                Err(error.into())
            }
            Err(error) => Err(StorageError::InDoubt(StorageError::from(error).to_string())),
        });
        let changed = changes.sum::<Result<u64>>()?;
        self.is_open = false;
        Ok(changed)
    }

    async fn rows(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        self.send(statements).await?.into_iter().map(|outcome| Ok(outcome?.0)).collect()
    }

    /// Fails as a whole only if nothing was run.
    async fn send(&self, statements: Vec<Statement>) -> Result<Vec<Outcome>> {
        let connection = self.connection();
        let mut prepared = Vec::with_capacity(statements.len());
        for statement in &statements {
            prepared.push(connection.prepare_cached(&in_dialect(statement)).await?);
        }
        // Each is sent when it is first polled, and they are polled in order.
        let runs = prepared.iter().zip(&statements).map(async |(prepared, statement)| {
            let mut found =
                std::pin::pin!(connection.query_raw(prepared, &statement.parameters).await?);
            let mut rows = Vec::new();
            while let Some(row) = found.try_next().await? {
                rows.push(cells(&row)?);
            }
            Ok((rows, found.rows_affected().unwrap_or(0)))
        });
        Ok(join_all(Vec::from_iter(runs)).await)
    }

    fn connection(&self) -> &Object {
        self.connection.as_ref().expect("it is only taken on drop")
    }
}

#[async_trait]
impl Transaction for Session {
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        self.read(statements).await
    }

    async fn commit(self: Box<Self>, statements: Vec<Statement>) -> Result<u64> {
        self.finish(statements).await
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take().filter(|_| self.is_open) else { return };
        // Unless the rollback succeeds, the connection is closed and not reused.
        let unusable = Unusable(Some(connection));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(unusable.roll_back());
        }
    }
}

struct Unusable(Option<Object>);

impl Unusable {
    async fn roll_back(mut self) {
        if let Some(connection) = &self.0
            && connection.batch_execute("ROLLBACK").await.is_ok()
        {
            self.0 = None;
        }
    }
}

impl Drop for Unusable {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

fn in_dialect(statement: &Statement) -> String {
    let sql = statement.sql.replace('?', "$");
    let Some(limit) = statement.byte_limit else { return sql };
    // The server must apply the limit, or it would send every row that we then don't read.
    format!(
        "SELECT * FROM (SELECT *, SUM(octet_length(body)) OVER (ROWS UNBOUNDED PRECEDING) - octet_length(body) \
         AS bytes_before FROM ({sql}) AS found) AS counted WHERE bytes_before < {limit} ORDER BY bytes_before"
    )
}

fn cells(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(index).map(Cell::from),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index).map(Cell::from),
        _ => row.try_get::<_, Option<String>>(index).map(Cell::from),
    });
    Ok(Row(cells.collect::<Result<Vec<_>, _>>()?.into_iter()))
}
