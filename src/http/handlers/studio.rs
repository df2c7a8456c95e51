//! Studio's static files.

use actix_web::http::header::{self, ETag, EntityTag, IfNoneMatch};
use actix_web::{HttpMessage, HttpResponse};

use crate::http::call::Call;
use crate::http::transport::reply::Reply;
use crate::problem::Problem;
use crate::studio;

/// Only Studio's own files run, it talks only to this server, and no string can become markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// The location is relative, so that it holds under a proxy's prefix.
pub async fn redirect(_: &mut Call) -> Reply {
    Ok(HttpResponse::Found().insert_header((header::LOCATION, "studio/")).finish())
}

pub async fn page(call: &mut Call) -> Reply {
    serve(call, studio::PAGE)
}

pub async fn file(call: &mut Call) -> Reply {
    serve(call, &call.parameter("file")?)
}

fn serve(call: &Call, name: &str) -> Reply {
    let asset = studio::asset(name)
        .ok_or_else(|| Problem::new(404, "Not found", format!("Studio has no file {name:?}.")))?;
    let tag = EntityTag::new_strong(asset.version);
    let is_cached = match call.request.get_header() {
        Some(IfNoneMatch::Items(held)) => held.iter().any(|held| held.weak_eq(&tag)),
        Some(IfNoneMatch::Any) => true,
        None => false,
    };
    let mut response = if is_cached { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response
        .insert_header(ETag(tag))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        // A request without an `Origin` skips CORS, and other origins can't use a copy of its answer.
        .insert_header((header::VARY, "Origin"))
        .insert_header((header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"));
    if is_cached {
        return Ok(response.finish());
    }
    Ok(response.content_type(asset.media_type).body(asset.content))
}
