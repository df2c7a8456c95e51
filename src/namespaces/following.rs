//! In a cluster: brings a namespace up to what other nodes have committed.

use graphfeed_actors::Closing;

use super::Namespace;
use super::namespace::recover;
use super::state::Events;
use crate::problem::Result;
use crate::storage::StorageError;
use crate::storage::images::Kind;
use crate::storage::logs::Head;

impl Namespace {
    /// Afterwards, the namespace reflects all that any node had committed when this was called.
    pub async fn refresh(&self) -> Result<()> {
        if !self.context.store.is_shared() {
            return Ok(());
        }
        let work = async {
            let head = self.context.store.head(self.log).await?.ok_or(Closing::DROPPED)?;
            if self.is_behind(head) {
                let _turn = self.turn.lock().await;
                self.catch_up(head).await?;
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

    /// The caller holds the turn.
    pub(super) async fn catch_up(&self, head: Head) -> Result<()> {
        if !self.is_behind(head) {
            return Ok(());
        }
        self.feed()?.room().await;
        let (store, state) = (&self.context.store, self.state()?);
        let events = Events::after(state.marks.head.seq);
        match state.replay(store, self.log, head.point, Some(events)).await {
            Ok((state, events)) => {
                self.publish(state, events.expect("replay gives them back")).map(drop)
            }
            // This node was away for so long that the log has been compacted past it.
            Err(StorageError::Damaged(_)) => {
                let snapshot = store.images(Kind::Snapshot, Some(self.log)).await?.pop();
                self.jump_to(recover(store, self.log, snapshot.as_ref(), head).await?);
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Before a write, with the turn and the log's lock held.
    pub(super) async fn catch_up_to_write(&self, head: Option<Head>) -> Result<()> {
        let head = head.ok_or(Closing::DROPPED)?;
        self.catch_up(head).await?;
        if self.state()?.marks.head == head.point {
            return Ok(());
        }
        let cause = "the database has lost commits that this node has seen; see \"Restoring\" in docs/cluster.md";
        Err(StorageError::Damaged(cause.into()).into())
    }
}
