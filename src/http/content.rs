//! What the body of a request or an answer holds, for the OpenAPI document.

use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa::openapi::{RefOr, Schema};

/// The named schemas of the document.
pub type Components = Vec<(String, RefOr<Schema>)>;

pub struct Content {
    pub media_type: &'static str,
    /// Returns the schema, and adds the schemas that it refers to to the list.
    pub describe: fn(&mut Components) -> Value,
    /// What the schema is of, where that isn't the whole body.
    pub note: Option<&'static str>,
}

pub fn json<T: ToSchema>() -> Content {
    Content { media_type: "application/json", describe: refer_to::<T>, note: None }
}

pub fn array<T: ToSchema>() -> Content {
    let describe = |all: &mut _| json!({ "type": "array", "items": refer_to::<T>(all) });
    Content { describe, ..json::<T>() }
}

pub fn lines<T: ToSchema>() -> Content {
    let note = Some("JSON Lines. The schema is that of one line.");
    Content { media_type: "application/x-ndjson", note, ..json::<T>() }
}

pub fn frames<T: ToSchema>() -> Content {
    let note = Some(
        "Server-Sent Events, without end. The schema is that of one frame that has data. Keep the \
         last `id:` to resume from, also if its frame has no data.",
    );
    Content { media_type: "text/event-stream", note, ..json::<T>() }
}

pub fn text(media_type: &'static str) -> Content {
    Content { media_type, describe: |_| json!({ "type": "string" }), note: None }
}

pub fn refer_to<T: ToSchema>(components: &mut Components) -> Value {
    components.push((T::name().into(), T::schema()));
    T::schemas(components);
    json!({ "$ref": format!("#/components/schemas/{}", T::name()) })
}
