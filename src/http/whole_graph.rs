//! The routes that take the graph as a whole.

use graphfeed_actors::{Cursor, Seq};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body;
use super::call::Call;
use super::reply::{self, Reply};
use crate::graph::{Import, render};
use crate::json::{Key, Object};
use crate::namespaces::{Checkpoint, Source};
use crate::offload::offload_if;

pub async fn snapshot(call: &mut Call) -> Reply {
    let graph = call.graph().await?;
    reply::chunked(&call.request, reply::JSON, render::snapshot(graph))
}

pub async fn export(call: &mut Call) -> Reply {
    let graph = call.graph().await?;
    reply::chunked(&call.request, "application/x-ndjson", render::export(graph))
}

pub async fn vertex_count(call: &mut Call) -> Reply {
    reply::ok(&call.graph().await?.vertex_count())
}

pub async fn edge_count(call: &mut Call) -> Reply {
    reply::ok(&call.graph().await?.edge_count())
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    vertices_created: usize,
    edges_created: usize,
}

pub async fn import(call: &mut Call) -> Reply {
    // Before the upload, so that a wrong name doesn't cost one.
    call.namespace_with(Source::Graph).await?;
    let file = call.body.read(&call.request, &body::IMPORT).await?;
    let import = offload_if(call.body.is_large(), move || Import::parse(&file)).await?;
    let imported =
        Imported { vertices_created: import.vertex_count(), edges_created: import.edge_count() };
    call.write(move |transaction| import.add_to(transaction)).await?;
    reply::ok(&imported)
}

pub async fn trim(call: &mut Call) -> Reply {
    call.write(|transaction| transaction.trim()).await?;
    reply::done()
}

pub async fn clear(call: &mut Call) -> Reply {
    call.write(|transaction| transaction.clear()).await?;
    reply::done()
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DegreeRun {
    /// The property that gets the degree.
    write_back: Key,
    #[serde(rename = "waitForCompletion")]
    _wait: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct DegreesWritten {
    vertices: usize,
}

pub async fn write_degrees(call: &mut Call) -> Reply {
    let Object::<DegreeRun>(run) = call.json().await?;
    let namespace = call.namespace_with(Source::Graph).await?;
    let written = namespace.write_degrees(call.caller.credential(), run.write_back.0).await?;
    reply::ok(&DegreesWritten { vertices: call.conclude(written)? })
}

pub async fn save(call: &mut Call) -> Reply {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Save {
        #[serde(rename = "waitForCompletion")]
        _wait: Option<bool>,
    }

    call.optional_json::<Object<Save>>().await?;
    let namespace = call.namespace_with(Source::Graph).await?;
    let checkpoint = namespace.save().await?;
    call.cursor = Some(Cursor { seq: Seq(checkpoint.seq), ..namespace.view()?.cursor });
    reply::ok(&checkpoint)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    id: String,
    #[serde(rename = "waitForCompletion")]
    _wait: Option<bool>,
}

pub async fn load(call: &mut Call) -> Reply {
    let Object::<Load>(load) = call.json().await?;
    let written =
        call.namespace_with(Source::Graph).await?.load(call.caller.credential(), &load.id).await?;
    call.conclude(written)?;
    reply::done()
}

#[derive(Serialize, ToSchema)]
pub struct Checkpoints {
    savegames: Vec<Checkpoint>,
}

pub async fn checkpoints(call: &mut Call) -> Reply {
    call.graph().await?;
    reply::ok(&Checkpoints { savegames: call.namespace().await?.checkpoints().await? })
}

pub async fn delete_checkpoint(call: &mut Call) -> Reply {
    call.graph().await?;
    call.namespace().await?.delete_checkpoint(&call.parameter("checkpoint")?).await?;
    reply::done()
}
