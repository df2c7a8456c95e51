//! One entry of the catalog, and how it keeps up with its journal.
//!
//! A [`Namespace`] has one name for its whole life. A rename ends it as a drop would, and hands its
//! state to another. So whoever found it under the old name can neither see nor make a later write.
//!
//! The head of a log that other nodes write is always read together with the version of its catalog
//! entry. A node applies no record before it has applied that entry, so it sees each change to the
//! catalog in its place among the writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::OptionFuture;
use graphfeed_actors::graph::GraphFeed;
use graphfeed_actors::{Closing, Epoch};
use parking_lot::{Mutex, MutexGuard};

use super::epochs::Epochs;
use super::published::{EntryVersion, Published};
use super::{Definition, GraphAt, Services, Source};
use crate::namespaces::journal::{Journal, State, Summary};
use crate::offload::uncancelled;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::logs::{Head, SharedHead};
use crate::storage::{Lease, StorageError, Store};
use crate::tenants::Intent;

pub struct Namespace {
    pub journal: Arc<Journal>,
    store: Arc<Store>,
    published: Mutex<Published>,
    /// The epoch that the stored entry had when this was opened. If the stored epoch is ever a
    /// different one, the data has been restored since.
    stored_epoch: Epoch,
    /// Set if a change to its catalog entry was stored but couldn't be read back. The next write
    /// then reads the entry first.
    is_entry_in_doubt: AtomicBool,
    refreshing: Refresh<Problem>,
}

impl Namespace {
    pub(super) fn new(
        services: Arc<Services>,
        journal: Arc<Journal>,
        entry: EntryVersion,
        epochs: Epochs,
        summary: Summary,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: services.store.clone(),
            stored_epoch: epochs.current,
            published: Published::new(services, journal.clone(), entry, epochs, summary).into(),
            journal,
            is_entry_in_doubt: false.into(),
            refreshing: Refresh::default(),
        })
    }

    /// Ends this namespace, and returns the one that has its state and buffer under the new name.
    pub(super) fn rename(&self, entry: EntryVersion) -> Arc<Self> {
        Arc::new(Self {
            journal: self.journal.clone(),
            store: self.store.clone(),
            published: self.published().hand_over(entry).into(),
            stored_epoch: self.stored_epoch,
            is_entry_in_doubt: false.into(),
            refreshing: Refresh::default(),
        })
    }

    /// Don't hold the guard across an await.
    pub fn published(&self) -> MutexGuard<'_, Published> {
        self.published.lock()
    }

    pub fn definition(&self) -> Arc<Definition> {
        self.published().entry().definition.clone()
    }

    /// The graph, which is loaded if it isn't in memory.
    pub async fn graph(self: &Arc<Self>) -> Result<GraphAt> {
        if let Some(graph) = self.published().use_graph()? {
            return Ok(graph);
        }
        // If a disconnect cancelled the load, a client that gives up early would never be served.
        let namespace = self.clone();
        let load = self.journal.upkeep.clone().covers(async move {
            let _turn = namespace.journal.turn().await;
            namespace.load().await?;
            Ok(namespace.published().use_graph()?.expect("the turn keeps it in memory"))
        });
        uncancelled("load", Box::pin(load)).await
    }

    /// The whole state, whose graph is loaded if it isn't in memory.
    pub async fn state(self: &Arc<Self>) -> Result<State> {
        loop {
            self.graph().await?;
            if let Some(state) = self.published().state()? {
                return Ok(state);
            }
        }
    }

    pub fn feed(&self) -> Result<GraphFeed> {
        Ok(self.published().feed()?.clone())
    }

    /// Whether its graph or any of its events are in memory.
    pub fn is_resident(&self) -> bool {
        let has_events = self.published().started_feed().is_some_and(|feed| feed.held_bytes() > 0);
        has_events || self.journal.tenant().graph_bytes() > 0
    }

    pub(super) fn has_ended(&self) -> bool {
        self.published().summary().is_err()
    }

    /// Whether a stored entry with these epochs is about the data that this namespace holds.
    pub(super) fn holds_data_of(&self, epochs: &Epochs) -> bool {
        self.stored_epoch == epochs.current
    }

    pub(super) fn doubt_entry(&self) {
        self.is_entry_in_doubt.store(true, Ordering::Release);
    }

    pub fn compact_if_due(self: &Arc<Self>, head: &Summary) {
        self.journal.compact_if_due(head, || {
            let namespace = self.clone();
            move || namespace.published().state().ok().flatten()
        });
    }

    /// Frees what the journal has on disk beyond its quota, as far as that is waste. The caller must
    /// not hold the turn.
    pub async fn shrink_to_quota(self: &Arc<Self>) {
        let Some(limit) = self.journal.disk_limit() else { return };
        let Ok(head) = self.published().summary().cloned() else { return };
        if let Err(error) = Box::pin(self.journal.shrink_to(limit, &head, self.state())).await {
            tracing::warn!(log = self.journal.id.0, %error, "a log could not be compacted");
        }
        self.compact_if_due(&head);
    }

    /// Afterwards, the namespace reflects all that any node had committed when this was called.
    pub async fn refresh(&self) -> Result<()> {
        if !self.store.is_shared() {
            return Ok(());
        }
        // Boxed, or every request of a single server would carry this future's size.
        Box::pin(
            self.refreshing.run(async { self.follow(self.journal.shared_head().await?).await }),
        )
        .await
    }

    /// Catches up with a head that has been read from the log.
    pub(super) async fn follow(&self, head: SharedHead) -> Result<()> {
        if let Some(head) = self.check_entry(&self.store, head).await?
            && self.is_behind(&head)
        {
            let _turn = self.journal.turn().await;
            self.catch_up(&self.store, &head, Intent::Read).await?;
        }
        Ok(())
    }

    /// The right to append, and the state after all that came before. The caller holds the turn.
    pub async fn lease(self: &Arc<Self>) -> Result<(Lease, State)> {
        loop {
            if !self.published().has_graph() {
                Box::pin(self.load()).await?;
            }
            let lease = self.journal.lease().await?;
            if lease.may_follow_another_node() || self.is_entry_in_doubt.load(Ordering::Acquire) {
                Box::pin(self.catch_up_to_write(&lease)).await?;
            }
            // Catching up drops the graph if the records that it needs have been pruned. The loop
            // then loads it again.
            if let Some(state) = self.published().state()? {
                return Ok((lease, state));
            }
        }
    }

    pub(super) fn is_behind(&self, head: &Head) -> bool {
        self.journal.note_head(head);
        self.published().summary().is_ok_and(|summary| summary.head < head.point)
    }

    /// Brings the graph into memory, if it isn't there. The caller holds the turn.
    async fn load(self: &Arc<Self>) -> Result<()> {
        let mut failed = None;
        while self.published().state()?.is_none() {
            // The snapshot is looked up first, so that it isn't newer than the head.
            let snapshot = self.journal.latest_snapshot().await?;
            let head = self.check_entry(&self.store, self.journal.shared_head().await?).await?;
            OptionFuture::from(
                head.as_ref().map(|head| self.catch_up(&self.store, head, Intent::Read)),
            )
            .await
            .transpose()?;
            // A compaction may remove what is being read. Then there is a newer snapshot to try.
            let id = snapshot.as_ref().map(|snapshot| snapshot.id);
            if let Some((_, problem)) = failed.take().filter(|(tried, _)| *tried == id) {
                return Err(problem);
            }
            let summary = self.published().summary()?.clone();
            match self.journal.recover(snapshot.as_ref(), &summary).await {
                Ok((graph, _reservation)) => {
                    self.published().set_graph(Some(graph));
                    self.compact_if_due(&summary);
                }
                Err(problem) => failed = Some((id, problem)),
            }
        }
        Ok(())
    }

    async fn catch_up_to_write(&self, lease: &Lease) -> Result<()> {
        let Some(head) = self.check_entry(lease.store(), lease.shared_head.clone()).await? else {
            return self.follow_entry(lease.store()).await;
        };
        self.catch_up(lease.store(), &head, Intent::Write).await?;
        if self.published().summary()?.head == head.point {
            return Ok(());
        }
        Err(StorageError::Damaged("the log lacks commits that this node has seen".into()).into())
    }

    /// Returns the head that other nodes have reached, if there are any. Fails unless the records
    /// up to that head belong to this namespace under its name.
    async fn check_entry(&self, store: &Store, head: SharedHead) -> Result<Option<Head>> {
        let head = match head {
            SharedHead::NotShared => return Ok(None),
            SharedHead::Dropped => return Err(Closing::DROPPED.into()),
            SharedHead::At(head) => head,
        };
        if head.entry_version != Some(self.published().entry().version) {
            self.follow_entry(store).await?;
        }
        Ok(Some(head))
    }

    /// Reads the stored catalog entry and applies it. Fails if the namespace has been dropped,
    /// renamed or restored.
    async fn follow_entry(&self, store: &Store) -> Result<()> {
        let entry = store.catalog_entry(self.journal.id).await?.ok_or(Closing::DROPPED)?;
        let definition = Arc::new(Definition::parse(&entry.definition)?);
        if definition.name != self.definition().name {
            return Err(Closing::DROPPED.into());
        }
        if !self.holds_data_of(&Epochs::decode(&entry.epochs)?) {
            return Err(Closing::FAULTED.into());
        }
        self.published().redefine(EntryVersion { version: entry.version, definition });
        self.is_entry_in_doubt.store(false, Ordering::Release);
        Ok(())
    }

    /// The caller holds the turn.
    async fn catch_up(&self, store: &Store, head: &Head, intent: Intent) -> Result<()> {
        while self.is_behind(head) {
            let (known, feed) = {
                let published = self.published();
                let graph = published.state()?.map(|state| state.graph);
                // A namespace that had no records when it was opened has an empty graph. Replaying
                // onto that would load a graph that nobody on this node has asked for. An
                // external one stays empty, and its feed needs the records anyway.
                let feed = published.started_feed();
                let is_external = published.entry().definition.source == Source::External;
                let keeps_empty = intent == Intent::Write || (is_external && feed.is_some());
                let graph = graph.filter(|graph| graph.bytes() > 0 || keeps_empty);
                ((published.summary()?.clone(), graph), feed)
            };
            OptionFuture::from(feed.as_ref().map(GraphFeed::room)).await;
            let followed = self.journal.follow(store, known, head, feed.is_some()).await?;
            let mut published = self.published();
            // If a feed has started meanwhile, its events must be read too.
            if feed.is_some() || published.started_feed().is_none() {
                published.advance(followed);
            }
        }
        Ok(())
    }
}
