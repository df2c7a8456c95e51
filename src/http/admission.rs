//! What every request goes through before and after its handler.

use std::sync::Arc;

use actix_web::dev::Payload;
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use bytes::Bytes;
use graphfeed_actors::graph::{GraphTopic, Text};
use graphfeed_actors::{Closing, FrameWriter, Topic};
use sha2::Sha256;

use super::call::{Call, PathParameters, path_parameter};
use super::query::is_event_source;
use super::route::{Handler, Route};
use super::transport::body::Body;
use super::transport::connection::{Connection, LARGE_BUFFER_BYTES};
use super::transport::headers::text_header;
use super::transport::held_body::hold_until_sent;
use super::transport::reply::FEED_CURSOR;
use super::transport::sse;
use super::{conditions, cookie};
use crate::access::{Caller, Need, Presented, Visit};
use crate::app::Graphfeed;
use crate::namespaces::catalog::{DEFAULT_NAMESPACE, Namespace};
use crate::problem::{BUSY, Problem, QUOTA_EXCEEDED, Result};
use crate::tenants::{Intent, Ticket, VIEW_TOO_LARGE};

const API_KEY: HeaderName = HeaderName::from_static("x-api-key");
const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
const FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");

/// What the router found for a request.
pub struct Target {
    pub need: Need,
    pub handler: Handler,
    /// It is absent if the handler only says that there is no such route.
    pub route: Option<&'static Route>,
    pub parameters: PathParameters,
}

pub async fn answer(
    app: Arc<Graphfeed>,
    request: HttpRequest,
    payload: Payload,
    Target { need, handler, route, parameters }: Target,
) -> HttpResponse {
    let (caller, name) = match admit(&app, &request, need, &parameters).await {
        Ok(admitted) => admitted,
        Err(problem) => return refuse(&app, &request, route, problem),
    };
    let digest = match route.map_or(Ok(None), |route| check_head(&request, route, &parameters)) {
        Ok(digest) => digest,
        Err(problem) => return refuse(&app, &request, route, problem),
    };
    let ticket = match issue_ticket(&app, route, &caller, &name) {
        Ok(ticket) => ticket,
        Err(problem) => {
            note_limit(&app, route, &caller, &name, &problem);
            return refuse(&app, &request, route, problem);
        }
    };
    // Anyone may call an open route, so that doesn't keep a connection from being closed as idle.
    let connection = request.conn_data::<Connection>().filter(|_| need != Need::Nothing);
    if connection.is_some_and(Connection::has_large_buffer)
        && let Err(problem) = ticket.hold(LARGE_BUFFER_BYTES)
    {
        note_limit(&app, route, &caller, &name, &problem);
        return refuse(&app, &request, route, problem);
    }
    let (busy, body) =
        (connection.map(|it| it.busy(ticket.tenant().clone())), Body::new(payload, digest));
    let mut call =
        Call { app, request, caller, need, name, ticket, body, cursor: None, parameters };
    let reply = call.ticket.clone().covers(handler(&mut call)).await;
    let reply = reply.and_then(|response| match need {
        Need::Nothing => Ok(response),
        _ => hold_until_sent(response, call.ticket, busy),
    });
    let mut response = reply.unwrap_or_else(|problem| {
        note_limit(&call.app, route, &call.caller, &call.name, &problem);
        refuse(&call.app, &call.request, route, problem)
    });
    if let Some(cursor) = call.cursor {
        let mut text = FrameWriter::new(cursor.epoch, 64);
        GraphTopic::encode_position(cursor.seq, &mut text);
        let cursor = HeaderValue::from_maybe_shared(Bytes::from(text.into_bytes()));
        response.headers_mut().insert(FEED_CURSOR, cursor.expect("a cursor is ASCII"));
    }
    response
}

/// Returns the start of the request's digest, if it is a write with an idempotency key.
fn check_head(
    request: &HttpRequest,
    route: &Route,
    parameters: &PathParameters,
) -> Result<Option<Box<Sha256>>> {
    route.check_parameter_names(request)?;
    if route.need != Need::Nothing {
        conditions::refuse_if_match(request)?;
    }
    if !route.is_charged_to_namespace() || route.intent == Intent::Read {
        return Ok(None);
    }
    let values = parameters.iter().filter(|(name, _)| *name != "ns").map(|(_, value)| value);
    conditions::begin_digest(
        request,
        route.path,
        values,
        route.query.iter().map(|(name, ..)| *name),
    )
}

/// Finds the tenant that the request is charged to, and refuses if that has used up a share.
fn issue_ticket(
    app: &Graphfeed,
    route: Option<&Route>,
    caller: &Caller,
    name: &str,
) -> Result<Arc<Ticket>> {
    if route.is_some_and(|route| route.need == Need::Nothing) {
        // Probes must be answered however full the server is.
        return Ok(Ticket::for_upkeep(app.credentials.nobody()));
    }
    let intent = route.map_or(Intent::Read, |route| route.intent);
    let Some(namespace) = charged_namespace(app, route, name) else {
        return Ticket::issue(app.credentials.of(caller.credential()), intent);
    };
    let tenant = namespace.journal.tenant();
    if intent == Intent::Write {
        tenant.admit_write()?;
    }
    Ticket::issue(tenant.clone(), intent)
}

/// `None` if the caller's credential is the tenant.
fn charged_namespace(app: &Graphfeed, route: Option<&Route>, name: &str) -> Option<Arc<Namespace>> {
    route.filter(|route| route.is_charged_to_namespace())?;
    app.catalog.registry.known(name)
}

/// If the problem is a share or a quota, lets the operator see whose it is.
fn note_limit(
    app: &Graphfeed,
    route: Option<&Route>,
    caller: &Caller,
    name: &str,
    problem: &Problem,
) {
    let is_limit = problem.status == 429
        || [BUSY, QUOTA_EXCEEDED, Closing::SUBSCRIBER_LIMIT.title, VIEW_TOO_LARGE]
            .contains(&problem.title);
    if !is_limit {
        return;
    }
    let namespace = charged_namespace(app, route, name);
    let tenant = match &namespace {
        Some(namespace) => namespace.journal.tenant().clone(),
        None => app.credentials.of(caller.credential()),
    };
    if tenant.count_refusal() {
        tracing::warn!(
            namespace = namespace.map(|_| name),
            label = caller.label(),
            title = problem.title,
            detail = ?problem.detail,
            "a tenant has reached a limit"
        );
    }
}

fn refuse(
    app: &Graphfeed,
    request: &HttpRequest,
    route: Option<&Route>,
    problem: Problem,
) -> HttpResponse {
    app.metrics.count_refusal(problem.title);
    tracing::debug!(title = problem.title, detail = ?problem.detail, "refused a request");
    let passes = problem.status == 503 && problem.title != Closing::DROPPED.title;
    if passes && route.is_some_and(|route| route.keeps_event_sources) && is_event_source(request) {
        return sse::refuse_for_now(request, &problem);
    }
    problem.error_response()
}

/// Returns who is calling, and the name of the namespace that the request is about.
async fn admit(
    app: &Graphfeed,
    request: &HttpRequest,
    need: Need,
    parameters: &[(&str, Text)],
) -> Result<(Caller, Text)> {
    let visit = Visit {
        host: text_header(request, header::HOST),
        origin: text_header(request, header::ORIGIN),
        fetch_site: text_header(request, FETCH_SITE),
        fetch_mode: text_header(request, FETCH_MODE),
        is_read: request.method().is_safe(),
        is_on_loopback: request.app_config().local_addr().ip().is_loopback(),
    };
    let policy = app.gate.policy();
    policy.check_visit(&visit)?;
    let caller = if need == Need::Nothing || !policy.is_on {
        Caller::anyone()
    } else {
        let cookies = || cookie::sessions_of(request).filter(|_| policy.accepts_cookie(&visit));
        let presented = secret(request)
            .map_or_else(|| Presented::Cookies(cookies().collect()), Presented::Secret);
        // Boxed, since it is large and every request's future would hold it.
        Box::pin(app.gate.identify(presented)).await?
    };
    let name = path_parameter(request, parameters, "ns")
        .unwrap_or(Ok(Text::new_static(DEFAULT_NAMESPACE)))?;
    caller.check(need, &name)?;
    Ok((caller, name))
}

fn secret(request: &HttpRequest) -> Option<&str> {
    let bearer = || {
        let (scheme, token) = text_header(request, header::AUTHORIZATION)?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    };
    text_header(request, API_KEY).filter(|key| !key.is_empty()).or_else(bearer)
}
