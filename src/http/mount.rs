//! The route table as an actix service.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use actix_cors::Cors;
use actix_server::Server;
use actix_web::dev::{HttpServiceFactory, Payload, ServiceRequest, ServiceResponse, fn_service};
use actix_web::guard::fn_guard;
use actix_web::http::Method;
use actix_web::http::header::{self, HeaderValue};
use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::FutureExt;
use graphfeed_actors::graph::Text;

use super::admission::{self, Target};
use super::call::Call;
use super::route::{Handler, Route};
use super::routes::ROUTES;
use super::transport::headers;
use super::transport::listener;
use super::transport::reply::{FEED_CURSOR, Reply};
use crate::access::Need;
use crate::app::Graphfeed;
use crate::config;
use crate::problem::Problem;

const PREFLIGHT_SECONDS: usize = 600;

/// A prefix tree. actix's own router tries each pattern in turn, which was a tenth of a write.
static ROUTER: LazyLock<matchit::Router<Vec<&'static Route>>> = LazyLock::new(|| {
    let mut by_path = BTreeMap::<String, Vec<_>>::new();
    for route in ROUTES.iter() {
        route.paths().for_each(|path| by_path.entry(path).or_default().push(route));
    }
    let mut router = matchit::Router::new();
    for (path, routes) in by_path {
        // A file may be in a folder.
        router
            .insert(path.replace("{file}", "{*file}"), routes)
            .expect("the table's paths don't clash");
    }
    router
});

impl Graphfeed {
    /// All routes under `prefix`, which may be empty. Register it after the app's other services,
    /// since it answers every path under that prefix.
    pub fn routes(self: &Arc<Self>, prefix: &str) -> impl HttpServiceFactory + use<> {
        let (app, gate) = (self.clone(), self.gate.clone());
        let cors = Cors::default()
            .allowed_origin_fn(move |origin, _| {
                origin.to_str().is_ok_and(|origin| gate.policy().allows_origin(origin))
            })
            .allow_any_method()
            .allow_any_header()
            .expose_headers([FEED_CURSOR, headers::FEED_KEEP_ALIVE, header::RETRY_AFTER])
            .supports_credentials()
            .max_age(PREFLIGHT_SECONDS);
        let scope = || {
            let app = app.clone();
            web::scope(prefix).default_service(fn_service(move |it| serve(app.clone(), it)))
        };
        // CORS would add three headers to every answer, and only browsers need them.
        let has_no_origin = fn_guard(|it| !it.head().headers().contains_key(header::ORIGIN));
        (
            scope().guard(has_no_origin).wrap_fn(headers::complete),
            scope().wrap(cors).wrap_fn(headers::complete),
        )
    }
}

/// Serves all routes on the addresses in `settings`, until `stop` resolves.
pub fn bind(
    app: Arc<Graphfeed>,
    settings: &config::Server,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<(Server, Vec<SocketAddr>)> {
    let stopping = app.clone();
    listener::bind(
        settings,
        app.capacity.clone(),
        move || app.routes(""),
        stop,
        move || stopping.close_streams(),
    )
}

async fn serve(app: Arc<Graphfeed>, request: ServiceRequest) -> actix_web::Result<ServiceResponse> {
    let (request, payload) = request.into_parts();
    let answered = AssertUnwindSafe(dispatch(app, request.clone(), payload)).catch_unwind().await;
    let response = answered.unwrap_or_else(|_| HttpResponse::InternalServerError().finish());
    Ok(ServiceResponse::new(request, response))
}

async fn dispatch(app: Arc<Graphfeed>, request: HttpRequest, payload: Payload) -> HttpResponse {
    let (routes, parameters) = match ROUTER.at(request.match_info().unprocessed()) {
        Ok(found) => (
            &found.value[..],
            found.params.iter().map(|(name, value)| (name, Text::new(value))).collect(),
        ),
        Err(_) => (&[][..], Vec::new()),
    };
    // Probes send HEAD. Other routes don't take it, since on a stream it would hold a slot.
    let takes_it = |route: &&&Route| {
        route.method == request.method()
            || (request.method() == Method::HEAD && route.need == Need::Nothing)
    };
    let route = routes.iter().find(takes_it);
    let (need, handler): (_, Handler) = match route {
        Some(route) => (route.need, route.handler),
        None if routes.is_empty() => (Need::Credential, |call| Box::pin(no_such_route(call))),
        None => (Need::Credential, |call| Box::pin(no_such_method(call))),
    };
    let target = Target { need, handler, parameters, route: route.copied() };
    let mut response = admission::answer(app, request, payload, target).await;
    if route.is_none() && !routes.is_empty() {
        let methods = Vec::from_iter(routes.iter().map(|route| route.method.as_str())).join(", ");
        response
            .headers_mut()
            .insert(header::ALLOW, HeaderValue::try_from(methods).expect("methods are ASCII"));
    }
    response
}

async fn no_such_route(call: &mut Call) -> Reply {
    let detail = format!("There is no route {}. /openapi.json lists them.", call.request.path());
    Err(Problem::new(404, "Not found", detail))
}

async fn no_such_method(call: &mut Call) -> Reply {
    let (method, path) = (call.request.method(), call.request.path());
    Err(Problem::new(
        405,
        "Method not allowed",
        format!("{path} takes no {method}. See the Allow header."),
    ))
}
