//! Keeps recovery and disk use in proportion to the graph, by replacing old log with a snapshot.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{Namespace, State, image};
use crate::storage::images::Kind;
use crate::storage::logs::Point;
use crate::storage::{Result, Store};

/// The log of a small graph may cost this much on top, so that it isn't rewritten all the time.
const SLACK: usize = 256 << 10;
/// After a failure, such as a full disk.
const RETRY: Duration = Duration::from_secs(5);
/// How long the other nodes of a cluster get to read records that a snapshot has replaced.
const TIME_TO_FOLLOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Compaction {
    /// The part of [`State::replay_cost`] that the latest snapshot saves.
    saved: AtomicUsize,
    running: Arc<tokio::sync::Mutex<()>>,
}

impl Compaction {
    /// Waiting until recovery costs twice the graph keeps the cost of snapshots below that of
    /// the writes that cause them. A graph that only grows never needs one.
    fn is_due(&self, state: &State) -> bool {
        let recovery = state.replay_cost.saturating_sub(self.saved.load(Ordering::Relaxed));
        recovery > 2 * state.graph.weight() + SLACK
    }
}

impl Namespace {
    pub(super) fn compact_if_due(self: &Arc<Self>, state: &State) {
        if !self.context.is_logged || !self.compaction.is_due(state) {
            return;
        }
        let Ok(running) = self.compaction.running.clone().try_lock_owned() else { return };
        let namespace = self.clone();
        tokio::spawn(async move {
            let _running = running;
            while let Ok(state) = namespace.state()
                && namespace.compaction.is_due(&state)
            {
                if let Err(error) = namespace.compact(state).await {
                    let name = &namespace.definition().name;
                    tracing::warn!(namespace = ?name, %error, "the log could not be compacted");
                    tokio::time::sleep(RETRY).await;
                }
            }
        });
    }

    async fn compact(self: &Arc<Self>, state: State) -> Result<()> {
        let store = &self.context.store;
        let (head, saved) =
            (state.marks.head, state.replay_cost.saturating_sub(state.graph.weight()));
        // A small snapshot replaces a far larger log, so it may be written on a full disk.
        let writer =
            if state.graph.weight() < SLACK { store.freeing_space() } else { Store::clone(store) };
        image::stage(&writer, self.log, state)
            .await?
            .complete(Kind::Snapshot, head.position)
            .await?;
        self.compaction.saved.store(saved, Ordering::Relaxed);

        if !store.is_shared() {
            return self.prune(head).await;
        }
        // If this fails, the next compaction prunes those records too.
        let namespace = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(TIME_TO_FOLLOW).await;
            namespace.prune(head).await
        });
        Ok(())
    }

    /// Keeps what history needs of the records that the snapshot replaces.
    async fn prune(&self, snapshot: Point) -> Result<()> {
        let through = Point { seq: snapshot.seq.minus(self.history.length()), ..snapshot };
        self.history.note_pruned(through.seq);
        let store = self.context.store.freeing_space();
        // In a cluster this takes the row lock, and the turn keeps it to one waiter on this node.
        let turn = if store.is_shared() { Some(self.turn.lock().await) } else { None };
        store.raise_floor(self.log, through.seq).await?;
        drop(turn);
        store.prune(self.log, through).await?;
        if through == snapshot { Ok(()) } else { store.prune_eventless(self.log, snapshot).await }
    }
}
