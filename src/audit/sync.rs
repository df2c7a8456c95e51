//! What this server does for a peer that pushes or pulls.

use std::collections::HashMap;

use graphfeed_actors::graph::Text;
use graphfeed_actors::{Seq, Timestamp};
use sha2::{Digest, Sha256};

use super::{AuditFilter, AuditLog, PeerEvent};
use crate::json::Object;
use crate::problem::{Problem, Result};
use crate::storage::audit::{NewRow, Page, Selection};

/// The lane and the time of each of a peer's events.
pub struct Arrivals(Vec<(String, Timestamp)>);

/// `credential` is that of the peer, if it brought the events itself.
pub fn peer_rows(
    events: Vec<Object<PeerEvent>>,
    credential: Option<&Text>,
) -> Result<(Vec<NewRow>, Arrivals), String> {
    let arrivals = Arrivals(events.iter().filter_map(|Object(event)| event.arrival()).collect());
    let row = |(index, Object(event)): (usize, Object<PeerEvent>)| {
        event.into_row(credential).map_err(|cause| format!("[{index}]: {cause}"))
    };
    Ok((events.into_iter().enumerate().map(row).collect::<Result<_, _>>()?, arrivals))
}

impl AuditLog {
    /// The events after a bookmark, and the next bookmark.
    pub async fn pull(
        &self,
        filter: &AuditFilter,
        bookmark: Option<&str>,
        limit: usize,
    ) -> Result<(Page, String)> {
        self.refresh().await?;
        let selection = filter.selection();
        let mut after = Seq(0);
        if let Some(bookmark) = bookmark.filter(|bookmark| !bookmark.is_empty()) {
            let parts = bookmark.split_once('.');
            let Some((Ok(seq), rest)) = parts.map(|(seq, rest)| (seq.parse(), rest)) else {
                return Err(Problem::invalid("`bookmark` is not one that a pull gave."));
            };
            if self.is_bookmark_valid(seq, rest, &selection).await? {
                after = seq;
            }
        }
        let mut unread = self.seqs_after(after);
        let page = self.read(&selection, &mut unread, limit).await?;
        let log_id = self.store.audit_log_id(unread.start).await?.unwrap_or_default();
        let (lanes, origin) = (digest_of_lanes(&selection), self.origin());
        Ok((page, format!("{}.{log_id}.{lanes}.{origin}", unread.start)))
    }

    /// It isn't if the event at `seq` is another one, as after a restore, or if the lanes have
    /// changed, since a new lane has older events too. The pull then starts over.
    async fn is_bookmark_valid(&self, seq: Seq, rest: &str, selection: &Selection) -> Result<bool> {
        let mut parts = rest.splitn(3, '.');
        let (log_id, lanes, origin) = (parts.next(), parts.next(), parts.next());
        if lanes != Some(&digest_of_lanes(selection)) {
            return Ok(false);
        }
        Ok(match self.store.audit_log_id(seq).await? {
            Some(stored) => log_id == Some(&stored),
            // With the event erased, only the origin tells that the bookmark is of this log.
            None if origin != Some(&self.origin()) => false,
            None => self.erased_after(&Selection::default(), seq.minus(1)).await?.is_some(),
        })
    }

    /// How many of a peer's events are older than what their lanes are erased through. The
    /// insert leaves those out by the same rule, but can't tell them from repeats.
    pub async fn count_erased(&self, Arrivals(arrivals): &Arrivals) -> Result<usize> {
        let erasures = self.store.audit_erasures().await?.into_iter();
        let through = HashMap::<_, _>::from_iter(erasures.map(|it| (it.lane, it.through_time.0)));
        let is_erased = |(lane, time): &&(String, Timestamp)| {
            through.get(lane).is_some_and(|through| time.0 <= *through)
        };
        Ok(arrivals.iter().filter(is_erased).count())
    }
}

fn digest_of_lanes(selection: &Selection) -> String {
    hex::encode(&Sha256::digest(selection.lanes.as_deref().unwrap_or_default().join("/"))[..8])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::audit::Lanes;
    use crate::storage::Store;
    use crate::storage::audit::Erasure;
    use crate::{config, json};

    #[actix_web::test]
    async fn the_events_that_count_as_erased_are_those_that_the_insert_leaves_out() {
        let store = Arc::new(Store::in_memory(1 << 30).unwrap());
        let settings = config::Audit::default();
        let log = AuditLog::open(store.clone(), &settings, Lanes::new(&settings).unwrap(), 1 << 20);
        let log = Arc::new(log.await.unwrap());
        let (through_seq, through_time, cleared_seq) = (Seq(0), Timestamp(1), Seq(0));
        let erasure = Erasure { lane: "a".into(), through_seq, through_time, cleared_seq };
        store.commit_repeatable(vec![erasure.statement()]).await.unwrap();

        for (lane, millis, erased) in [("a", 0, 1), ("a", 1, 1), ("a", 2, 0), ("b", 1, 0)] {
            let event = serde_json::json!({
                "log_id": format!("log_{lane}{millis:031}"), "origin_instance_id": "elsewhere",
                "timestamp": format!("1970-01-01T00:00:00.00{millis}Z"),
                "event_type": "e", "lane_uuid": lane,
            });
            let events = vec![json::parse(&event.to_string()).unwrap()];
            let (rows, arrivals) = peer_rows(events, None).unwrap();
            let before = store.audit_head().await.unwrap();
            log.commit_once(rows).await.unwrap();
            assert_eq!(store.audit_head().await.unwrap(), before.plus(1 - erased), "{event}");
            assert_eq!(log.count_erased(&arrivals).await.unwrap(), erased, "{event}");
        }
    }
}
