//! The routes that take the graph as a whole.

use graphfeed_actors::{Cursor, Seq};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::freeing::DroppedElsewhere;
use crate::graph::render::Answer;
use crate::graph::{Import, ImportReader};
use crate::http::call::Call;
use crate::http::graph_reply;
use crate::http::transport::body;
use crate::http::transport::reply::{self, Reply};
use crate::json::{Key, Object};
use crate::limits;
use crate::namespaces::commit::{self, Outcome};
use crate::namespaces::journal::{Checkpoint, Checkpoints};
use crate::offload::offload_if;
use crate::problem::Result;
use crate::tenants::{Arrival, Reservation};

/// The memory that an upload takes besides its parsed elements: one block of the body, and the
/// connection's buffers.
const UPLOAD_BYTES: usize = 1 << 20;

pub async fn snapshot(call: &mut Call) -> Reply {
    graph_reply::send(call, reply::JSON, |graph| Ok(Answer::whole_graph(graph))).await
}

pub async fn export(call: &mut Call) -> Reply {
    graph_reply::send(call, "application/x-ndjson", |graph| Ok(Answer::export(graph))).await
}

pub async fn vertex_count(call: &mut Call) -> Reply {
    reply::ok(&call.summary().await?.vertices)
}

pub async fn edge_count(call: &mut Call) -> Reply {
    reply::ok(&call.summary().await?.edges)
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    vertices_created: usize,
    edges_created: usize,
}

impl Outcome for Imported {
    fn to_numbers(&self) -> Box<[i32]> {
        [self.vertices_created as i32, self.edges_created as i32].into()
    }

    fn from_numbers(numbers: &[i32]) -> Self {
        Self { vertices_created: numbers[0] as usize, edges_created: numbers[1] as usize }
    }
}

pub async fn import(call: &mut Call) -> Reply {
    // Look the namespace up first, so that a wrong name is refused before the file is uploaded.
    let namespace = call.write_graph_namespace().await?;
    body::check_head(&call.request, limits::IMPORT_BYTES)?;
    call.ticket.hold(UPLOAD_BYTES)?;
    namespace.graph().await?;
    let mut reservation = Reservation::new(namespace.journal.tenant().clone(), Arrival::Import);
    let mut import = match read_import(call, &mut reservation).await {
        Ok(import) => DroppedElsewhere::new(import),
        Err(problem) => {
            drop(reservation);
            if problem.status != 408 {
                call.body.skip_rest(limits::IMPORT_BYTES).await;
            }
            if !call.body.is_finished() {
                return Err(problem);
            }
            return reply::ok(&call.repeat_or::<Imported>(&namespace, problem).await?);
        }
    };
    let imported =
        Imported { vertices_created: import.vertex_count(), edges_created: import.edge_count() };
    call.ticket.keep(reservation);
    reply::ok(&call.write(move |transaction| import.add_to(transaction).map(|()| imported)).await?)
}

async fn read_import(call: &mut Call, reservation: &mut Reservation) -> Result<Import> {
    let mut reader = DroppedElsewhere::new(ImportReader::default());
    while let Some(block) = call.body.next_block(limits::IMPORT_BYTES).await? {
        let fed = move || reader.feed(&block).map(|()| reader);
        reader = offload_if(call.body.is_large(), fed).await?;
        reservation.resize(reader.bytes())?;
    }
    offload_if(call.body.is_large(), move || std::mem::take(&mut *reader).finish()).await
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
    let namespace = call.write_graph_namespace().await?;
    let (writer, key) = (call.app.writer.clone(), run.write_back.0);
    let terms = call.terms(&namespace)?;
    let written = commit::write_degrees(writer, namespace, terms, key).await?;
    reply::ok(&DegreesWritten { vertices: call.conclude(written)? })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Save {
    #[serde(rename = "waitForCompletion")]
    _wait: Option<bool>,
}

pub async fn save(call: &mut Call) -> Reply {
    call.object_or_default::<Save>().await?;
    let namespace = call.read_graph_namespace().await?;
    let checkpoint = Checkpoints(&namespace.journal).save(namespace.state()).await?;
    namespace.shrink_to_quota().await;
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
    let namespace = call.write_graph_namespace().await?;
    // The quota allows a checkpoint as large as the present graph, so that must be known.
    namespace.graph().await?;
    match Checkpoints(&namespace.journal).read(&load.id).await {
        Ok((saved, reservation)) => {
            call.ticket.keep(reservation);
            call.write_to(&namespace, move |transaction| transaction.load(&saved)).await?;
        }
        Err(problem) => call.repeat_or(&namespace, problem).await?,
    }
    reply::done()
}

#[derive(Serialize, ToSchema)]
#[schema(as = Checkpoints)]
pub struct CheckpointList {
    savegames: Vec<Checkpoint>,
}

pub async fn checkpoints(call: &mut Call) -> Reply {
    call.summary().await?;
    let savegames = Checkpoints(&call.namespace().await?.journal).list().await?;
    reply::ok(&CheckpointList { savegames })
}

pub async fn delete_checkpoint(call: &mut Call) -> Reply {
    call.summary().await?;
    Checkpoints(&call.namespace().await?.journal).delete(&call.parameter("checkpoint")?).await?;
    reply::done()
}
