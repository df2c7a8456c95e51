//! A whole state as an image: the form of both snapshots and checkpoints.

use serde::{Deserialize, Serialize};

use super::record::RECORD_WEIGHT;
use super::state::{Marks, State};
use crate::graph::Mutation;
use crate::offload::{Bulky, offload};
use crate::storage::images::{Image, Staging};
use crate::storage::logs::LogId;
use crate::storage::{Result, Store, decode, encode};

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub marks: Marks,
    pub vertices: usize,
    pub edges: usize,
}

/// The image appears once the staging is completed.
pub async fn stage(store: &Store, owner: LogId, state: State) -> Result<Staging> {
    let state = Bulky::new(state);
    let (vertices, edges) = (state.graph.vertex_count(), state.graph.edge_count());
    let header = Header { marks: state.marks.clone(), vertices, edges };
    let mut staging = store.stage_image(owner, encode(&header)).await?;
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
    (!chunk.is_empty()).then(|| encode(&chunk))
}

pub async fn read(store: &Store, image: &Image) -> Result<State> {
    let mut state = State { marks: decode::<Header>(&image.header)?.marks, ..State::default() };
    let mut done = 0;
    loop {
        let bodies = store.image_page(image, done).await?;
        if bodies.is_empty() {
            state.replay_cost = state.graph.weight();
            return Ok(state);
        }
        done += bodies.len();
        state = offload(move || {
            for body in bodies {
                decode::<Vec<Mutation>>(&body)?.iter().for_each(|next| state.graph.apply(next));
            }
            Result::<_>::Ok(state)
        })
        .await?;
    }
}
