//! The routes that take the graph as a whole.

use graphfeed_actors::{Cursor, Seq};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::graph::{Import, Transaction, render};
use crate::http::call::Call;
use crate::http::transport::body;
use crate::http::transport::reply::{self, Reply};
use crate::json::{Key, Object};
use crate::namespaces::catalog::Source;
use crate::namespaces::commit;
use crate::namespaces::journal::Checkpoint;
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
    let (writer, key) = (call.app.writer.clone(), run.write_back.0);
    let written = commit::write_degrees(writer, namespace, call.terms(), key).await?;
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
    namespace.refresh().await?;
    let checkpoint = namespace.journal.checkpoints().save(namespace.state()?).await?;
    call.cursor = Some(Cursor { seq: Seq(checkpoint.seq), ..namespace.published().cursor()? });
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
    let namespace = call.namespace_with(Source::Graph).await?;
    let saved = namespace.journal.checkpoints().read(&load.id).await?;
    // Not `call.write`, which would look the name up again, and might find another tenant.
    let load = move |transaction: &mut Transaction, _: &_| transaction.load(&saved);
    let written = call.app.writer.write(&namespace, call.terms(), load).await?;
    call.conclude(written)?;
    reply::done()
}

#[derive(Serialize, ToSchema)]
pub struct Checkpoints {
    savegames: Vec<Checkpoint>,
}

pub async fn checkpoints(call: &mut Call) -> Reply {
    call.graph().await?;
    reply::ok(&Checkpoints {
        savegames: call.namespace().await?.journal.checkpoints().list().await?,
    })
}

pub async fn delete_checkpoint(call: &mut Call) -> Reply {
    call.graph().await?;
    call.namespace().await?.journal.checkpoints().delete(&call.parameter("checkpoint")?).await?;
    reply::done()
}
