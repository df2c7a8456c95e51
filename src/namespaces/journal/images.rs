//! Writes and reads a whole state as an image, which is the form of snapshots and of checkpoints.

use super::fragments::{Joiner, Oversized, RECORD_WEIGHT};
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
        let bodies;
        (bodies, mutations) = offload(move || (next_bodies(&mut mutations), mutations)).await;
        if bodies.is_empty() {
            return Ok(staging);
        }
        for body in bodies {
            staging.add(body).await?;
        }
    }
}

/// One record's body, and then those of the fragments of an oversized mutation, if that ended it.
fn next_bodies(mutations: &mut impl Iterator<Item = Mutation>) -> Vec<Vec<u8>> {
    let (mut chunk, mut weight, mut oversized) = (Vec::new(), 0, None);
    while weight < RECORD_WEIGHT
        && let Some(mutation) = mutations.next()
    {
        let own_weight = mutation.weight();
        weight += own_weight;
        oversized = Oversized::of(&mutation, own_weight);
        chunk.extend(oversized.is_none().then_some(mutation));
    }
    let whole = Vec::from_iter(chunk.iter().map(stored::Mutation::from));
    let fragments = oversized.iter().flat_map(Oversized::fragments).map(|it| vec![it]);
    let records = [whole].into_iter().filter(|whole| !whole.is_empty()).chain(fragments);
    records.map(|mutations| encode(&mutations)).collect()
}

/// `grown` is told the graph's size in memory after each page, and may end the reading.
pub async fn read<E: From<StorageError>>(
    store: &Store,
    image: &Image,
    mut grown: impl FnMut(usize) -> Result<(), E>,
) -> Result<State, E> {
    let summary = codec::decode_summary(&image.header)?;
    let (mut state, mut done) = (DroppedElsewhere::new(State { summary, ..State::default() }), 0);
    let mut joiner = Joiner::default();
    loop {
        let bodies = store.image_page(image, done).await?;
        if bodies.is_empty() {
            state.measure_graph();
            return Ok(state.into_inner());
        }
        done += bodies.len();
        (state, joiner) = offload(move || {
            for body in bodies {
                for mutation in decode::<Vec<stored::Mutation>>(&body)? {
                    joiner.read(mutation)?.iter().for_each(|next| state.graph.apply(next));
                }
            }
            Result::<_>::Ok((state, joiner))
        })
        .await?;
        grown(state.graph.bytes())?;
    }
}
