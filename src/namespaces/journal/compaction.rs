//! Keeps recovery and disk use in proportion to the graph, by replacing old log with a snapshot.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;

use super::history::History;
use super::kind::Kind;
use super::{State, images};
use crate::storage::images::Kind as ImageKind;
use crate::storage::logs::Point;
use crate::storage::{LogId, Result, Store};

/// The log of a small graph may cost this much on top, so that it isn't rewritten all the time.
const SLACK: usize = 256 << 10;
/// The pause after a failure, such as a full disk.
const RETRY: Duration = Duration::from_secs(5);
/// How long the other nodes of a cluster get to read records that a snapshot has replaced.
const TIME_TO_FOLLOW: Duration = Duration::from_secs(60);

pub struct Compaction {
    kind: Kind,
    store: Arc<Store>,
    log: LogId,
    history: Arc<History>,
    /// The journal's turn.
    turn: Arc<Mutex<()>>,
    /// The part of [`State::replay_cost`] that the latest snapshot saves.
    saved: AtomicUsize,
    running: Arc<Mutex<()>>,
}

impl Compaction {
    pub fn new(
        kind: Kind,
        store: Arc<Store>,
        log: LogId,
        history: Arc<History>,
        turn: Arc<Mutex<()>>,
    ) -> Self {
        Self { kind, store, log, history, turn, saved: 0.into(), running: Arc::default() }
    }

    /// Waiting until recovery costs twice the graph keeps the cost of snapshots below that of
    /// the writes that cause them. A graph that only grows never needs one.
    pub fn is_due(&self, state: &State) -> bool {
        let recovery = state.replay_cost.saturating_sub(self.saved.load(Ordering::Relaxed));
        recovery > 2 * state.graph.weight() + SLACK
    }

    /// Compacts in a task of its own until that is no longer due, unless one is running already.
    pub fn start(self: &Arc<Self>, latest: impl Fn() -> Option<State> + Send + 'static) {
        let Ok(running) = self.running.clone().try_lock_owned() else { return };
        let this = self.clone();
        tokio::spawn(async move {
            let _running = running;
            while let Some(state) = latest().filter(|state| this.is_due(state)) {
                if let Err(error) = this.compact(state).await {
                    tracing::warn!(log = this.log.0, %error, "a log could not be compacted");
                    tokio::time::sleep(RETRY).await;
                }
            }
        });
    }

    async fn compact(self: &Arc<Self>, state: State) -> Result<()> {
        let (head, weight) = (state.summary.head, state.graph.weight());
        let saved = state.replay_cost.saturating_sub(weight);
        // A small snapshot replaces a far larger log, so it may be written on a full disk.
        let store = if weight < SLACK { self.store.freeing_space() } else { (*self.store).clone() };
        let staging = images::stage(&store, self.log, state).await?;
        staging.complete(ImageKind::Snapshot, head.position).await?;
        self.saved.store(saved, Ordering::Relaxed);

        if self.kind != Kind::Shared {
            return self.prune(head).await;
        }
        // If this fails, the next compaction prunes those records too.
        let this = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(TIME_TO_FOLLOW).await;
            this.prune(head).await
        });
        Ok(())
    }

    /// Deletes the records that the snapshot replaces, but for those that history needs.
    async fn prune(&self, snapshot: Point) -> Result<()> {
        let through = Point { seq: snapshot.seq.minus(self.history.length()), ..snapshot };
        self.history.note_pruned(through.seq);
        let store = self.store.freeing_space();
        // Raising a shared floor takes the row lock. With the turn, this node has one waiter for it.
        let turn = if self.kind == Kind::Shared { Some(self.turn.lock().await) } else { None };
        store.raise_floor(self.log, through.seq).await?;
        drop(turn);
        store.prune(self.log, through).await?;
        if through == snapshot { Ok(()) } else { store.prune_eventless(self.log, snapshot).await }
    }
}
