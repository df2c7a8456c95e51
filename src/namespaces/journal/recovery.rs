//! Rebuilds a state from a snapshot and the records that follow it.

use super::fragments::Joiner;
use super::{Events, State, codec, images};
use crate::freeing::{DroppedElsewhere, give_back_freed_memory};
use crate::offload::{offload, offload_if};
use crate::storage::images::Image;
use crate::storage::logs::{self, Point, Record, SharedHead};
use crate::storage::{LogId, Result, StorageError, Store};

/// Up to this weight, records are replayed without moving to another thread. The graph's weight
/// counts too, because a trim rebuilds the whole graph.
const BRIEF_WEIGHT: usize = 32 << 10;
/// Recovering a graph of this size frees enough memory that it is worth giving back at once.
const LARGE_GRAPH_BYTES: usize = 32 << 20;

/// `grown` is told the graph's size in memory from time to time, and may end the recovery.
pub async fn recover<E: From<StorageError>>(
    store: &Store,
    log: LogId,
    snapshot: Option<&Image>,
    head: Point,
    mut grown: impl FnMut(usize) -> Result<(), E>,
) -> Result<State, E> {
    let state = match snapshot {
        Some(snapshot) => images::read(store, snapshot, &mut grown).await?,
        None => State::default(),
    };
    let (state, _) = replay(store, log, (state, None), head, grown).await?;
    if state.graph.bytes() < LARGE_GRAPH_BYTES {
        return Ok(state);
    }
    let state = DroppedElsewhere::new(state);
    offload(give_back_freed_memory).await;
    Ok(state.into_inner())
}

/// Applies the log up to `head`. If `events` is given, the log's events are added to it.
pub async fn replay<E: From<StorageError>>(
    store: &Store,
    log: LogId,
    (mut state, mut events): (State, Option<Events>),
    head: Point,
    mut grown: impl FnMut(usize) -> Result<(), E>,
) -> Result<(State, Option<Events>), E> {
    let mut joiner = Joiner::default();
    while state.summary.head < head {
        let records = store.records(log, state.summary.head, head).await?;
        let bytes: usize = records.iter().map(|record| record.body.len()).sum();
        let is_large = bytes + state.graph.weight() > BRIEF_WEIGHT || joiner.is_joining();
        (state, events, joiner) = offload_if(is_large, move || {
            for record in records {
                apply(&record, &mut state, events.as_mut(), &mut joiner)?;
            }
            Result::<_>::Ok((state, events, joiner))
        })
        .await?;
        grown(state.graph.bytes())?;
    }
    Ok((state, events))
}

/// Finishes the migration from format 1, whose logs have no summary. It reads each graph once.
pub async fn summarize_old_logs(store: &Store) -> Result<()> {
    for (log, head) in store.heads().await? {
        if head.summary.is_some() || head.entry_version.is_none() || head.point.position == 0 {
            continue;
        }
        let snapshot = store.latest_snapshot(log).await?;
        let recovered: Result<State> =
            recover(store, log, snapshot.as_ref(), head.point, |_| Ok(())).await;
        let lease = store.freeing_space().lease(log).await?;
        match &lease.shared_head {
            // Another node was faster, and may have written since.
            SharedHead::At(now) if now.summary.is_some() => {}
            SharedHead::Dropped => {}
            _ => {
                let summary = Some(codec::encode_summary(&recovered?.summary));
                lease.commit(vec![logs::set_head(log, head.point, summary)]).await?;
            }
        }
    }
    Ok(())
}

fn apply(
    record: &Record,
    state: &mut State,
    mut events: Option<&mut Events>,
    joiner: &mut Joiner,
) -> Result<()> {
    for transaction in codec::decode_record(&record.body, joiner)? {
        transaction.steps.iter().for_each(|step| state.graph.apply(&step.mutation));
        state.note(&transaction, events.as_deref_mut());
    }
    state.summary.head = record.point;
    Ok(())
}
