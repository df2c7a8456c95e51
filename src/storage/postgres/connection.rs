//! One connection to a server that takes writes, with the settings that the guarantees need.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use deadpool_postgres::ClientWrapper;
use tokio_postgres::{AsyncMessage, Client};

use super::address::{Wire, describe};

/// These override the server's defaults:
///
/// - The feed's guarantees rest on `synchronous_commit`, on the isolation level, and on
///   `client_min_messages`, which lets through the warning that [`drive`] looks for.
/// - `idle_in_transaction_session_timeout` frees the locks of a node that froze.
/// - The planner's settings make it read a page of rows by walking their index in order, even while
///   the statistics are out of date.
/// - `lock_timeout` and `statement_timeout` get our defaults, unless the URL's `options` set them.
const SESSION_SETTINGS: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning;
    SET idle_in_transaction_session_timeout = '60s';
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SELECT set_config(name, CASE name WHEN 'lock_timeout' THEN '10s' ELSE '15s' END, false)
    FROM pg_settings WHERE name IN ('lock_timeout', 'statement_timeout')
        AND (source <> 'client' OR setting = '0')";

const STATE: &str = "
    SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool, pg_backend_pid(),
        setting::int8 FROM pg_settings WHERE name = 'statement_timeout'";

/// The time that a server gets, on top of `statement_timeout`, to report that timeout.
const GRACE: Duration = Duration::from_secs(2);

pub struct Connection {
    pub client: ClientWrapper,
    /// The server's process for this connection.
    pub backend: i64,
    /// How long the answer to one small statement may take.
    pub answer_timeout: Duration,
    notices: Arc<Notices>,
}

/// What the server has said outside of its answers.
#[derive(Default)]
struct Notices {
    is_read_only: AtomicBool,
    has_cancelled_wait: AtomicBool,
}

impl Connection {
    /// Refuses a server that takes no writes, since it may also lag behind the one that does.
    pub async fn accept(client: Client, wire: Wire) -> anyhow::Result<Self> {
        let notices = Arc::<Notices>::default();
        let client = ClientWrapper::new(client, tokio::spawn(drive(wire, notices.clone())));
        let state = async {
            client.batch_execute(SESSION_SETTINGS).await?;
            let row = client.query_typed_one(STATE, &[]).await?;
            Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, row.try_get(3)?))
        };
        let (is_standby, is_read_only, backend, milliseconds): (bool, bool, i32, i64) =
            state.await.map_err(|error| anyhow!(describe(error)))?;
        ensure!(!is_standby, "the server is a read-only standby, and a primary is needed");
        ensure!(!is_read_only, "the server is read-only, as default_transaction_read_only is on");
        let answer_timeout = Duration::from_millis(milliseconds.unsigned_abs()) + GRACE;
        Ok(Self { client, backend: backend.into(), answer_timeout, notices })
    }

    pub fn has_turned_read_only(&self) -> bool {
        self.notices.is_read_only.load(Ordering::Acquire)
    }

    /// Whether someone has cancelled a commit's wait for the synchronous standby, since the last
    /// call. The server reports such a commit as a success, with only a warning.
    pub fn take_cancelled_wait(&self) -> bool {
        self.notices.has_cancelled_wait.swap(false, Ordering::AcqRel)
    }
}

/// Moves messages until the connection ends. Requests that still wait for an answer then fail.
async fn drive(mut wire: Wire, notices: Arc<Notices>) {
    loop {
        let message = poll_fn(|context| {
            let message = wire.poll_message(context);
            // PostgreSQL 14 and later report a change of this setting with their next answer.
            if wire.parameter("default_transaction_read_only") == Some("on") {
                notices.is_read_only.store(true, Ordering::Release);
            }
            message
        });
        match message.await {
            // This warning has no code of its own, and its text may be translated. The driver
            // hands it over before the answer that follows.
            Some(Ok(AsyncMessage::Notice(notice)))
                if notice.routine() == Some("SyncRepWaitForLSN") =>
            {
                notices.has_cancelled_wait.store(true, Ordering::Release);
            }
            Some(Ok(_)) => {}
            Some(Err(error)) => {
                return tracing::warn!(error = %describe(error), "a connection to PostgreSQL broke");
            }
            None => return,
        }
    }
}
