//! Graphs that users save, and load again.

use serde::Serialize;
use utoipa::ToSchema;

use super::{State, codec, images};
use crate::graph::Graph;
use crate::limits;
use crate::problem::{Problem, Result};
use crate::storage::images::{Image, Kind};
use crate::storage::{LogId, Store};

/// The checkpoints of one namespace.
pub struct Checkpoints<'a> {
    pub(super) store: &'a Store,
    pub(super) owner: LogId,
}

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
        let summary = codec::decode_summary(&image.header)?;
        Ok(Self {
            id: public_id(image),
            saved_at: image.created.to_rfc3339(),
            seq: summary.head.seq.0,
            vertex_count: summary.vertices,
            edge_count: summary.edges,
        })
    }
}

impl Checkpoints<'_> {
    /// Writes go on meanwhile.
    pub async fn save(&self, state: State) -> Result<Checkpoint> {
        let limit = limits::CHECKPOINTS_PER_NAMESPACE;
        if self.saved_images().await?.len() < limit {
            let position = state.summary.head.position;
            let staging = images::stage(self.store, self.owner, state).await?;
            // Other saves may have finished meanwhile.
            if staging.complete_below(limit, Kind::Checkpoint, position).await? {
                return Checkpoint::of(staging.image());
            }
        }
        let detail = format!("A namespace keeps at most {limit} checkpoints. Delete one first.");
        Err(Problem::past_limit(detail))
    }

    /// Oldest first.
    pub async fn list(&self) -> Result<Vec<Checkpoint>> {
        self.saved_images().await?.iter().map(Checkpoint::of).collect()
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        let image = self.saved_image(id).await?;
        let was_there = self.store.discard_image(Kind::Checkpoint, self.owner, image.id);
        was_there.await?.then_some(()).ok_or_else(|| not_found(id))
    }

    pub async fn read(&self, id: &str) -> Result<Graph> {
        match images::read(self.store, &self.saved_image(id).await?).await {
            Ok(saved) => Ok(saved.graph),
            // Records go missing, with no damage, if it is deleted meanwhile.
            Err(error) => self.saved_image(id).await.and(Err(error.into())),
        }
    }

    async fn saved_images(&self) -> Result<Vec<Image>> {
        Ok(self.store.images(Kind::Checkpoint, Some(self.owner)).await?)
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
