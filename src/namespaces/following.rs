//! In a cluster: brings a namespace up to what other nodes have committed.
//!
//! A log's head is always read together with the version of its catalog entry. A node applies no
//! record before it has applied that entry, so it sees changes to the catalog in their place among
//! the writes.

use std::sync::atomic::Ordering;

use graphfeed_actors::Closing;

use super::epochs::Epochs;
use super::namespace::recover;
use super::state::Events;
use super::{Definition, Namespace};
use crate::problem::Result;
use crate::storage::images::Kind;
use crate::storage::logs::Head;
use crate::storage::{StorageError, Store, decode};

impl Namespace {
    /// Afterwards, the namespace reflects all that any node had committed when this was called.
    pub async fn refresh(&self) -> Result<()> {
        let store = &self.context.store;
        if !store.is_shared() {
            return Ok(());
        }
        let work = async {
            let head = self.check_entry(store, store.head(self.log).await?).await?;
            if self.is_behind(head) {
                let _turn = self.turn.lock().await;
                self.catch_up(store, head).await?;
            }
            Ok(())
        };
        // Boxed, or every request of a single server would carry this future's size.
        Box::pin(self.refreshing.run(work)).await
    }

    pub(super) fn is_behind(&self, head: Head) -> bool {
        self.history.note_pruned(head.floor);
        self.state().is_ok_and(|state| state.marks.head < head.point)
    }

    /// Before a write, with the turn and the log's lock held.
    pub(super) async fn catch_up_to_write(&self, store: &Store, head: Option<Head>) -> Result<()> {
        let head = self.check_entry(store, head).await?;
        self.catch_up(store, head).await?;
        if self.state()?.marks.head == head.point {
            return Ok(());
        }
        Err(StorageError::Damaged("the log lacks commits that this node has seen".into()).into())
    }

    /// Takes up the stored catalog entry. Fails if that ends this namespace.
    pub(super) async fn follow_entry(&self, store: &Store) -> Result<()> {
        let entry = store.catalog_entry(self.log).await?.ok_or(Closing::DROPPED)?;
        let definition = Definition::parse(&entry.definition)?;
        if definition.name != self.definition().name {
            return Err(Closing::DROPPED.into());
        }
        if decode::<Epochs>(&entry.epochs)?.current != self.stored_epoch {
            return Err(Closing::FAULTED.into());
        }
        self.redefine(entry.version, definition);
        self.is_entry_in_doubt.store(false, Ordering::Release);
        Ok(())
    }

    /// Returns the head if the records up to it belong to this namespace under its name.
    async fn check_entry(&self, store: &Store, head: Option<Head>) -> Result<Head> {
        let head = head.ok_or(Closing::DROPPED)?;
        if head.entry_version != Some(self.entry_version()) {
            self.follow_entry(store).await?;
        }
        Ok(head)
    }

    /// The caller holds the turn.
    async fn catch_up(&self, store: &Store, head: Head) -> Result<()> {
        if !self.is_behind(head) {
            return Ok(());
        }
        self.feed()?.room().await;
        let state = self.state()?;
        let events = Events::after(state.marks.head.seq);
        match state.replay(store, self.log, head.point, Some(events)).await {
            Ok((state, events)) => _ = self.publish(state, events.expect("replay gives them back")),
            // This node was away for so long that the log has been compacted past it.
            Err(StorageError::Damaged(_)) => {
                let snapshot = store.images(Kind::Snapshot, Some(self.log)).await?.pop();
                let head = self.check_entry(store, store.head(self.log).await?).await?;
                self.jump_to(recover(store, self.log, snapshot.as_ref(), head).await?);
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
