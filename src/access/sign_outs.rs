//! The sessions that were signed out. They are stored, so that every node and every later start
//! refuses their cookies.
//!
//! Each sign-out is one row that never changes, so nodes need no lock. For each holder, only the
//! rows of the newest [`SIGN_OUTS_PER_HOLDER`] sessions are kept. Once a holder has that many, the
//! oldest of them is its *cutoff*, and every earlier session counts as signed out too. So deleting
//! an older row never makes its cookie work again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use uuid::Uuid;

use super::clock::unix_time;
use super::session::{Holder, Session, SessionId};
use crate::limits::SIGN_OUTS_PER_HOLDER;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::{self, Statement, Store};

/// The rows' keys are `sign_out/<holder>/<session id>`. A row's value is the time until which it
/// is needed, in seconds since 1970.
const FOLDER: &str = "sign_out";
/// Changes with the rows, so that one small read tells whether a node is up to date.
const VERSION: &str = "sign_outs_version";

/// The pause between commits. Sign-outs share them, since any reader can sign in and out in a loop.
const COMMIT_PAUSE: Duration = Duration::from_millis(250);
const MOST_PER_COMMIT: usize = 256;
/// How often rows that are no longer needed are looked for, while nobody signs out.
const SWEEP_PERIOD: Duration = Duration::from_secs(600);

type PendingSignOut = (Session, oneshot::Sender<Result<()>>);

pub struct SignOuts {
    store: Arc<Store>,
    known: watch::Sender<EndedSessions>,
    reading: Refresh<Problem>,
    queue: mpsc::Sender<PendingSignOut>,
    /// `run_writer` takes this end of the queue. It is dropped when the writer stops, so later
    /// requests fail instead of waiting.
    unwritten: parking_lot::Mutex<Option<mpsc::Receiver<PendingSignOut>>>,
}

/// The signed-out sessions, as they were last read from storage.
#[derive(Default)]
pub struct EndedSessions {
    version: Option<String>,
    holders: HashMap<Holder, HolderRows>,
}

#[derive(Default)]
struct HolderRows {
    /// The latest session comes first.
    ids: Vec<SessionId>,
    /// The second at which the last of these sessions would have expired anyway.
    needed_until: u64,
}

impl SignOuts {
    pub async fn open(store: Arc<Store>) -> storage::Result<Self> {
        let (queue, unwritten) = mpsc::channel(MOST_PER_COMMIT);
        let sign_outs = Self {
            store,
            known: watch::Sender::default(),
            reading: Refresh::default(),
            queue,
            unwritten: Some(unwritten).into(),
        };
        sign_outs.read_changes().await?;
        Ok(sign_outs)
    }

    pub fn known(&self) -> watch::Ref<'_, EndedSessions> {
        self.known.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<EndedSessions> {
        self.known.subscribe()
    }

    /// Learns of every sign-out that another node has answered by now.
    pub async fn catch_up(&self) -> Result<()> {
        if self.store.is_shared() { self.refresh().await } else { Ok(()) }
    }

    /// Returns once the sign-out is stored, and this node refuses the session.
    pub async fn end(&self, session: Session) -> Result<()> {
        let (answer, answered) = oneshot::channel();
        // If the writer has stopped, this drops `answer`, which the next line reports.
        drop(self.queue.send((session, answer)).await);
        answered.await.unwrap_or_else(|_| Err(graphfeed_actors::Closing::SHUTTING_DOWN.into()))
    }

    pub async fn run_writer(&self) {
        let Some(mut unwritten) = self.unwritten.lock().take() else { return };
        loop {
            let mut batch = Vec::new();
            let arrival = unwritten.recv_many(&mut batch, MOST_PER_COMMIT);
            let _ = tokio::time::timeout(SWEEP_PERIOD, arrival).await;
            let (sessions, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            let outcome = self.write(&sessions).await;
            answers.into_iter().for_each(|answer| drop(answer.send(outcome.clone())));
            tokio::time::sleep(COMMIT_PAUSE).await;
        }
    }

    async fn write(&self, sessions: &[Session]) -> Result<()> {
        self.refresh().await?;
        let changes = self.known().changes(sessions, unix_time().as_secs());
        if changes.is_empty() {
            return Ok(());
        }
        // The version comes first, so that nodes wait for each other there and can't deadlock.
        let version = storage::put(VERSION, Uuid::new_v4().to_string());
        self.store.commit([version].into_iter().chain(changes).collect()).await?;
        self.refresh().await
    }

    async fn refresh(&self) -> Result<()> {
        self.reading.run(async { Ok(self.read_changes().await?) }).await
    }

    async fn read_changes(&self) -> storage::Result<()> {
        let version = self.store.get(VERSION).await?;
        if version != self.known().version {
            let holders = group_by_holder(self.store.list(FOLDER).await?)?;
            self.known.send_replace(EndedSessions { version, holders });
        }
        Ok(())
    }
}

impl EndedSessions {
    pub fn includes(&self, session: &Session) -> bool {
        self.cutoff(session.holder).is_some_and(|cutoff| session.id < cutoff)
            || self.holders.get(&session.holder).is_some_and(|rows| rows.ids.contains(&session.id))
    }

    /// All of the holder's sessions up to this one have ended.
    pub fn cutoff(&self, holder: Holder) -> Option<SessionId> {
        self.holders.get(&holder)?.ids.get(SIGN_OUTS_PER_HOLDER - 1).copied()
    }

    /// Adds rows for the sessions, and deletes those that are no longer needed.
    fn changes(&self, sessions: &[Session], now: u64) -> Vec<Statement> {
        let mut changes = Vec::new();
        for (holder, rows) in &self.holders {
            let is_signing_out = || sessions.iter().any(|session| session.holder == *holder);
            let kept = if rows.needed_until <= now {
                0
            } else if rows.ids.len() > SIGN_OUTS_PER_HOLDER && is_signing_out() {
                SIGN_OUTS_PER_HOLDER
            } else {
                continue;
            };
            changes.extend(rows.ids[kept..].iter().map(|id| storage::delete(&key(*holder, *id))));
        }
        for Session { holder, id, expires } in sessions {
            // The new row must last as long as those that were deleted to make room for it.
            let needed_until = self.holders.get(holder).map_or(0, |rows| rows.needed_until);
            changes.push(storage::put(&key(*holder, *id), needed_until.max(*expires).to_string()));
        }
        changes
    }
}

fn key(holder: Holder, id: SessionId) -> String {
    format!("{FOLDER}/{holder}/{id}")
}

fn group_by_holder(rows: Vec<(String, String)>) -> storage::Result<HashMap<Holder, HolderRows>> {
    let parse = |key: &str, value: &str| {
        let (holder, id) = key.split_once('/')?;
        Some((holder.parse().ok()?, id.parse().ok()?, value.parse().ok()?))
    };
    let mut holders = HashMap::<Holder, HolderRows>::new();
    for (key, value) in rows {
        let damaged = || storage::StorageError::Damaged(format!("{FOLDER}/{key} can't be read"));
        let (holder, id, needed_until) = parse(&key, &value).ok_or_else(damaged)?;
        let rows = holders.entry(holder).or_default();
        rows.ids.push(id);
        rows.needed_until = rows.needed_until.max(needed_until);
    }
    holders.values_mut().for_each(|rows| rows.ids.sort_unstable_by(|a, b| b.cmp(a)));
    Ok(holders)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: u64 = u64::MAX;

    fn session(holder: u128, id: usize, expires: u64) -> Session {
        Session { holder: Uuid::from_u128(holder), id: Uuid::from_u128(id as u128), expires }
    }

    async fn open() -> SignOuts {
        SignOuts::open(Arc::new(Store::in_memory(1 << 30).unwrap())).await.unwrap()
    }

    async fn row_count(sign_outs: &SignOuts) -> usize {
        sign_outs.store.list(FOLDER).await.unwrap().len()
    }

    #[actix_web::test]
    async fn rows_are_bounded_and_no_ended_session_comes_back() {
        let sign_outs = open().await;
        let soon = unix_time().as_secs() + 3600;
        let ended = Vec::from_iter(
            (1..=4 * SIGN_OUTS_PER_HOLDER)
                .map(|n| session(1, 2 * n, if n == 1 { NEVER } else { soon })),
        );
        for batch in ended.chunks(50) {
            sign_outs.write(batch).await.unwrap();
            assert!(row_count(&sign_outs).await <= SIGN_OUTS_PER_HOLDER + 50);
        }
        let known = sign_outs.known();
        assert!(ended.iter().all(|session| known.includes(session)));
        assert!(!known.includes(&session(1, 8 * SIGN_OUTS_PER_HOLDER - 1, soon)));
        assert!(!known.includes(&session(2, 1, soon)));
        assert!(known.changes(&[], soon).is_empty(), "the first session is still unexpired");
    }

    #[actix_web::test]
    async fn the_rows_of_expired_tokens_are_deleted() {
        let sign_outs = open().await;
        sign_outs.write(&[session(1, 1, 5), session(2, 2, NEVER)]).await.unwrap();
        assert_eq!(row_count(&sign_outs).await, 2);
        sign_outs.write(&[]).await.unwrap();
        assert_eq!(row_count(&sign_outs).await, 1);
        assert!(sign_outs.known().includes(&session(2, 2, NEVER)));
    }
}
