//! The OpenAPI document, made from the route table.

use serde_json::{Map, Value, json};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::route::{Content, Route};
use crate::access::Need;
use crate::problem::Problem;

type Components = Vec<(String, RefOr<Schema>)>;

pub fn document(routes: &[Route]) -> Value {
    let mut schemas: Components = vec![(Problem::name().into(), Problem::schema())];
    let mut paths = json!({});
    for route in routes {
        for path in route.paths() {
            paths[&path][route.method.as_str().to_lowercase()] =
                operation(route, &path, &mut schemas);
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "graphfeed",
            "version": env!("CARGO_PKG_VERSION"),
            "description": env!("CARGO_PKG_DESCRIPTION"),
        },
        "paths": paths,
        "components": {
            "schemas": Map::from_iter(schemas.into_iter().map(|(name, schema)| (name, json!(schema)))),
            "securitySchemes": {
                "apiKey": { "type": "apiKey", "in": "header", "name": "X-Api-Key" },
                "bearer": { "type": "http", "scheme": "bearer" },
            },
        },
        "security": [{ "apiKey": [] }, { "bearer": [] }],
    })
}

fn operation(route: &Route, path: &str, schemas: &mut Components) -> Value {
    let in_path =
        path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).map(|name| {
            let kind = if name == "id" { "integer" } else { "string" };
            json!({ "name": name, "in": "path", "required": true, "schema": { "type": kind } })
        });
    let in_query = route.query.iter().map(|(name, kind, description)| {
        json!({ "name": name, "in": "query", "description": description, "schema": { "type": kind } })
    });
    let problem = json!({ "schema": { "$ref": "#/components/schemas/Problem" } });
    let mut operation = json!({
        "summary": route.summary,
        "description": describe(route.need),
        "parameters": Vec::from_iter(in_path.chain(in_query)),
        "responses": {
            route.status.to_string(): { "description": "Success" },
            "default": { "description": "A refusal", "content": { "application/problem+json": problem } },
        },
    });
    if route.need == Need::Nothing {
        operation["security"] = json!([]);
    }
    if let Some(request) = &route.request {
        operation["requestBody"] = json!({ "content": content(request, schemas) });
    }
    if let Some(response) = &route.response {
        operation["responses"][route.status.to_string()]["content"] = content(response, schemas);
    }
    operation
}

fn content(content: &Content, schemas: &mut Components) -> Value {
    let media = content.schema.map_or(json!({}), |describe| json!({ "schema": describe(schemas) }));
    json!({ content.media_type: media })
}

fn describe(need: Need) -> String {
    match need {
        Need::Nothing => "Needs no credential.".into(),
        Need::Credential => "Needs any valid credential.".into(),
        Need::Level(access) => format!("Needs `{}` access.", access.name()),
        Need::Namespace(access) => format!("Needs `{}` access to the namespace.", access.name()),
        Need::View => "Needs `read` access to the namespace, or a view token.".into(),
        Need::Operator => "Needs `admin` access to `*`.".into(),
    }
}
