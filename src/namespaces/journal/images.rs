//! Writes and reads a whole state as an image, which is the form of snapshots and of checkpoints.

use super::packing::RECORD_WEIGHT;
use super::{State, codec, stored};
use crate::freeing::DroppedElsewhere;
use crate::graph::Mutation;
use crate::offload::offload;
use crate::storage::images::{Image, Staging};
use crate::storage::{LogId, Result, StorageError, Store, decode, encode};

/// The image appears once the staging is completed.
pub async fn stage(store: &Store, owner: LogId, state: State) -> Result<Staging> {
    let state = DroppedElsewhere::new(state);
    let mut staging = store.stage_image(owner, codec::encode_summary(&state.summary)).await?;
    let mut mutations = state.graph.clone().into_mutations();
    loop {
        let body;
        (body, mutations) = offload(move || (next_body(&mut mutations), mutations)).await;
        match body {
            Some(body) => staging.add(body).await?,
            None => return Ok(staging),
        }
    }
}

fn next_body(mutations: &mut impl Iterator<Item = Mutation>) -> Option<Vec<u8>> {
    let (mut chunk, mut weight) = (Vec::new(), 0);
    while weight < RECORD_WEIGHT
        && let Some(mutation) = mutations.next()
    {
        weight += mutation.weight();
        chunk.push(mutation);
    }
    (!chunk.is_empty()).then(|| encode(&Vec::from_iter(chunk.iter().map(stored::Mutation::from))))
}

/// `grown` is told the graph's size in memory after each page, and may end the reading.
pub async fn read<E: From<StorageError>>(
    store: &Store,
    image: &Image,
    mut grown: impl FnMut(usize) -> Result<(), E>,
) -> Result<State, E> {
    let summary = codec::decode_summary(&image.header)?;
    let (mut state, mut done) = (DroppedElsewhere::new(State { summary, ..State::default() }), 0);
    loop {
        let bodies = store.image_page(image, done).await?;
        if bodies.is_empty() {
            state.measure_graph();
            return Ok(state.clone());
        }
        done += bodies.len();
        state = offload(move || {
            for body in bodies {
                let mutations = decode::<Vec<stored::Mutation>>(&body)?.into_iter();
                mutations.for_each(|next| state.graph.apply(&next.into()));
            }
            Result::<_>::Ok(state)
        })
        .await?;
        grown(state.graph.bytes())?;
    }
}
