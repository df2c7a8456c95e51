//! One namespace's journal.

use std::sync::Arc;

use graphfeed_actors::graph::GraphTopic;
use graphfeed_actors::{Log, Settings};
use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

use super::checkpoints::Checkpoints;
use super::compaction::Compaction;
use super::history::History;
use super::kind::Kind;
use super::{Events, LoggedTransaction, State, packing, recovery};
use crate::storage::logs::{Head, Point, Record, SharedHead};
use crate::storage::{Lease, LogId, Result, StorageError, Store};

pub struct Journal {
    pub id: LogId,
    kind: Kind,
    store: Arc<Store>,
    history: Arc<History>,
    compaction: Arc<Compaction>,
    turn: Arc<Mutex<()>>,
    /// All journals of a server share these permits.
    large_writes: Arc<Semaphore>,
}

/// The outcome of following what other nodes have logged.
pub enum CaughtUp {
    /// The new state, and the events that lead to it.
    Replayed(State, Events),
    /// This node was away for so long that the records it lacks are gone. The state was recovered
    /// from a snapshot, and reaches this head.
    Recovered(State, Head),
}

/// Held for as long as a large write runs.
pub struct RoomToWrite<'a> {
    _permit: SemaphorePermit<'a>,
}

impl Journal {
    pub(super) fn new(
        kind: Kind,
        store: Arc<Store>,
        id: LogId,
        head: Head,
        large_writes: Arc<Semaphore>,
    ) -> Self {
        let history = Arc::new(History::new(store.clone(), id, head.floor));
        let turn = Arc::<Mutex<()>>::default();
        let compaction = Compaction::new(kind, store.clone(), id, history.clone(), turn.clone());
        Self { id, kind, store, history, compaction: compaction.into(), turn, large_writes }
    }

    /// Whoever moves the namespace's state on holds this, from reading the state to publishing the
    /// next one. It orders the writers of this node, and a lease orders the nodes.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    /// The right to append. The caller holds the turn.
    pub async fn lease(&self) -> Result<Lease> {
        self.store.lease(self.id).await
    }

    /// If large writes need room of their own, this gives the wait for it. The caller must let go
    /// of its lease while it waits.
    pub fn room_for_large_write(&self) -> Option<impl Future<Output = RoomToWrite<'_>>> {
        (self.kind == Kind::Shared).then_some(async {
            RoomToWrite { _permit: self.large_writes.acquire().await.expect("it is never closed") }
        })
    }

    /// The records that store these transactions after `head`.
    pub fn pack(&self, head: Point, transactions: &[LoggedTransaction]) -> Vec<Record> {
        if self.kind == Kind::Volatile { Vec::new() } else { packing::pack(head, transactions) }
    }

    pub async fn shared_head(&self) -> Result<SharedHead> {
        self.store.shared_head(self.id).await
    }

    /// Takes note of what another node has pruned.
    pub fn note_head(&self, head: Head) {
        self.history.note_pruned(head.floor);
    }

    /// Brings `state` up to a head that another node has logged. It reads through `store`.
    pub async fn catch_up(&self, store: &Store, state: State, head: Head) -> Result<CaughtUp> {
        let events = Events::after(state.summary.head.seq);
        match recovery::replay(store, self.id, state, head.point, Some(events)).await {
            Ok((state, events)) => {
                Ok(CaughtUp::Replayed(state, events.expect("replay gives them back")))
            }
            Err(StorageError::Damaged(_)) => {
                let snapshot = store.latest_snapshot(self.id).await?;
                let head = store.head(self.id).await?.ok_or(StorageError::no_log(self.id))?;
                let state = recovery::recover(store, self.id, snapshot.as_ref(), head.point);
                Ok(CaughtUp::Recovered(state.await?, head))
            }
            Err(error) => Err(error),
        }
    }

    /// Starts to replace the log with a snapshot, if that is due. `latest` gives the newest state,
    /// for as long as the namespace lives.
    pub fn compact_if_due<F: Fn() -> Option<State> + Send + 'static>(
        &self,
        state: &State,
        latest: impl FnOnce() -> F,
    ) {
        if self.kind != Kind::Volatile && self.compaction.is_due(state) {
            self.compaction.start(latest());
        }
    }

    pub fn checkpoints(&self) -> Checkpoints<'_> {
        Checkpoints { store: &self.store, owner: self.id }
    }

    pub fn history(&self) -> Arc<dyn Log<GraphTopic>> {
        self.history.clone()
    }

    /// Makes this many events replayable, and returns the settings that the feed needs for that.
    pub fn keep_history(&self, events: usize, mut feed: Settings) -> Settings {
        match self.kind {
            Kind::Volatile => feed.buffer_size = feed.buffer_size.max(events),
            Kind::Local => self.history.set_length(events),
            // A client may come to a node that has just started, and has nothing in memory.
            Kind::Shared => self.history.set_length(events.max(feed.buffer_size)),
        }
        feed
    }

    /// A shared journal's epoch is that of its log, so a fault of one node's feed doesn't end it.
    pub fn epoch_outlives_feed(&self) -> bool {
        self.kind == Kind::Shared
    }
}
