//! The routes that manage namespaces.

use actix_web::http::StatusCode;
use graphfeed_actors::Cursor;
use serde::Serialize;
use utoipa::ToSchema;

use super::call::Call;
use super::reply::{self, Reply};
use crate::access::Need;
use crate::json::Object;
use crate::namespaces::{
    Admin, AuditLane, Creation, Definition, FeedOverrides, Namespace, Patch, Source,
};
use crate::problem::Result;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Namespace)]
pub struct Summary {
    name: String,
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_lane: Option<String>,
    feed: FeedOverrides,
    vertex_count: usize,
    edge_count: usize,
    #[serde(serialize_with = "Cursor::serialize_as_text")]
    #[schema(value_type = String)]
    cursor: Cursor,
}

impl Summary {
    fn of(namespace: &Namespace) -> Result<Self> {
        let (definition, view) = (namespace.definition(), namespace.view()?);
        Ok(Self {
            name: definition.name.clone(),
            source: definition.source,
            audit_lane: definition.audit_lane.as_ref().map(|lane| lane.given.clone()),
            feed: definition.feed,
            vertex_count: view.graph.vertex_count(),
            edge_count: view.graph.edge_count(),
            cursor: view.cursor,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub struct Listing {
    namespaces: Vec<Summary>,
}

pub async fn list(call: &mut Call) -> Reply {
    for log in call.app.catalog.stale_logs().await? {
        // It fails for one that was just dropped, which is then not listed.
        let _ = call.app.catalog.refresh_log(log).await;
    }
    let all = call
        .app
        .catalog
        .all()
        .into_iter()
        .filter(|namespace| call.caller.sees(&namespace.definition().name));
    let mut namespaces: Vec<_> = all.filter_map(|namespace| Summary::of(&namespace).ok()).collect();
    namespaces.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    reply::ok(&Listing { namespaces })
}

pub async fn show(call: &mut Call) -> Reply {
    summary(StatusCode::OK, &call.name.clone(), call).await
}

pub async fn create(call: &mut Call) -> Reply {
    let Creation { source, audit_lane, feed } =
        call.optional_json().await?.map(|Object(body)| body).unwrap_or_default();
    if audit_lane.is_some() || feed.is_some() {
        call.caller.check(Need::Operator, "")?;
    }
    let lanes = call.app.audit.lanes();
    let definition = Definition {
        name: call.name.to_string(),
        source: source.unwrap_or_default(),
        audit_lane: audit_lane.map(|given| AuditLane::resolve(given, &lanes)).transpose()?,
        feed: feed.map(|feed| feed.0).unwrap_or_default(),
        ..Definition::default()
    };
    call.app.catalog.create(definition).await?;
    summary(StatusCode::CREATED, &call.name.clone(), call).await
}

pub async fn patch(call: &mut Call) -> Reply {
    let Object::<Patch>(patch) = call.json().await?;
    if patch.audit_lane.is_some() || patch.feed.is_some() {
        call.caller.check(Need::Operator, "")?;
    }
    let new_name = patch.name.clone().unwrap_or_else(|| call.name.to_string());
    call.caller.check(call.need, &new_name)?;
    call.app.catalog.patch(call.name.to_string(), patch, admin(call)).await?;
    summary(StatusCode::OK, &new_name, call).await
}

pub async fn remove(call: &mut Call) -> Reply {
    call.app.catalog.remove(call.name.to_string(), admin(call)).await?;
    reply::done()
}

fn admin(call: &Call) -> Admin {
    if call.caller.check(Need::Operator, "").is_ok() { Admin::Operator } else { Admin::Tenant }
}

async fn summary(status: StatusCode, name: &str, call: &mut Call) -> Reply {
    call.app.catalog.refresh().await?;
    let namespace = call.app.catalog.existing(name)?;
    namespace.refresh().await?;
    let summary = Summary::of(&namespace)?;
    call.cursor = Some(summary.cursor);
    reply::json(status, &summary)
}
