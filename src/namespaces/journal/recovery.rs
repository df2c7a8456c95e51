//! Rebuilds a state from a snapshot and the records that follow it.

use super::{Events, State, codec, images};
use crate::offload::offload_if;
use crate::storage::images::Image;
use crate::storage::logs::{Point, Record};
use crate::storage::{LogId, Result, Store};

/// A few records on a small graph are replayed in place. The graph counts, as a trim rebuilds it.
const BRIEF_WEIGHT: usize = 32 << 10;

pub async fn recover(
    store: &Store,
    log: LogId,
    snapshot: Option<&Image>,
    head: Point,
) -> Result<State> {
    let state = match snapshot {
        Some(snapshot) => images::read(store, snapshot).await?,
        None => State::default(),
    };
    Ok(replay(store, log, state, head, None).await?.0)
}

/// Applies the log up to `head`. Its events are added to `events`, if that is given.
pub async fn replay(
    store: &Store,
    log: LogId,
    mut state: State,
    head: Point,
    mut events: Option<Events>,
) -> Result<(State, Option<Events>)> {
    while state.summary.head < head {
        let records = store.records(log, state.summary.head, head).await?;
        let bytes: usize = records.iter().map(|record| record.body.len()).sum();
        (state, events) = offload_if(bytes + state.graph.weight() > BRIEF_WEIGHT, move || {
            records.iter().try_for_each(|record| apply(record, &mut state, events.as_mut()))?;
            Result::<_>::Ok((state, events))
        })
        .await?;
    }
    Ok((state, events))
}

fn apply(record: &Record, state: &mut State, mut events: Option<&mut Events>) -> Result<()> {
    for transaction in codec::decode_record(&record.body)? {
        transaction.steps.iter().for_each(|step| state.graph.apply(&step.mutation));
        state.note(&transaction, events.as_deref_mut());
    }
    state.summary.head = record.point;
    Ok(())
}
