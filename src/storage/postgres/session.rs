//! One pooled connection. Statements that belong together are sent together, in one round trip, and
//! each answer has a deadline.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::FuturesOrdered;
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, timeout};
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::Type;

use super::abandoned::Abandoned;
use super::error::no_answer;
use super::pools::{Pool, Pooled, Pools};
use crate::storage::database::{Cell, Committed, Transaction};
use crate::storage::{Result, Row, Statement, StorageError, statement};

/// A transaction's deadline grows by a second for each this many bytes that it has sent, since the
/// network, the disk and a standby must all take them in.
const BYTES_PER_EXTRA_SECOND: usize = 4 << 20;
const MOST_EXTRA_SECONDS: usize = 300;
/// A step from one format to the next may rewrite a whole table.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Session {
    connection: Option<Pooled>,
    pools: Arc<Pools>,
    state: State,
    sent_bytes: usize,
}

#[derive(Clone, Copy)]
enum State {
    Idle,
    /// A transaction may be open, so the connection must be rolled back before its next use.
    Open,
    /// A commit has been sent, and its answer has not come.
    Committing {
        due: Instant,
    },
}

/// Why a statement gave no result.
enum Failure {
    Error(tokio_postgres::Error),
    NoAnswer(Duration),
}

impl Session {
    pub async fn take(pools: &Arc<Pools>, pool: &Pool) -> Result<Self> {
        let connection = Some(pools.take(pool).await?);
        Ok(Self { connection, pools: pools.clone(), state: State::Idle, sent_bytes: 0 })
    }

    /// Whether the query finds a row. It runs on a connection of its own.
    pub async fn finds_any(pools: &Arc<Pools>, query: Statement) -> Result<bool> {
        let session = Self::take(pools, &pools.reads).await?;
        let rows = session.read_at_one_moment(vec![query]).await?;
        Ok(rows.iter().any(|rows| !rows.is_empty()))
    }

    /// Runs statements in a transaction that stays open.
    pub async fn read(&mut self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        self.state = State::Open;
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
        self.state = State::Idle;
        rows.pop();
        Ok(rows.split_off(1))
    }

    pub async fn text(&mut self, sql: &'static str) -> Result<Option<String>> {
        let row = self.read(vec![statement!(sql)]).await?.into_iter().flatten().next();
        row.map_or(Ok(None), |mut row| row.take())
    }

    /// Runs a script in the open transaction, with time for much work.
    pub async fn migrate(&self, sql: &str) -> Result<()> {
        let sql = format!("SET LOCAL statement_timeout = {}; {sql}", MIGRATION_TIMEOUT.as_millis());
        let script = self.connection().client.batch_execute(&sql);
        Ok(self.answer(MIGRATION_TIMEOUT + self.answer_timeout(), script).await?)
    }

    /// Runs the last statements and commits.
    pub async fn finish(self, mut statements: Vec<Statement>) -> Result<Committed> {
        statements.push(statement!("COMMIT"));
        self.commit_with(statements).await
    }

    /// Runs statements of which the last one commits.
    pub async fn commit_with(mut self, statements: Vec<Statement>) -> Result<Committed> {
        self.state = State::Open;
        let prepared = self.prepare(&statements).await?;
        self.state = State::Committing { due: Instant::now() + self.answer_timeout() };
        let doubt = |cause: String| Err(StorageError::InDoubt(cause));
        match self.execute(&prepared, &statements).await {
            Ok(outcomes) => {
                self.state = State::Idle;
                if self.connection().take_cancelled_wait() {
                    return doubt(
                        "PostgreSQL: the wait for the synchronous standby was cancelled".into(),
                    );
                }
                let changed = outcomes.iter().map(|(_, changed)| changed).sum();
                let last_query =
                    prepared.iter().zip(outcomes).rfind(|(it, _)| !it.columns().is_empty());
                Ok(Committed {
                    changed,
                    found: last_query.map(|(_, (rows, _))| rows).unwrap_or_default(),
                })
            }
            // If the server refused a statement, the COMMIT behind it rolls back. After any other
            // failure, the COMMIT may have run.
            Err(Failure::Error(error))
                if error
                    .as_db_error()
                    .is_some_and(|refusal| refusal.parsed_severity() == Some(Severity::Error)) =>
            {
                self.state = State::Open;
                Err(error.into())
            }
            Err(Failure::Error(error)) => doubt(StorageError::from(error).to_string()),
            Err(Failure::NoAnswer(waited)) => doubt(format!(
                "{} to a commit; check the server and its synchronous standby",
                no_answer(waited)
            )),
        }
    }

    async fn rows(&mut self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        let prepared = self.prepare(&statements).await?;
        let outcomes = self.execute(&prepared, &statements).await?;
        Ok(outcomes.into_iter().map(|(rows, _)| rows).collect())
    }

    async fn prepare(
        &mut self,
        statements: &[Statement],
    ) -> Result<Vec<tokio_postgres::Statement>> {
        let mut prepared = Vec::with_capacity(statements.len());
        for statement in statements {
            let (client, sql) = (&self.connection().client, in_dialect(statement));
            prepared.push(self.answer(self.answer_timeout(), client.prepare_cached(&sql)).await?);
        }
        self.sent_bytes += statements.iter().map(Statement::bytes).sum::<usize>();
        Ok(prepared)
    }

    /// The rows that each statement found, and how many it changed. Stops at the first failure.
    async fn execute(
        &self,
        prepared: &[tokio_postgres::Statement],
        statements: &[Statement],
    ) -> Result<Vec<(Vec<Row>, u64)>, Failure> {
        let client = &self.connection().client;
        // Each is sent when it is first polled, and they are polled in order.
        let runs = prepared.iter().zip(statements).map(async |(prepared, statement)| {
            let mut found =
                std::pin::pin!(client.query_raw(prepared, &statement.parameters).await?);
            let mut rows = Vec::new();
            while let Some(row) = found.try_next().await? {
                rows.push(cells(&row)?);
            }
            // The server counts the rows that a query finds as affected.
            let changed = found.rows_affected().filter(|_| rows.is_empty());
            Ok((rows, changed.unwrap_or(0)))
        });
        let mut runs = FuturesOrdered::from_iter(runs);
        let mut outcomes = Vec::with_capacity(statements.len());
        while let Some(outcome) =
            self.answer(self.answer_timeout(), async { runs.next().await.transpose() }).await?
        {
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    /// Waits for one answer, and retires all connections if the server is silent or read-only.
    async fn answer<T>(
        &self,
        answer_timeout: Duration,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Failure> {
        let Ok(answer) = timeout(answer_timeout, request).await else {
            tracing::warn!(error = %no_answer(answer_timeout), "a statement is given up");
            self.pools.retire_connections();
            return Err(Failure::NoAnswer(answer_timeout));
        };
        answer.map_err(|error| {
            if error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) {
                self.pools.retire_connections();
            }
            Failure::Error(error)
        })
    }

    fn answer_timeout(&self) -> Duration {
        let extra_seconds = (self.sent_bytes / BYTES_PER_EXTRA_SECOND).min(MOST_EXTRA_SECONDS);
        self.connection().answer_timeout + Duration::from_secs(extra_seconds as u64)
    }

    fn connection(&self) -> &Pooled {
        self.connection.as_ref().expect("it is only taken on drop")
    }
}

#[async_trait]
impl Transaction for Session {
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        self.read(statements).await
    }

    async fn commit(self: Box<Self>, statements: Vec<Statement>) -> Result<Committed> {
        self.finish(statements).await
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take_if(|_| !matches!(self.state, State::Idle))
        else {
            return;
        };
        let abandoned = Abandoned::new(connection);
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        match self.state {
            State::Committing { due } => {
                let pools = self.pools.clone();
                runtime.spawn(async move {
                    abandoned
                        .outwait_commit(&pools, due, |query| Self::finds_any(&pools, query))
                        .await;
                })
            }
            _ => runtime.spawn(abandoned.roll_back()),
        };
    }
}

impl From<Failure> for StorageError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Error(error) => error.into(),
            Failure::NoAnswer(waited) => no_answer(waited),
        }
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
