//! Commits the small appends that arrive together as one, so that they share the log's lock and an
//! fsync.

use std::sync::Arc;

use graphfeed_actors::Seq;
use tokio::sync::OwnedSemaphorePermit;

use super::log::after_commit;
use super::{Appended, AuditLog};
use crate::problem::{Problem, Result};
use crate::storage::audit::NewRow;
use crate::storage::{Growth, commit_turn};

/// How many appends one tenant may have in the queue, if they are small.
const APPENDS_OF_ONE_TENANT: usize = 512;

pub struct SmallAppend {
    rows: Vec<NewRow>,
    bytes: usize,
    _turn: Option<OwnedSemaphorePermit>,
}

impl AuditLog {
    /// Commits and sends at least one row, all with new ids. They get consecutive seqs, of which it
    /// returns the first. A disconnect can't cancel it.
    pub(super) async fn commit_grouped(
        self: &Arc<Self>,
        rows: Vec<NewRow>,
        bytes: usize,
    ) -> Result<Seq> {
        let (log, events) = (self.clone(), rows.len());
        let _turn = commit_turn(events, bytes, APPENDS_OF_ONE_TENANT).await;
        let commit = async move |group| log.commit_group(group).await;
        let first = self.grouping.join(SmallAppend { rows, bytes, _turn }, events, commit).await;
        first.ok_or_else(|| Problem::internal("The append was interrupted."))?
    }

    async fn commit_group(&self, mut group: Vec<SmallAppend>) -> Vec<Result<Seq>> {
        let (mut rows, mut places) = (Vec::new(), Vec::new());
        for append in &mut group {
            places.push(rows.len());
            rows.append(&mut append.rows);
        }
        let first = self.commit_and_send(rows, group.iter().map(|it| it.bytes).sum()).await;
        places.into_iter().map(|place| first.clone().map(|first| first.plus(place))).collect()
    }

    async fn commit_and_send(&self, rows: Vec<NewRow>, bytes: usize) -> Result<Seq> {
        self.check_room(Growth::AuditEvents, bytes)?;
        let feed = self.feed();
        let (first, stored) = self.store.append_audit_rows(rows).await?;
        if stored.is_empty() || !self.send_if_next(&feed, stored).await {
            self.deliver(Appended::Rows).await.map_err(after_commit)?;
        }
        Ok(first)
    }
}
