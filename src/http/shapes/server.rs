//! Answers about the server itself.

use std::collections::BTreeMap;

use utoipa::ToSchema;

use crate::json::Json;

texts!(IsOk = "ok", IsReady = "ready");

#[derive(ToSchema)]
pub struct Health {
    #[schema(inline)]
    status: IsOk,
}

#[derive(ToSchema)]
pub struct Readiness {
    #[schema(inline)]
    status: IsReady,
}

#[derive(ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AccessLevel {
    Read,
    Write,
    Admin,
    Peer,
}

/// A document of OpenAPI 3.1.
#[derive(ToSchema)]
pub struct OpenApiDocument(BTreeMap<String, Json>);
