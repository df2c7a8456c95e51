//! The back end of a cluster. PostgreSQL holds all data, and its row locks alone order the writes.

mod abandoned;
pub mod address;
mod connection;
mod error;
mod fence;
mod pools;
mod requirements;
mod session;
mod unfinished;

use std::sync::Arc;

use address::Address;
use async_trait::async_trait;
use fence::Fence;
use pools::Pools;
use session::Session;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::database::{Cell, Committed, Dialect, Purpose, Transaction};
use super::schema;
use super::{Database, Result, Row, Statement, StorageError, health, statement};

const DIALECT: Dialect = Dialect {
    key: "BIGINT PRIMARY KEY",
    bytes: "BYTEA",
    merges_unions: false,
    by_index: |_| String::new(),
    has_costly_statements: true,
    defers_indexing: false,
    commits_of_one_tenant: 2,
};

const TABLES_ID: &str = "SELECT 'logs'::regclass::oid::text";
/// A dump that is restored in place makes new tables, and leaves connections open. This then fails
/// its transaction on the server, by a division by zero, so the commit can be sent right behind it.
const SAME_TABLES: &str = "SELECT 1 / count(*) FROM logs WHERE id = 0 AND tableoid::text = ?1";

pub struct Postgres {
    pools: Arc<Pools>,
    fence: Arc<Fence>,
    /// The id of the tables when they were opened. Restoring a dump in place changes it.
    tables_id: String,
}

impl Postgres {
    pub async fn open(url: &str) -> Result<Self> {
        let address = Address::parse(url).map_err(|error| {
            StorageError::Unavailable(format!("Cluster.PostgresUrl: {error:#}"))
        })?;
        let fence = Arc::<Fence>::default();
        let pools = Arc::new(Pools::new(address, fence.clone()));
        let tables_id = Self::upgrade(&pools).await.inspect_err(|_| pools.close())?;
        Ok(Self { pools, fence, tables_id })
    }

    /// Returns the id of the tables.
    async fn upgrade(pools: &Arc<Pools>) -> Result<String> {
        let mut session = Session::take(pools, &pools.commits).await?;
        // Nodes may start together, and there may be no table to lock yet.
        let lock = statement!("SELECT pg_advisory_xact_lock(hashtext('graphfeed'))::text");
        session.read(vec![statement!("BEGIN"), lock]).await?;
        let has_tables = requirements::check(&mut session).await?;
        let version = if has_tables { session.text(schema::READ_VERSION).await? } else { None };
        if let Some(steps) = schema::upgrade(version.as_deref(), &DIALECT)? {
            session.migrate(&steps).await?;
        }
        let tables_id = session.text(TABLES_ID).await?.unwrap_or_default();
        session.finish(Vec::new()).await.map(|_| tables_id)
    }

    /// The statements, behind the start of a transaction that may write.
    fn begin_with(&self, statements: impl IntoIterator<Item = Statement>) -> Vec<Statement> {
        let start = [statement!("BEGIN"), statement!(SAME_TABLES, self.tables_id.as_str())];
        start.into_iter().chain(statements).collect()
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
        Session::take(&self.pools, &self.pools.reads).await?.read_at_one_moment(statements).await
    }

    async fn commit(&self, statements: Vec<Statement>) -> Result<Committed> {
        unfinished::refuse_if_a_commit_is_overdue(&self.pools)?;
        let is_trial = statements.first().is_some_and(|first| first.purpose == Purpose::Trial);
        if is_trial {
            unfinished::refuse_if_the_standby_is_late(&self.pools, health::TRIAL_PATIENCE).await?;
        }
        let (pools, statements) = (self.pools.clone(), self.begin_with(statements));
        let commit = tokio::spawn(async move {
            let pool = if is_trial { &pools.trials } else { &pools.commits };
            Session::take(&pools, pool).await?.finish(statements).await
        });
        commit.await.map_err(|error| StorageError::InDoubt(error.to_string()))?
    }

    async fn commit_alone(&self, queue: usize, mut statement: Statement) -> Result<Committed> {
        unfinished::refuse_if_a_commit_is_overdue(&self.pools)?;
        statement.parameters.push(self.tables_id.as_str().into());
        let pool = self.pools.for_appends(queue);
        Session::take(&self.pools, pool).await?.commit_with(vec![statement]).await
    }

    async fn begin(
        &self,
        lock: Statement,
        read: Statement,
    ) -> Result<Option<(Box<dyn Transaction>, Vec<Row>)>> {
        unfinished::refuse_if_a_commit_is_overdue(&self.pools)?;
        let mut session = Session::take(&self.pools, &self.pools.locks).await?;
        let rows = session.read(self.begin_with([lock, read])).await?.pop().unwrap_or_default();
        Ok(Some((Box::new(session), rows)))
    }

    async fn superseded(&self) {
        self.fence.crossed().await;
    }

    async fn close(&self) {
        self.pools.close();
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
            Self::List(cells) => cells.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
