//! Appends events whose sender chose their ids. An event that comes again is stored once, and a
//! known id with other content refuses the whole request.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use graphfeed_actors::Timestamp;
use serde_json::value::RawValue;

use super::log::after_commit;
use super::{Appended, AuditLog};
use crate::json::Decimal;
use crate::offload::{offload_if, uncancelled};
use crate::problem::{Problem, Result};
use crate::storage::LogId;
use crate::storage::audit::NewRow;
use crate::storage::{self, Growth, Lease, queue_for};

/// How many events are looked up and compared at a time.
const CHUNK_EVENTS: usize = 256;
/// These say when and how an event arrived, so they differ in a retry.
const NOT_CONTENT: [&str; 3] = ["timestamp", "credential", "origin_instance_id"];

impl AuditLog {
    /// Commits the rows that aren't stored yet, and sends them. A disconnect can't cancel it.
    pub async fn commit_once(self: &Arc<Self>, rows: Vec<NewRow>) -> Result<()> {
        self.check_room(Growth::AuditEvents, rows.iter().map(|row| row.body.len()).sum())?;
        let log = self.clone();
        uncancelled("append", async move {
            let rows = Arc::new(offload_if(is_much(&rows), || without_repeats(rows)).await?);
            let _claim = queue_for(log.ids_in_use.claim(&rows)).await?;
            let appended =
                log.store.settle_by_repeating(async || log.try_once(&rows).await).await??;
            Ok(log.deliver(appended).await.map_err(after_commit)?)
        })
        .await
    }

    /// The inner error is the conflict.
    async fn try_once(&self, rows: &Arc<Vec<NewRow>>) -> storage::Result<Result<Appended>> {
        let lease = self.lease_with_all_delivered().await?;
        let mut appending = self.begin(Timestamp::now());
        for (chunk, start) in rows.chunks(CHUNK_EVENTS).zip((0..).step_by(CHUNK_EVENTS)) {
            let (stored, rows) = (lease.store().audit_bodies(chunk).await?, rows.clone());
            let sifted = offload_if(is_much(chunk), move || {
                for (row, stored) in rows[start..].iter().zip(stored) {
                    match stored {
                        None => appending.add(row.clone()),
                        Some(stored) => check_same(row, &stored)?,
                    }
                }
                Ok(appending)
            });
            appending = match sifted.await {
                Ok(appending) => appending,
                Err(conflict) => return Ok(Err(conflict)),
            };
        }
        let mut statements = Vec::new();
        let staged = appending.stage(lease.store(), LogId::AUDIT, &mut statements).await?;
        if statements.is_empty() {
            // The first sending may have been to another node, so the feed may still lack them.
            return Ok(Ok(Appended::Rows));
        }
        lease.commit(statements).await?;
        Ok(Ok(staged.committed()))
    }

    /// An event that is still in a parcel wouldn't be found by its id.
    async fn lease_with_all_delivered(&self) -> storage::Result<Lease> {
        loop {
            let lease = self.store.lease(LogId::AUDIT).await?;
            let parcels = self.undelivered(&lease, LogId::AUDIT).await?;
            if parcels.is_empty() {
                return Ok(lease);
            }
            drop(lease);
            self.deliver_parcels(parcels).await?;
        }
    }
}

fn is_much(rows: &[NewRow]) -> bool {
    rows.len() >= CHUNK_EVENTS || rows.iter().map(|row| row.body.len()).sum::<usize>() > 64 << 10
}

fn without_repeats(rows: Vec<NewRow>) -> Result<Vec<NewRow>> {
    let (mut firsts, mut places) = (Vec::<NewRow>::new(), HashMap::<_, usize>::new());
    for row in rows {
        let place = *places.entry((row.log_id.clone(), row.origin.clone())).or_insert(firsts.len());
        match firsts.get(place) {
            Some(first) => check_same(&row, &first.body)?,
            None => firsts.push(row),
        }
    }
    Ok(firsts)
}

fn check_same(row: &NewRow, known_body: &str) -> Result<()> {
    let [new, known] = [row.body.as_str(), known_body].map(|body| {
        let mut fields: Fields = serde_json::from_str(body).unwrap_or_default();
        fields.retain(|name, _| !NOT_CONTENT.contains(&name.as_str()));
        fields
    });
    let differs = |name: &&String| !matches!((new.get(*name), known.get(*name)), (Some(a), Some(b)) if is_same_json(a, b));
    match new.keys().chain(known.keys()).find(differs) {
        None => Ok(()),
        Some(field) => Err(Problem::conflict(format!(
            "{} is the id of an event with another `{field}`. Nothing was stored.",
            row.log_id
        ))),
    }
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// The order of keys, the escaping of texts and the spelling of numbers don't matter.
fn is_same_json(a: &RawValue, b: &RawValue) -> bool {
    fn both<'a, T: serde::Deserialize<'a>>(a: &'a str, b: &'a str) -> Option<(T, T)> {
        serde_json::from_str(a).ok().zip(serde_json::from_str(b).ok())
    }
    let (a, b) = (a.get(), b.get());
    if a == b {
        true
    } else if let Some((a, b)) = both::<Fields>(a, b) {
        a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same_json(a, b))
    } else if let Some((a, b)) = both::<Vec<&RawValue>>(a, b) {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same_json(a, b))
    } else if let Some((a, b)) = Decimal::parse(a).zip(Decimal::parse(b)) {
        a == b
    } else {
        both::<String>(a, b).is_some_and(|(a, b)| a == b)
    }
}
