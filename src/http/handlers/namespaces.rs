//! The routes that manage namespaces.

use actix_web::http::StatusCode;
use futures_util::FutureExt;
use graphfeed_actors::Cursor;
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::Need;
use crate::app::Graphfeed;
use crate::http::call::Call;
use crate::http::transport::reply::{self, Reply};
use crate::json::Object;
use crate::namespaces::catalog::{Admin, Creation, FeedOverrides, Namespace, Patch, Source, Usage};
use crate::namespaces::journal::DiskUse;
use crate::offload::offload_if;
use crate::problem::Result;
use crate::sources::MirrorStatus;
use crate::tenants::QuotaOverrides;

/// A listing of up to this many namespaces is written on the worker.
const BRIEF_LISTING: usize = 256;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Namespace)]
pub struct Description {
    name: String,
    source: Origin,
    /// It is there while the settings have a source for this namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    mirror: Option<MirrorStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    audit_lane: Option<String>,
    feed: FeedOverrides,
    #[serde(skip_serializing_if = "QuotaOverrides::is_empty")]
    #[schema(required = false)]
    quota: QuotaOverrides,
    vertex_count: usize,
    edge_count: usize,
    #[serde(serialize_with = "Cursor::serialize_as_text")]
    #[schema(value_type = String)]
    cursor: Cursor,
    usage: Usage,
}

/// Where a namespace's events come from.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = NamespaceSource)]
enum Origin {
    Graph,
    External,
    Postgres,
}

impl Description {
    fn of(namespace: &Namespace, app: &Graphfeed, disk: Option<&DiskUse>) -> Result<Self> {
        let (definition, usage) =
            (namespace.definition(), namespace.usage(disk, app.views.open_streams_of(namespace))?);
        let mut published = namespace.published();
        Ok(Self {
            name: definition.name.clone(),
            source: match definition.source {
                Source::External => Origin::External,
                Source::Graph if published.is_mirror() => Origin::Postgres,
                Source::Graph => Origin::Graph,
            },
            mirror: app.mirrors.status(&definition.name),
            audit_lane: definition.settings.audit_lane.as_ref().map(|lane| lane.given.clone()),
            feed: definition.settings.feed,
            quota: definition.settings.quota,
            vertex_count: published.summary()?.vertices,
            edge_count: published.summary()?.edges,
            cursor: published.cursor()?,
            usage,
        })
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Namespaces)]
pub struct Listing {
    namespaces: Vec<Description>,
}

pub async fn list(call: &mut Call) -> Reply {
    let (registry, scope) = (&call.app.catalog.registry, call.caller.namespaces());
    let in_scope = registry.current(scope).await?;
    let disk = registry.disk_use(scope.map(|_| &in_scope[..])).await;
    let (app, caller) = (call.app.clone(), call.caller.clone());
    offload_if(in_scope.len() > BRIEF_LISTING, move || {
        let describe = |it: &Namespace| Description::of(it, &app, disk.as_ref()).ok();
        let latest =
            in_scope.iter().filter_map(|log| app.catalog.registry.read_latest(*log, describe)?);
        // A rename may have taken one out of the scope meanwhile.
        let mut namespaces = Vec::from_iter(latest.filter(|it| caller.sees(&it.name)));
        namespaces.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        // A scope may name a namespace twice.
        namespaces.dedup_by(|a, b| a.name == b.name);
        serde_json::to_vec(&Listing { namespaces }).expect("answers serialize")
    })
    .map(|body| reply::bytes(StatusCode::OK, reply::JSON, body))
    .await
}

pub async fn show(call: &mut Call) -> Reply {
    describe(StatusCode::OK, &call.name.clone(), call).await
}

pub async fn create(call: &mut Call) -> Reply {
    let creation: Creation = call.object_or_default().await?;
    if creation.needs_an_operator() {
        call.caller.check(Need::Operator, "")?;
    }
    let definition = creation.into_definition(call.name.to_string(), &call.app.audit.lanes())?;
    call.app.catalog.create(definition).await?;
    describe(StatusCode::CREATED, &call.name.clone(), call).await
}

pub async fn patch(call: &mut Call) -> Reply {
    let Object::<Patch>(patch) = call.json().await?;
    if patch.needs_an_operator() {
        call.caller.check(Need::Operator, "")?;
    }
    let new_name = patch.name.clone().unwrap_or_else(|| call.name.to_string());
    call.caller.check(call.need, &new_name)?;
    call.app
        .catalog
        .patch(call.name.to_string(), patch, admin(call), call.app.audit.lanes())
        .await?;
    describe(StatusCode::OK, &new_name, call).await
}

pub async fn remove(call: &mut Call) -> Reply {
    let (audit, credential) = (call.app.audit.clone(), call.caller.credential());
    call.app.catalog.remove(call.name.to_string(), admin(call), audit, credential).await?;
    reply::done()
}

fn admin(call: &Call) -> Admin {
    if call.caller.check(Need::Operator, "").is_ok() { Admin::Operator } else { Admin::Tenant }
}

async fn describe(status: StatusCode, name: &str, call: &mut Call) -> Reply {
    call.app.catalog.registry.refresh().await?;
    let namespace = call.app.catalog.registry.existing(name)?;
    namespace.refresh().await?;
    let disk = call.app.catalog.registry.disk_use(Some(&[namespace.journal.id])).await;
    let description = Description::of(&namespace, &call.app, disk.as_ref())?;
    call.cursor = Some(description.cursor);
    reply::json(status, &description)
}
