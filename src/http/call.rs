//! One admitted request, and what handlers ask of it.

use std::sync::Arc;

use actix_web::http::header::{self, AsHeaderName, HeaderValue};
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use bytes::Bytes;
use graphfeed_actors::graph::{self as feed, ElementId, Text};
use graphfeed_actors::{Cursor, FrameWriter, Topic};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::body::{self, Body};
use super::reply::FEED_CURSOR;
use super::route::{Handler, Route};
use super::{query, session};
use crate::access::{Caller, Need, Presented, Visit};
use crate::app::Graphfeed;
use crate::graph::{Graph, Transaction};
use crate::json;
use crate::namespaces::{DEFAULT_NAMESPACE, Namespace, Source, State, Written};
use crate::offload::offload_if;
use crate::problem::{Problem, Result};

/// What the router found for a request.
pub struct Target {
    pub need: Need,
    pub handler: Handler,
    /// It is absent if the handler only says that there is no such route.
    pub route: Option<&'static Route>,
    /// actix has decoded all in them but `%`, `/` and `+`, and has replaced what isn't UTF-8.
    pub parameters: Vec<(&'static str, Text)>,
}

pub struct Call {
    pub app: Arc<Graphfeed>,
    pub request: HttpRequest,
    pub caller: Caller,
    pub need: Need,
    /// The namespace in the path, or `default`.
    pub name: Text,
    pub body: Body,
    /// The position that the answer reflects, be it a refusal.
    pub cursor: Option<Cursor>,
    parameters: Vec<(&'static str, Text)>,
}

impl Call {
    pub async fn answer(
        app: Arc<Graphfeed>,
        request: HttpRequest,
        payload: web::Payload,
        Target { need, handler, route, parameters }: Target,
    ) -> HttpResponse {
        let refuse = |app: &Graphfeed, problem: Problem| {
            app.metrics.count_refusal(problem.title);
            tracing::debug!(title = problem.title, detail = ?problem.detail, "refused a request");
            problem.error_response()
        };
        let (caller, name) = match admit(&app, &request, need, &parameters).await {
            Ok(admitted) => admitted,
            Err(problem) => return refuse(&app, problem),
        };
        if let Some(Err(problem)) = route.map(|route| query::check_names(route, &request)) {
            return refuse(&app, problem);
        }
        let mut call = Self {
            app,
            request,
            caller,
            need,
            name,
            body: Body::new(payload),
            cursor: None,
            parameters,
        };
        let mut response =
            handler(&mut call).await.unwrap_or_else(|problem| refuse(&call.app, problem));
        if let Some(cursor) = call.cursor {
            let mut text = FrameWriter::new(cursor.epoch, 64);
            feed::GraphTopic::encode_position(cursor.seq, &mut text);
            let cursor = HeaderValue::from_maybe_shared(Bytes::from(text.into_bytes()))
                .expect("a cursor is ASCII");
            response.headers_mut().insert(FEED_CURSOR, cursor);
        }
        response
    }

    pub fn parameter(&self, name: &str) -> Result<Text> {
        path_parameter(&self.request, &self.parameters, name)
            .unwrap_or_else(|| unreachable!("the route has no {name}"))
    }

    pub fn element_id(&self) -> Result<ElementId> {
        let id = self.parameter("id")?;
        (id.parse().map(ElementId)).map_err(|_| {
            Problem::invalid(format!("{id:?} is not an element id, which is an int32."))
        })
    }

    pub async fn json<T: DeserializeOwned + Send + 'static>(&mut self) -> Result<T> {
        let missing = || Problem::invalid("The request needs a JSON body.");
        self.optional_json().await?.ok_or_else(missing)
    }

    /// Any content type will do, as `curl -d` sets a wrong one.
    pub async fn optional_json<T: DeserializeOwned + Send + 'static>(
        &mut self,
    ) -> Result<Option<T>> {
        let bytes = self.body.read(&self.request, &body::JSON).await?;
        if bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        let parsed = offload_if(self.body.is_large(), move || json::parse(&json::decode(&bytes)?));
        parsed.await.map(Some).map_err(Problem::invalid)
    }

    pub async fn namespace(&self) -> Result<Arc<Namespace>> {
        self.app.catalog.find(&self.name).await
    }

    pub async fn namespace_with(&self, source: Source) -> Result<Arc<Namespace>> {
        let namespace = self.namespace().await?;
        namespace.definition().require(source)?;
        Ok(namespace)
    }

    pub async fn graph(&mut self) -> Result<Graph> {
        let namespace = self.namespace_with(Source::Graph).await?;
        namespace.refresh().await?;
        let view = namespace.view()?;
        self.cursor = Some(view.cursor);
        Ok(view.graph)
    }

    /// Runs one transaction on the graph.
    pub async fn write<T: Send + 'static>(
        &mut self,
        work: impl Fn(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let written = self.commit(Source::Graph, move |transaction, _| work(transaction)).await?;
        self.conclude(written)
    }

    pub async fn commit<T: Send + 'static>(
        &mut self,
        source: Source,
        work: impl Fn(&mut Transaction, &State) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        let room = self.body.hand_over_room();
        let work = move |transaction: &mut Transaction, before: &State| {
            let _held_by_this_closure = &room;
            work(transaction, before)
        };
        self.namespace_with(source).await?.write(self.caller.credential(), work).await
    }

    pub fn conclude<T>(&mut self, written: Written<T>) -> Result<T> {
        self.cursor = Some(written.cursor);
        written.result
    }
}

async fn admit(
    app: &Graphfeed,
    request: &HttpRequest,
    need: Need,
    parameters: &[(&str, Text)],
) -> Result<(Caller, Text)> {
    let visit = Visit {
        host: text_header(request, header::HOST),
        origin: text_header(request, header::ORIGIN),
        fetch_site: text_header(request, "sec-fetch-site"),
        fetch_mode: text_header(request, "sec-fetch-mode"),
        is_read: request.method().is_safe(),
        is_on_loopback: request.app_config().local_addr().ip().is_loopback(),
    };
    let policy = app.gate.policy();
    policy.check_visit(&visit)?;
    let caller = if need == Need::Nothing || !policy.is_on {
        Caller::anyone()
    } else {
        let cookie = || session::cookie(request).filter(|_| policy.accepts_cookie(&visit));
        let presented =
            secret(request).map(Presented::Secret).or_else(|| cookie().map(Presented::Cookie));
        // Boxed, since it is large and every request's future would hold it.
        Box::pin(app.gate.identify(presented.unwrap_or(Presented::Nothing))).await?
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
    text_header(request, "x-api-key").filter(|key| !key.is_empty()).or_else(bearer)
}

/// A header that isn't UTF-8 reads as one that matches nothing, and never as an absent one.
pub fn text_header(request: &HttpRequest, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap_or("\u{fffd}"))
}

fn path_parameter(
    request: &HttpRequest,
    parameters: &[(&str, Text)],
    name: &str,
) -> Option<Result<Text>> {
    let (_, value) = parameters.iter().find(|(known, _)| *known == name)?;
    if value.contains('\u{fffd}') && percent_decode_str(request.uri().path()).decode_utf8().is_err()
    {
        return Some(Err(Problem::invalid("The path is not percent-encoded UTF-8.")));
    }
    Some(Ok(Text::new(percent_decode_str(value).decode_utf8_lossy())))
}
