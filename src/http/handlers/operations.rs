//! The routes that operators' tools call.

use actix_web::http::StatusCode;
use serde_json::json;

use crate::http::call::Call;
use crate::http::transport::reply::{self, Reply};
use crate::problem::Problem;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn health(_: &mut Call) -> Reply {
    reply::ok(&json!({ "status": "ok" }))
}

pub async fn readiness(call: &mut Call) -> Reply {
    if let Some(closing) = call.app.audit.feed().closed() {
        return Err(closing.into());
    }
    call.app.store.check_ready().await.map_err(|error| Problem { status: 503, ..error.into() })?;
    reply::ok(&json!({ "status": "ready" }))
}

pub async fn metrics(call: &mut Call) -> Reply {
    reply::bytes(StatusCode::OK, OPEN_METRICS, call.app.render_metrics().await.into_bytes())
}
