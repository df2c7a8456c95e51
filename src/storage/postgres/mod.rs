//! The shared back end: PostgreSQL is the record, and its row locks are the only arbiter.

mod connect;
mod fence;
mod session;

use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::Pool;
use fence::Fence;
use session::Session;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::database::{Cell, Transaction};
use super::schema::{self, Dialect};
use super::{Database, Result, Row, Statement, StorageError, statement};

const DIALECT: Dialect =
    Dialect { key: "BIGINT PRIMARY KEY", bytes: "BYTEA", merges_unions: false };

/// Three pools, so that those who wait for a row lock hold up neither reads nor other commits.
pub struct Postgres {
    locks: Pool,
    commits: Pool,
    reads: Pool,
    fence: Arc<Fence>,
}

impl Postgres {
    pub async fn open(url: &str) -> Result<Self> {
        let fence = Arc::<Fence>::default();
        let [locks, commits, reads] = connect::pools(url, [16, 4, 6], &fence)?;
        let postgres = Self { locks, commits, reads, fence };
        postgres.upgrade().await?;
        Ok(postgres)
    }

    async fn upgrade(&self) -> Result<()> {
        let mut session = Session::take(&self.commits).await?;
        // Nodes may start together, and there may be no table to lock yet.
        let lock = statement!("SELECT pg_advisory_xact_lock(hashtext('graphfeed'))::text");
        session.read(vec![statement!("BEGIN"), lock]).await?;
        let has_tables = session.text("SELECT to_regclass('meta')::text").await?.is_some();
        let version = if has_tables { session.text(schema::READ_VERSION).await? } else { None };
        if let Some(steps) = schema::upgrade(version.as_deref(), &DIALECT)? {
            session.script(&steps).await?;
        }
        session.finish(Vec::new()).await.map(drop)
    }
}

#[async_trait]
impl Database for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn query(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        Session::take(&self.reads).await?.read_at_one_moment(statements).await
    }

    async fn commit(&self, statements: Vec<Statement>) -> Result<u64> {
        let pool = self.commits.clone();
        let commit = tokio::spawn(async move {
            let statements = [statement!("BEGIN")].into_iter().chain(statements).collect();
            Session::take(&pool).await?.finish(statements).await
        });
        commit.await.map_err(|error| StorageError::InDoubt(error.to_string()))?
    }

    async fn begin(
        &self,
        lock: Statement,
        read: Statement,
    ) -> Result<Option<(Box<dyn Transaction>, Vec<Row>)>> {
        let mut session = Session::take(&self.locks).await?;
        let lock = Statement { sql: format!("{} FOR UPDATE", lock.sql).into(), ..lock };
        let rows =
            session.read(vec![statement!("BEGIN"), lock, read]).await?.pop().unwrap_or_default();
        Ok(Some((Box::new(session), rows)))
    }

    async fn superseded(&self) {
        self.fence.crossed().await;
    }

    async fn close(&self) {
        [&self.locks, &self.commits, &self.reads].into_iter().for_each(Pool::close);
    }
}

impl From<tokio_postgres::Error> for StorageError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(refusal) if *refusal.code() == SqlState::DISK_FULL => Self::Full,
            // Only the message, since the detail may quote a row.
            Some(refusal) => Self::Unavailable(format!("PostgreSQL: {}", refusal.message())),
            None => Self::Unavailable(format!("PostgreSQL: {:#}", anyhow::Error::from(error))),
        }
    }
}

impl ToSql for Cell {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut bytes::BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
