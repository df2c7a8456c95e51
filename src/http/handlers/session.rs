//! The routes that start, show and end a session.

use actix_web::cookie::Cookie;
use serde::Serialize;
use utoipa::ToSchema;

use crate::config::Access;
use crate::http::call::Call;
use crate::http::cookie::{self, Reach};
use crate::http::shapes::AccessLevel;
use crate::http::transport::reply::{self, Reply};
use crate::problem::Problem;

/// Browsers silently drop a larger one.
const MAX_COOKIE_BYTES: usize = 4000;

pub async fn start(call: &mut Call) -> Reply {
    call.caller.check_may_sign_in()?;
    let reach = reach(call);
    let (current, namespace) = (
        cookie::session_of(&call.request, reach),
        (reach == Reach::Namespace).then(|| call.name.clone()),
    );
    match call.app.gate.start_session(&call.caller, current.as_deref(), namespace).await? {
        Some(value) if value.len() > MAX_COOKIE_BYTES => {
            Err(Problem::past_limit("The token's claims don't fit in a cookie of 4,000 bytes."))
        }
        Some(value) => set(cookie::for_session(&call.request, reach, value)),
        None => reply::done(),
    }
}

pub async fn end(call: &mut Call) -> Reply {
    call.app.gate.end_session(cookie::session_of(&call.request, reach(call)).as_deref()).await?;
    let mut removal = cookie::for_session(&call.request, reach(call), String::new());
    removal.make_removal();
    set(removal)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// Whether the server asks for credentials.
    authentication: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    label: Option<String>,
    /// The credential's access. Its cookie only reads, whatever this is.
    #[schema(value_type = Option<AccessLevel>, required)]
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

fn reach(call: &Call) -> Reach {
    if call.need.is_of_namespace() { Reach::Namespace } else { Reach::Server }
}

fn set(cookie: Cookie) -> Reply {
    Ok(actix_web::HttpResponse::NoContent().cookie(cookie).finish())
}
