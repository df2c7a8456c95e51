//! One namespace's journal.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use graphfeed_actors::graph::GraphTopic;
use graphfeed_actors::{Log, Seq, Settings};
use tokio::sync::{Mutex, MutexGuard, SemaphorePermit};

use super::compaction::Compaction;
use super::disk_use::DiskMeter;
use super::history::{EpochHistory, History};
use super::kind::JournalKind;
use super::lock_room::LockRoom;
use super::{
    Checkpoints, Events, LoggedTransaction, Packing, SlowWrite, State, Summary, codec, recovery,
};
use crate::graph::Graph;
use crate::problem::Problem;
use crate::storage::images::Image;
use crate::storage::logs::{Head, Point, SharedHead};
use crate::storage::{Append, Lease, LogId, Result, StorageError, Store};
use crate::tenants::{Arrival, Reservation, Tenant, Ticket};

/// How much writers may log during one round of compaction, before they wait for its end.
const WRITERS_LEAD: usize = 32 << 20;

pub struct Journal {
    pub id: LogId,
    /// The ticket for work that is done on the tenant's behalf, outside of its requests.
    pub upkeep: Arc<Ticket>,
    pub(super) store: Arc<Store>,
    pub(super) disk_meter: DiskMeter,
    /// Held while a checkpoint is saved, since each save keeps a version of the graph alive.
    pub(super) saving: Mutex<()>,
    kind: JournalKind,
    history: Arc<History>,
    compaction: Arc<Compaction>,
    turn: Arc<Mutex<()>>,
    /// All journals of a server share it.
    lock_room: Arc<LockRoom>,
    /// Whether this node's last commit to a shared log met none of another node.
    is_written_only_here: AtomicBool,
}

/// A namespace after it has followed what other nodes logged.
pub struct Followed {
    pub summary: Summary,
    /// It is absent if it wasn't in memory, or if the records that it lacks are gone.
    pub graph: Option<Graph>,
    /// They are absent if they weren't asked for, or if some of them are gone.
    pub events: Option<Events>,
}

impl Journal {
    pub(super) fn new(
        kind: JournalKind,
        store: Arc<Store>,
        id: LogId,
        tenant: Arc<Tenant>,
        lock_room: Arc<LockRoom>,
    ) -> Self {
        let (history, turn) =
            (Arc::new(History::new(store.clone(), id)), Arc::<Mutex<()>>::default());
        Self {
            id,
            upkeep: Ticket::for_upkeep(tenant),
            disk_meter: DiskMeter::default(),
            saving: Mutex::default(),
            kind,
            compaction: Compaction::new(kind, store.clone(), id, history.clone(), turn.clone())
                .into(),
            store,
            history,
            turn,
            lock_room,
            is_written_only_here: false.into(),
        }
    }

    pub fn tenant(&self) -> &Arc<Tenant> {
        self.upkeep.tenant()
    }

    /// Whoever moves the namespace's state on holds this, from reading the state to publishing the
    /// next one. It orders the writers of this node, and a lease orders the nodes.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    /// The turn, if the graph and the buffer may leave memory now: nobody is moving the state on,
    /// and the journal can bring them back.
    pub fn turn_to_unload(&self) -> Option<MutexGuard<'_, ()>> {
        self.turn.try_lock().ok().filter(|_| self.kind != JournalKind::Volatile)
    }

    /// The right to append. The caller holds the turn.
    pub async fn lease(&self) -> Result<Lease> {
        self.store.lease(self.id).await
    }

    /// Whether [`Journal::try_append`] is likely to succeed. It is never so on a single server,
    /// where a lease costs nothing.
    pub fn is_written_only_here(&self) -> bool {
        self.is_written_only_here.load(Relaxed)
    }

    pub fn note_only_writer(&self, is_only_writer: bool) {
        self.is_written_only_here
            .store(is_only_writer && self.kind == JournalKind::Shared, Relaxed);
    }

    /// See [`Store::try_append`]. The caller holds the turn.
    pub async fn try_append(&self, append: Append) -> Result<bool> {
        self.store.try_append(append).await
    }

    /// In a cluster, a slow write first needs a permit from `LockRoom`, and this returns the wait
    /// for it. It is `None` on a single server. The caller must not hold a lease while it waits.
    pub fn room_for(
        &self,
        write: SlowWrite,
    ) -> Option<impl Future<Output = Result<SemaphorePermit<'_>>>> {
        (self.kind == JournalKind::Shared).then(|| self.lock_room.enter(write))
    }

    /// The records that store these transactions after `head`.
    pub fn pack(&self, head: Point, transactions: Vec<LoggedTransaction>) -> Packing {
        Packing::new(
            head,
            if self.kind == JournalKind::Volatile { Vec::new() } else { transactions },
        )
    }

    pub async fn shared_head(&self) -> Result<SharedHead> {
        self.store.shared_head(self.id).await
    }

    /// Takes note of what another node has pruned.
    pub fn note_head(&self, head: &Head) {
        self.history.note_pruned(head.floor);
    }

    /// To be called with each new summary, before the feed gets the events that lead to it.
    pub fn note_summary(&self, summary: &Summary) {
        if summary.last_skip.is_some() {
            self.history.note_skip(summary.last_skip);
        }
    }

    /// Goes from `known` to a head that another node has logged. It reads through `store`.
    pub async fn follow(
        &self,
        store: &Store,
        known: (Summary, Option<Graph>),
        head: &Head,
        wants_events: bool,
    ) -> Result<Followed> {
        let (after, summary) = (known.0.head.seq, codec::summary_of(head)?);
        let new_events = || wants_events.then(|| Events::after(after));
        if let (known, Some(graph)) = known {
            let start = (State { summary: known, graph }, new_events());
            match recovery::replay(store, self.id, start, head.point, |_| Ok(())).await {
                Ok((state, events)) => {
                    return Ok(Followed { summary, graph: Some(state.graph), events });
                }
                // The records have been pruned.
                Err(StorageError::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.note_summary(&summary);
        let mut events = new_events();
        while let Some(batch) = events.as_mut().filter(|batch| batch.head() < head.point.seq) {
            let page = self.history.page(store, batch.head(), head.point.seq).await?;
            if page.is_empty() {
                return Ok(Followed { summary, graph: None, events: None });
            }
            page.into_iter().for_each(|entry| batch.push_entry(entry));
        }
        Ok(Followed { summary, graph: None, events })
    }

    pub async fn latest_snapshot(&self) -> Result<Option<Image>> {
        self.store.latest_snapshot(self.id).await
    }

    /// Builds the graph as of `head`, from a snapshot that isn't newer than that. Its memory stays
    /// reserved until the reservation is dropped.
    pub async fn recover(
        &self,
        snapshot: Option<&Image>,
        head: &Summary,
    ) -> Result<(Graph, Reservation), Problem> {
        let mut reservation = Reservation::new(self.tenant().clone(), Arrival::Recovery);
        // Reserving all at once refuses before any work is done.
        reservation.resize(head.graph_bytes)?;
        let grown = |bytes: usize| reservation.resize(bytes.max(head.graph_bytes));
        let state = recovery::recover(&self.store, self.id, snapshot, head.head, grown).await?;
        let known = self.compaction.note_snapshot(snapshot)?;
        if snapshot.is_some() && self.store.has_records_through(self.id, known.head).await? {
            self.compaction.prune_later(known);
        }
        Ok((state.graph, reservation))
    }

    /// Starts to replace the log with a snapshot, if that is due. `latest` makes a function that
    /// gives the newest state, for as long as that is in memory.
    pub fn compact_if_due<F: Fn() -> Option<State> + Send + 'static>(
        &self,
        head: &Summary,
        latest: impl FnOnce() -> F,
    ) {
        if self.kind != JournalKind::Volatile && self.compaction.has_work(head) {
            self.compaction.start(self.upkeep.clone(), latest());
        }
    }

    /// Afterwards, storage has no value that this state lacks. The checkpoints go too. The caller
    /// must not hold the turn.
    pub async fn erase_all_before(&self, state: State) -> Result<(), Problem> {
        Checkpoints(self).delete_all().await?;
        if self.kind != JournalKind::Volatile {
            self.compaction.replace_log(state).await?;
        }
        Ok(self.store.erase_garbage().await?)
    }

    /// Waits if writers are too far ahead of compaction. The caller must not hold the turn.
    pub async fn keep_up_with(&self, head: &Summary) {
        let lead = self.disk_limit().map_or(WRITERS_LEAD, |quota| WRITERS_LEAD.min(quota / 8));
        self.compaction.keep_up_with(head, lead).await;
    }

    /// `None` if no quota limits it.
    pub fn disk_limit(&self) -> Option<usize> {
        self.tenant().quota().disk_bytes.filter(|_| self.kind != JournalKind::Volatile)
    }

    /// What the history and the checkpoints leave of the quota, if there is one. Old values in the
    /// log don't count against a write, since [`Journal::shrink_to`] removes them.
    pub async fn disk_for_graph(&self) -> Result<Option<usize>> {
        let Some(limit) = self.disk_limit() else { return Ok(None) };
        let taken = Box::pin(self.disk_meter.read(&self.store, self.id, &self.compaction)).await?;
        Ok(Some(limit.saturating_sub(taken)))
    }

    /// Removes history that is no longer wanted, and compacts early if the journal takes more than
    /// `limit`. The caller must not hold the turn.
    pub async fn shrink_to(
        &self,
        limit: usize,
        head: &Summary,
        latest: impl Future<Output = Result<State, Problem>>,
    ) -> Result<(), Problem> {
        let Some(room) = self.disk_for_graph().await? else { return Ok(()) };
        self.compaction.prune_unwanted_history().await?;
        // The minimum keeps a graph that fills its quota from getting a snapshot for each write.
        let most_waste = room.saturating_sub(head.graph_weight).max(limit / 64);
        if self.compaction.waste(head) > most_waste {
            self.compaction.round(Some(latest.await?), |_| most_waste).await?;
        }
        Ok(())
    }

    /// The stored events that the feed may replay, or `None` if the journal is volatile. `start` is
    /// the last seq of the epoch before the feed's own.
    pub fn history(&self, start: Seq) -> Option<Arc<dyn Log<GraphTopic>>> {
        let history = EpochHistory { history: self.history.clone(), start };
        (self.kind != JournalKind::Volatile).then(|| Arc::new(history) as _)
    }

    /// Makes this many events replayable, and returns the settings that the feed needs for that.
    pub fn keep_history(&self, events: usize, mut feed: Settings) -> Settings {
        match self.kind {
            JournalKind::Volatile => feed.buffer_size = feed.buffer_size.max(events),
            JournalKind::Local => self.history.keep(events, feed.buffer_size),
            // A client may come to a node that has just started, and has nothing in memory.
            JournalKind::Shared => self.history.keep(events.max(feed.buffer_size), 0),
        }
        feed
    }

    /// A shared journal's epoch is that of its log, so a fault of one node's feed doesn't end it.
    pub fn epoch_outlives_feed(&self) -> bool {
        self.kind == JournalKind::Shared
    }
}
