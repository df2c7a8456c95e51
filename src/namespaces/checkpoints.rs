//! Graphs that users save, and load again.

use std::sync::Arc;

use graphfeed_actors::graph::Text;
use serde::Serialize;
use utoipa::ToSchema;

use super::image::{self, Header};
use super::{Namespace, Written};
use crate::limits;
use crate::problem::{Problem, Result};
use crate::storage::decode;
use crate::storage::images::{Image, Kind};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    id: String,
    saved_at: String,
    /// The last event that the saved graph reflects.
    pub seq: u64,
    vertex_count: usize,
    edge_count: usize,
}

impl Checkpoint {
    fn of(image: &Image) -> Result<Self> {
        let header: Header = decode(&image.header)?;
        Ok(Self {
            id: public_id(image),
            saved_at: image.created.to_rfc3339(),
            seq: header.marks.head.seq.0,
            vertex_count: header.vertices,
            edge_count: header.edges,
        })
    }
}

impl Namespace {
    /// Writes go on meanwhile.
    pub async fn save(&self) -> Result<Checkpoint> {
        let limit = limits::CHECKPOINTS_PER_NAMESPACE;
        if self.saved_images().await?.len() < limit {
            self.refresh().await?;
            let state = self.state()?;
            let position = state.marks.head.position;
            let staging = image::stage(&self.context.store, self.log, state).await?;
            // Other saves may have finished meanwhile.
            if staging.complete_below(limit, Kind::Checkpoint, position).await? {
                return Checkpoint::of(staging.image());
            }
        }
        let detail = format!("A namespace keeps at most {limit} checkpoints. Delete one first.");
        Err(Problem::past_limit(detail))
    }

    /// Oldest first.
    pub async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        self.saved_images().await?.iter().map(Checkpoint::of).collect()
    }

    pub async fn delete_checkpoint(&self, id: &str) -> Result<()> {
        let image = self.saved_image(id).await?;
        let was_there = self.context.store.discard_image(Kind::Checkpoint, self.log, image.id);
        was_there.await?.then_some(()).ok_or_else(|| not_found(id))
    }

    pub async fn load(self: &Arc<Self>, credential: Option<Text>, id: &str) -> Result<Written<()>> {
        let saved = match image::read(&self.context.store, &self.saved_image(id).await?).await {
            Ok(saved) => saved.graph,
            // Records go missing, with no damage, if it is deleted meanwhile.
            Err(error) => return self.saved_image(id).await.and(Err(error.into())),
        };
        self.write(credential, move |transaction, _| transaction.load(&saved)).await
    }

    async fn saved_images(&self) -> Result<Vec<Image>> {
        Ok(self.context.store.images(Kind::Checkpoint, Some(self.log)).await?)
    }

    async fn saved_image(&self, id: &str) -> Result<Image> {
        let mut images = self.saved_images().await?.into_iter();
        images.find(|image| public_id(image) == id).ok_or_else(|| not_found(id))
    }
}

/// Text, because JavaScript would round the number.
fn public_id(image: &Image) -> String {
    format!("{:016x}", image.id.0)
}

fn not_found(id: &str) -> Problem {
    Problem::new(404, "Checkpoint not found", format!("There is no checkpoint {id:?}."))
}
