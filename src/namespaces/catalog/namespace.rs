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

use graphfeed_actors::graph::GraphFeed;
use graphfeed_actors::{Closing, Epoch};
use parking_lot::{Mutex, MutexGuard};

use super::epochs::Epochs;
use super::published::{EntryVersion, Published};
use super::{Definition, Services};
use crate::namespaces::journal::{CaughtUp, Journal, State};
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::logs::{Head, SharedHead};
use crate::storage::{Lease, StorageError, Store};

pub struct Namespace {
    pub journal: Arc<Journal>,
    store: Arc<Store>,
    published: Mutex<Published>,
    /// The epoch that the stored entry had when the state was read. Another one means that the data
    /// has been restored since.
    stored_epoch: Epoch,
    /// A change to its entry may be stored that memory doesn't reflect.
    is_entry_in_doubt: AtomicBool,
    refreshing: Refresh<Problem>,
}

impl Namespace {
    pub(super) fn new(
        services: Arc<Services>,
        journal: Arc<Journal>,
        entry: EntryVersion,
        epochs: Epochs,
        state: State,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: services.store.clone(),
            stored_epoch: epochs.current,
            published: Published::new(services, journal.clone(), entry, epochs, state).into(),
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

    pub fn state(&self) -> Result<State> {
        Ok(self.published().state()?)
    }

    pub fn feed(&self) -> Result<GraphFeed> {
        Ok(self.published().feed()?.clone())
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

    pub fn compact_if_due(self: &Arc<Self>, state: &State) {
        self.journal.compact_if_due(state, || {
            let namespace = self.clone();
            move || namespace.state().ok()
        });
    }

    /// Afterwards, the namespace reflects all that any node had committed when this was called.
    pub async fn refresh(&self) -> Result<()> {
        let work = async {
            let shared_head = self.journal.shared_head().await?;
            if let Some(head) = self.check_entry(&self.store, shared_head).await?
                && self.is_behind(head)
            {
                let _turn = self.journal.turn().await;
                self.catch_up(&self.store, head).await?;
            }
            Ok(())
        };
        // Boxed, or every request of a single server would carry this future's size.
        self.store.follow_others(async { Box::pin(self.refreshing.run(work)).await }).await
    }

    /// The right to append, with all that came before in memory. The caller holds the turn.
    pub async fn lease(&self) -> Result<Lease> {
        let lease = self.journal.lease().await?;
        if lease.may_follow_another_node() || self.is_entry_in_doubt.load(Ordering::Acquire) {
            Box::pin(self.catch_up_to_write(&lease)).await?;
        }
        Ok(lease)
    }

    pub(super) fn is_behind(&self, head: Head) -> bool {
        self.journal.note_head(head);
        self.published().summary().is_ok_and(|summary| summary.head < head.point)
    }

    async fn catch_up_to_write(&self, lease: &Lease) -> Result<()> {
        let Some(head) = self.check_entry(lease.store(), lease.shared_head).await? else {
            return self.follow_entry(lease.store()).await;
        };
        self.catch_up(lease.store(), head).await?;
        if self.published().summary()?.head == head.point {
            return Ok(());
        }
        Err(StorageError::Damaged("the log lacks commits that this node has seen".into()).into())
    }

    /// Returns the head that other nodes have reached, if there are any. Fails unless the records up
    /// to that head belong to this namespace under its name.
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

    /// Takes up the stored entry. Fails if that ends this namespace.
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
    async fn catch_up(&self, store: &Store, head: Head) -> Result<()> {
        if !self.is_behind(head) {
            return Ok(());
        }
        self.feed()?.room().await;
        match self.journal.catch_up(store, self.state()?, head).await? {
            CaughtUp::Replayed(state, events) => _ = self.published().publish(state, events),
            CaughtUp::Recovered(state, head) => {
                self.check_entry(store, SharedHead::At(head)).await?;
                self.published().jump_to(state);
            }
        }
        Ok(())
    }
}
