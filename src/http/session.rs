//! The session cookie, for a native EventSource, which can't set a header.

use actix_web::HttpRequest;
use actix_web::cookie::{Cookie, SameSite};
use serde::Serialize;
use utoipa::ToSchema;

use super::call::Call;
use super::reply::{self, Reply};
use crate::config::Access;
use crate::problem::Problem;

const COOKIE: &str = "graphfeed_session";
/// Browsers silently drop a larger one.
const MAX_COOKIE_BYTES: usize = 4000;

pub fn cookie(request: &HttpRequest) -> Option<String> {
    request.cookie(COOKIE).map(|cookie| cookie.value().to_owned())
}

pub async fn start(call: &mut Call) -> Reply {
    match call.app.gate.start_session(&call.caller, cookie(&call.request).as_deref()).await? {
        Some(value) if value.len() > MAX_COOKIE_BYTES => {
            Err(Problem::past_limit("The token's claims don't fit in a cookie of 4,000 bytes."))
        }
        Some(value) => set(new_cookie(call, value)),
        None => reply::done(),
    }
}

pub async fn end(call: &mut Call) -> Reply {
    call.app.gate.end_session(cookie(&call.request).as_deref()).await?;
    let mut removal = new_cookie(call, String::new());
    removal.make_removal();
    set(removal)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// Whether the server asks for credentials.
    authentication: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// The credential's access. Its cookie only reads, whatever this is.
    #[schema(value_type = Option<String>)]
    access: Option<Access>,
    is_session: bool,
}

pub async fn show(call: &mut Call) -> Reply {
    let (authentication, caller) = (call.app.gate.policy().is_on, &call.caller);
    reply::ok(&Identity {
        authentication,
        label: caller.label(),
        access: caller.access(),
        is_session: caller.is_session(),
    })
}

fn new_cookie(call: &Call, value: String) -> Cookie<'static> {
    let is_https = call.request.connection_info().scheme() == "https";
    Cookie::build(COOKIE, value)
        .path("/")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(is_https)
        .finish()
}

fn set(cookie: Cookie) -> Reply {
    Ok(actix_web::HttpResponse::NoContent().cookie(cookie).finish())
}
