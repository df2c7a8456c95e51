//! Erases audit events: a whole lane on request, and old events by `RetainDays`.
//!
//! Each erasure commits with an event in no lane. That event tells every node to empty its buffer,
//! and keeps the newest seq in the log, so that no seq is ever given out twice.

use std::sync::Arc;
use std::time::Duration;

use graphfeed_actors::graph::Text;
use graphfeed_actors::{Closing, Seq, Timestamp};

use super::{Appended, AuditLog, Content};
use crate::offload::uncancelled;
use crate::problem::{Problem, Result};
use crate::storage;
use crate::storage::audit::{Erasure, Fields, NO_LANE, StoredRow};
use crate::tenants::as_server;

pub const EXPIRED: Closing = Closing {
    title: "Audit events expired",
    status: 410,
    detail: "Events that this stream had yet to send have been erased. Reconnect with your last id.",
};
const NOTICE: &str = "events_erased";
/// The time between rounds of retention is a tenth of the shortest one, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The refusal of a cursor that has erased events after it.
pub fn expired(erased: Seq) -> Problem {
    let detail = format!(
        "Events after this cursor have been erased, the last of them at seq {erased}. Add \
         `erased={erased}` to the same request to get every event that is kept."
    );
    Problem { detail, erased: Some(erased.0), ..EXPIRED.into() }
}

pub(super) fn is_notice(row: &StoredRow) -> bool {
    // Every event that a client appends has a profile.
    let is_own = |fields: &Fields| {
        fields.event_type.as_deref() == Some(NOTICE) && fields.actor_profile.is_none()
    };
    row.lane == NO_LANE && is_own(row.fields())
}

impl AuditLog {
    /// Erases all that the lane has now, and returns the highest seq of that. The lane needn't be
    /// configured any more. A disconnect can't cancel it.
    pub async fn erase_lane(self: &Arc<Self>, lane: &str, credential: Option<Text>) -> Result<Seq> {
        let lane = match self.lanes().uuid_of(lane) {
            Ok(uuid) => uuid.to_owned(),
            Err(_) if self.store.audit_lanes().await?.iter().any(|uuid| uuid == lane) => {
                lane.into()
            }
            Err(cause) => return Err(Problem::invalid(format!("`lane`: {cause}."))),
        };
        let log = self.clone();
        uncancelled("erasure", as_server(async move { Ok(log.clear(lane, credential).await?) }))
            .await
    }

    async fn clear(&self, lane: String, credential: Option<Text>) -> storage::Result<Seq> {
        self.empty_parcels().await?;
        self.catch_up().await?;
        let newest = self.store.newest_audit_seq(&lane, self.feed().head().seq, None).await?;
        let through_seq = newest.unwrap_or_default();
        let record = Content::of_server("lane_erased", &lane, credential);
        let erasure =
            Erasure { lane, through_seq, through_time: Timestamp::now(), cleared_seq: through_seq };
        let erased = self.erase(&[erasure], vec![notice(), record]).await;
        erased.map(|()| through_seq).inspect_err(|_| self.has_erasing_to_do.notify_one())
    }

    /// Applies `RetainDays`, and finishes the erasures that a fault or a stop has interrupted.
    pub async fn run_erasing(self: Arc<Self>) {
        let mut is_finished = false;
        loop {
            let round = async {
                if !is_finished {
                    self.delete_all(&self.store.audit_erasures().await?).await?;
                }
                self.expire().await
            };
            let outcome = round.await;
            is_finished = outcome.is_ok();
            if let Err(error) = outcome {
                tracing::warn!(%error, "audit events that are due to be erased stay for now");
            }
            let pause = self.lanes().shortest_retention().map_or(LONGEST_PAUSE, |it| it / 10);
            tokio::select! {
                () = tokio::time::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)) => {}
                () = self.has_erasing_to_do.notified() => is_finished = false,
            }
        }
    }

    async fn expire(&self) -> storage::Result<()> {
        let lanes = self.lanes();
        if lanes.shortest_retention().is_none() {
            return Ok(());
        }
        self.refresh().await?;
        let (head, now, mut erasures) = (self.feed().head().seq, Timestamp::now(), Vec::new());
        for lane in self.store.audit_lanes().await? {
            let Some(retention) = lanes.retention(&lane) else { continue };
            let through_time = Timestamp(now.0 - retention.as_millis() as i64);
            let newest = self.store.newest_audit_seq(&lane, head, Some(through_time)).await?;
            let erasure =
                |through_seq| Erasure { lane, through_seq, through_time, cleared_seq: Seq(0) };
            erasures.extend(newest.map(erasure));
        }
        if erasures.is_empty() {
            return Ok(());
        }
        // If each old notice needed a new one, an idle log would never get rid of them.
        let needs_notice = erasures.iter().any(|it| it.lane != NO_LANE || it.through_seq == head);
        self.erase(&erasures, Vec::from_iter(needs_notice.then(notice))).await
    }

    async fn erase(&self, erasures: &[Erasure], events: Vec<Content>) -> storage::Result<()> {
        let mut appending = self.begin(Timestamp::now());
        let rows = events.into_iter().map(|content| appending.own_row(None, content)).collect();
        let store = self.store.freeing_space();
        let mut statements = store.audit_inserts(rows);
        statements.extend(erasures.iter().map(Erasure::statement));
        store.commit_repeatable(statements).await?;
        self.deliver(Appended::Rows).await?;
        self.delete_all(erasures).await
    }

    async fn delete_all(&self, erasures: &[Erasure]) -> storage::Result<()> {
        for erasure in erasures {
            self.store.delete_erased(erasure).await?;
        }
        Ok(())
    }
}

fn notice() -> Content {
    Content { event_type: Text::new_static(NOTICE), ..Content::default() }
}
