//! Turns the route table into actix services.

use std::sync::Arc;

use actix_cors::Cors;
use actix_web::dev::HttpServiceFactory;
use actix_web::http::header::{self, HeaderValue};
use actix_web::{HttpRequest, HttpResponse, Resource, web};
use actix_web_lab::middleware::CatchPanic;

use super::call::Call;
use super::reply::{FEED_CURSOR, Reply};
use super::route::{Handler, NAMESPACE_PREFIX, Route};
use super::routes::ROUTES;
use crate::access::Need;
use crate::app::Graphfeed;
use crate::problem::Problem;

const PREFLIGHT_SECONDS: usize = 600;

impl Graphfeed {
    /// All routes under `prefix`, which may be empty. Register it after the app's other services,
    /// since it answers every path under that prefix.
    pub fn routes(self: &Arc<Self>, prefix: &str) -> impl HttpServiceFactory + use<> {
        let named = self.resources(|route| route.is_of_a_namespace());
        let unknown = self.answer(Need::Credential, |call| Box::pin(no_such_route(call)));
        let gate = self.gate.clone();
        let cors = Cors::default()
            .allowed_origin_fn(move |origin, _| {
                origin.to_str().is_ok_and(|origin| gate.policy().allows_origin(origin))
            })
            .allow_any_method()
            .allow_any_header()
            .expose_headers([FEED_CURSOR, header::RETRY_AFTER])
            .supports_credentials()
            .max_age(PREFLIGHT_SECONDS);
        web::scope(prefix)
            .service(
                web::scope(NAMESPACE_PREFIX)
                    .service(named)
                    .default_service(web::to(unknown.clone())),
            )
            .service(self.resources(Route::answers_bare))
            .default_service(web::to(unknown))
            .wrap(cors)
            .wrap(CatchPanic::default())
    }

    /// A resource for each path, in the table's order.
    fn resources(self: &Arc<Self>, is_included: fn(&Route) -> bool) -> Vec<Resource> {
        let mut by_path: Vec<Vec<&'static Route>> = Vec::new();
        for route in ROUTES.iter().filter(|route| is_included(route)) {
            match by_path.iter_mut().find(|routes| routes[0].path == route.path) {
                Some(routes) => routes.push(route),
                None => by_path.push(vec![route]),
            }
        }
        by_path.into_iter().map(|routes| self.resource(&routes)).collect()
    }

    fn resource(self: &Arc<Self>, routes: &[&'static Route]) -> Resource {
        let mut resource = web::resource(routes[0].path);
        for route in routes {
            let answer = self.answer(route.need, route.handler);
            resource = resource.route(web::method(route.method.clone()).to(answer.clone()));
            // Probes send HEAD. Other routes don't take it, since on a stream it would hold a slot.
            if route.need == Need::Nothing {
                resource = resource.route(web::head().to(answer));
            }
        }
        let methods: Vec<_> = routes.iter().map(|route| route.method.as_str()).collect();
        let allowed = HeaderValue::try_from(methods.join(", ")).expect("methods are ASCII");
        let refuse = self.answer(Need::Credential, |call| Box::pin(no_such_method(call)));
        resource.default_service(web::to(move |request, payload| {
            let (refusal, allowed) = (refuse(request, payload), allowed.clone());
            async move {
                let mut response = refusal.await;
                response.headers_mut().insert(header::ALLOW, allowed);
                response
            }
        }))
    }

    fn answer(
        self: &Arc<Self>,
        need: Need,
        handler: Handler,
    ) -> impl Fn(
        HttpRequest,
        web::Payload,
    ) -> futures_util::future::LocalBoxFuture<'static, HttpResponse>
    + Clone
    + use<> {
        let app = self.clone();
        move |request, payload| Box::pin(Call::answer(app.clone(), request, payload, need, handler))
    }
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
