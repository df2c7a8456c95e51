//! Every route. The router, the access checks and the OpenAPI document all come from this table.

use std::sync::LazyLock;

use actix_web::http::Method;

use super::call::Call;
use super::feed_request::INVALID_FILTER;
use super::handlers::{
    audit, elements, feed, namespaces, operations, session, studio, views, whole_graph,
};
use super::openapi;
use super::route::{Content, Parameter, Route, json, media};
use super::transport::reply::{self, Reply};
use crate::access::Need;
use crate::audit::{NewEvent, PeerEvent};
use crate::config::Access;
use crate::graph::input::{Embedding, NewEdge, NewVertex, PropertyWrite};
use crate::graph::operations::OperationInput;
use crate::namespaces::catalog::{Creation, Patch};
use crate::namespaces::commit::external::ExternalEvent;
use crate::namespaces::journal::Checkpoint;

const READ: Need = Need::Namespace(Access::Read);
const WRITE: Need = Need::Namespace(Access::Write);
const ADMIN: Need = Need::Namespace(Access::Admin);

macro_rules! route {
    ($method:ident $path:literal, $need:expr, $handler:path, $summary:literal) => {
        Route::new(Method::$method, $path, $need, |call| Box::pin($handler(call)), $summary)
    };
}

pub static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let groups = [
        writes(),
        graph_feed(),
        live_views(),
        whole_graph(),
        catalog(),
        audit_log(),
        server(),
        by_id(),
    ];
    groups.into_iter().flatten().collect()
});

pub fn find(method: Method, path: &str) -> Option<&'static Route> {
    ROUTES.iter().find(|route| route.method == method && route.path == path)
}

async fn describe_routes(_: &mut Call) -> Reply {
    static DOCUMENT: LazyLock<serde_json::Value> = LazyLock::new(|| openapi::document(&ROUTES));
    reply::ok(&*DOCUMENT)
}

const FILTER: &[Parameter] = &[
    ("kinds", "string", "Kinds of event, separated by commas"),
    ("elements", "string", "`vertex`, `edge` or both"),
    ("labels", "string", "Labels; `\\,` is a comma within one, and `\\ ` a space at either end"),
    ("keys", "string", "Property keys; only property events match"),
    ("ids", "string", "Element ids"),
    ("edgeTypes", "string", "Edge types; only events of edges match"),
    ("since", "string", "The last `id:` seen, or a bare seq"),
];
const PROGRESS: Parameter = ("progress", "boolean", "Position markers as `progress` events");
const LIMIT: Parameter = ("limit", "integer", "The most events in the page");
const PROFILE: Parameter = ("agent_profile", "string", "The profile to act as");
const SINCE_SEQ: Parameter = ("since_seq", "integer", "The last seq seen");

const EVENT_STREAM: &str = "text/event-stream";
const JSON_LINES: &str = "application/x-ndjson";

fn object() -> Content {
    media("application/json")
}

#[rustfmt::skip]
fn writes() -> Vec<Route> {
    vec![
        route!(POST "/transaction", WRITE, elements::transact, "Create, merge, update and remove elements, all or none")
            .takes(json::<Vec<OperationInput>>()).gives(200, json::<elements::Transacted>()),
        route!(PUT "/vertex", WRITE, elements::create_one::<NewVertex>, "Create a vertex")
            .takes(json::<NewVertex>()).gives(201, json::<elements::Created>()),
        route!(PUT "/edge", WRITE, elements::create_one::<NewEdge>, "Create an edge")
            .takes(json::<NewEdge>()).gives(201, json::<elements::Created>()),
        route!(PUT "/vertices", WRITE, elements::create_many::<NewVertex>, "Create vertices")
            .takes(json::<Vec<NewVertex>>()).gives(200, json::<Vec<i32>>()),
        route!(PUT "/edges", WRITE, elements::create_many::<NewEdge>, "Create edges")
            .takes(json::<Vec<NewEdge>>()).gives(200, json::<Vec<i32>>()),
        route!(PUT "/graphelements/properties", WRITE, elements::write_properties, "Set and remove properties")
            .takes(json::<Vec<PropertyWrite>>()),
        route!(DELETE "/graphelements", WRITE, elements::remove_many, "Remove elements")
            .takes(json::<Vec<i32>>()),
    ]
}

#[rustfmt::skip]
fn graph_feed() -> Vec<Route> {
    vec![
        route!(GET "/changefeed", READ, feed::stream, "Follow the graph's changes")
            .query(FILTER).query(&[PROGRESS, ("commits", "boolean", "End each transaction with a `commit` event")])
            .query_problem(INVALID_FILTER).gives(200, media(EVENT_STREAM)),
        route!(POST "/changefeed", WRITE, feed::publish, "Publish a transaction to an external namespace")
            .query(&[("sequence", "integer", "The host's own counter, which shows retries and losses")])
            .takes(json::<Vec<ExternalEvent>>()).gives(200, json::<feed::PublishReceipt>()),
        route!(GET "/changefeed/events", READ, feed::page, "Read a page of changes: `events` and the next `cursor`")
            .query(FILTER).query(&[LIMIT, ("wait", "number", "Seconds to wait for a first event")])
            .query_problem(INVALID_FILTER).gives(200, object()),
        route!(GET "/changefeed/status", READ, feed::status, "The feed's window and subscribers")
            .gives(200, json::<feed::FeedStatus>()),
    ]
}

#[rustfmt::skip]
fn live_views() -> Vec<Route> {
    let resume = [("since", "string", "The last `id:` seen"), ("progress", "boolean", "A closing as a `closed` event")];
    vec![
        route!(GET "/view", Need::View, views::stream_by_url, "Follow the part of the graph that a query selects")
            .query(&[("query", "string", "The query; without one, the whole graph"), ("params", "string", "The query's parameters, as a JSON object")])
            .query(&resume).keeps_event_sources().gives(200, media(EVENT_STREAM)),
        route!(POST "/view", Need::View, views::stream_by_body, "Follow a view whose query is in the body")
            .query(&resume).takes(json::<views::Question>()).keeps_event_sources().gives(200, media(EVENT_STREAM)),
        route!(POST "/query", Need::View, views::query, "The `vertices` and `edges` that a query selects now")
            .takes(json::<views::Question>()).gives(200, object()),
    ]
}

#[rustfmt::skip]
fn whole_graph() -> Vec<Route> {
    vec![
        route!(GET "/graph", READ, whole_graph::snapshot, "The whole graph: `vertices` and `edges`")
            .gives(200, object()),
        route!(GET "/vertex/count", READ, whole_graph::vertex_count, "Count the vertices")
            .gives(200, json::<u64>()),
        route!(GET "/edge/count", READ, whole_graph::edge_count, "Count the edges")
            .gives(200, json::<u64>()),
        route!(POST "/graphelements/get", READ, elements::read_many, "Read `elements`, and learn which are `notFound`")
            .takes(json::<Vec<i32>>()).gives(200, object()),
        route!(POST "/bulk/import", WRITE, whole_graph::import, "Add the elements of a file")
            .takes(media(JSON_LINES)).gives(200, json::<whole_graph::Imported>()),
        route!(GET "/bulk/export", READ, whole_graph::export, "The graph as a file that imports again")
            .gives(200, media(JSON_LINES)),
        route!(POST "/analytics/degree", WRITE, whole_graph::write_degrees, "Write each vertex's degree to a property")
            .takes(json::<whole_graph::DegreeRun>()).gives(200, json::<whole_graph::DegreesWritten>()),
        route!(POST "/trim", ADMIN, whole_graph::trim, "Renumber the elements densely"),
        route!(POST "/tabularasa", ADMIN, whole_graph::clear, "Empty the graph"),
        route!(PUT "/save", ADMIN, whole_graph::save, "Save a checkpoint")
            .gives(200, json::<Checkpoint>()),
        route!(PUT "/load", ADMIN, whole_graph::load, "Replace the graph with a checkpoint")
            .takes(json::<whole_graph::Load>()),
        route!(GET "/savegames", ADMIN, whole_graph::checkpoints, "List the checkpoints")
            .gives(200, json::<whole_graph::CheckpointList>()),
    ]
}

#[rustfmt::skip]
fn catalog() -> Vec<Route> {
    vec![
        route!(GET "/ns", Need::Level(Access::Read), namespaces::list, "List the namespaces in scope")
            .gives(200, json::<namespaces::Listing>()),
        route!(GET "", READ, namespaces::show, "Show a namespace")
            .gives(200, json::<namespaces::Description>()),
        route!(PUT "", ADMIN, namespaces::create, "Create a namespace")
            .takes(json::<Creation>()).gives(201, json::<namespaces::Description>()),
        route!(PATCH "", ADMIN, namespaces::patch, "Rename or change a namespace")
            .takes(json::<Patch>()).gives(200, json::<namespaces::Description>()),
        route!(DELETE "", ADMIN, namespaces::remove, "Drop a namespace and all its data"),
    ]
}

#[rustfmt::skip]
fn audit_log() -> Vec<Route> {
    let [read, write, peer] = [Access::Read, Access::Write, Access::Peer].map(Need::Level);
    vec![
        route!(GET "/api/v1/feed", read, audit::stream, "Follow the audit log")
            .query(&[PROFILE, SINCE_SEQ, PROGRESS])
            .gives(200, media(EVENT_STREAM)),
        route!(POST "/api/v1/audit", write, audit::append, "Append audit events")
            .query(&[PROFILE]).takes(json::<Vec<NewEvent>>()).gives(201, json::<Vec<audit::Receipt>>()),
        route!(GET "/api/v1/audit", read, audit::query, "Read a page of the audit log: `events` and the next `cursor`")
            .query(&[PROFILE, SINCE_SEQ, LIMIT])
            .query(&["sr_id", "lane", "event_type", "actor_profile"].map(|name| (name, "string", "Only events with this value")))
            .gives(200, object()),
        route!(GET "/api/v1/profiles", read, audit::profiles, "List the profiles in scope")
            .gives(200, json::<audit::Profiles>()),
        route!(POST "/api/v1/sync/push", peer, audit::push, "Store a peer's events")
            .query(&[PROFILE]).takes(json::<Vec<PeerEvent>>()).gives(200, json::<audit::Pushed>()),
        route!(POST "/api/v1/sync/pull", peer, audit::pull, "Fetch `events` for a peer, and the next `bookmark`")
            .query(&[PROFILE]).takes(json::<audit::Pull>()).gives(200, object()).only_reads(),
    ]
}

#[rustfmt::skip]
fn server() -> Vec<Route> {
    vec![
        route!(GET "/healthz", Need::Nothing, operations::health, "Whether the process serves")
            .gives(200, object()),
        route!(GET "/readyz", Need::Nothing, operations::readiness, "Whether storage takes writes")
            .gives(200, object()),
        route!(GET "/metrics", Need::Operator, operations::metrics, "Prometheus metrics")
            .gives(200, media("application/openmetrics-text")),
        route!(GET "/openapi.json", Need::Credential, describe_routes, "This document")
            .gives(200, object()),
        route!(POST "/session", Need::Level(Access::Read), session::start, "Trade a key or token for a read-only cookie"),
        route!(GET "/session", Need::Level(Access::Read), session::show, "Who the caller is")
            .gives(200, json::<session::Identity>()),
        route!(DELETE "/session", Need::Level(Access::Read), session::end, "End the session, for every copy of its cookie"),
        route!(POST "/session", READ, session::start, "Trade a key or token for a read-only cookie of this namespace")
            .only_with_prefix(),
        route!(GET "/session", READ, session::show, "Who the caller is in this namespace")
            .only_with_prefix().gives(200, json::<session::Identity>()),
        route!(DELETE "/session", READ, session::end, "End the session of this namespace").only_with_prefix(),
        route!(GET "/", Need::Nothing, studio::redirect, "Go to Studio").redirects(),
        route!(GET "/studio", Need::Nothing, studio::redirect, "Go to Studio").redirects(),
        route!(GET "/studio/", Need::Nothing, studio::page, "Studio, the web page")
            .gives(200, media("text/html")),
        route!(GET "/studio/{file}", Need::Nothing, studio::file, "A script, style sheet or image of Studio")
            .gives(200, media("*/*")),
    ]
}

#[rustfmt::skip]
fn by_id() -> Vec<Route> {
    vec![
        route!(PUT "/graphelement/{id}/{key}", WRITE, elements::set_property, "Set a property")
            .takes(json::<PropertyWrite>()),
        route!(DELETE "/graphelement/{id}/{key}", WRITE, elements::remove_property, "Remove a property"),
        route!(GET "/graphelement/{id}", READ, elements::read_any, "Read an element").gives(200, object()),
        route!(DELETE "/graphelement/{id}", WRITE, elements::remove_one, "Remove an element, and a vertex's edges"),
        route!(GET "/vertex/{id}", READ, elements::read_vertex, "Read a vertex").gives(200, object()),
        route!(GET "/edge/{id}", READ, elements::read_edge, "Read an edge").gives(200, object()),
        route!(PUT "/graphelement/{id}/embedding/{name}", WRITE, elements::set_embedding, "Set an embedding")
            .takes(json::<Embedding>()),
        route!(DELETE "/graphelement/{id}/embedding/{name}", WRITE, elements::remove_embedding, "Remove an embedding"),
        route!(DELETE "/savegames/{checkpoint}", ADMIN, whole_graph::delete_checkpoint, "Delete a checkpoint"),
    ]
}
