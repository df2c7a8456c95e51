//! The library inside a host's own actix-web app.

use std::sync::{Arc, mpsc};

use actix_web::{App, HttpServer, web};
use graphfeed::actors::Options;
use graphfeed::actors::graph::{Change, ElementId, GraphFeed};
use graphfeed::config::Settings;
use graphfeed::{Graphfeed, Problem};

use crate::support::*;

/// Serves, for the rest of the run, the app that `configure` makes with what `open` gives.
fn host<S: Clone + Send + 'static>(
    open: impl AsyncFnOnce() -> S + Send + 'static,
    configure: fn(&S, &mut web::ServiceConfig),
) -> (Api, S) {
    let (port, (opened, is_open)) = (free_port(), mpsc::channel());
    std::thread::spawn(move || {
        actix_web::rt::System::new().block_on(async move {
            let state = open().await;
            let shared = state.clone();
            let server =
                HttpServer::new(move || App::new().configure(|app| configure(&shared, app)));
            let server = server.workers(2).disable_signals().bind(("127.0.0.1", port)).unwrap();
            opened.send(state).unwrap();
            server.run().await
        })
    });
    (Api::new(port), is_open.recv().unwrap())
}

#[test]
fn a_host_serves_its_own_feed_under_its_own_rules() {
    let (api, feed) = host(
        async || GraphFeed::start(Options::default()),
        |feed, app| {
            let feed = feed.clone();
            app.service(web::scope("/tenants/{tenant}").service(graphfeed::feed_routes(
                move |request| {
                    let is_known = request.match_info().query("tenant") == "acme";
                    is_known.then(|| feed.clone()).ok_or_else(|| Problem::forbidden("Not yours."))
                },
            )));
        },
    );
    let mut stream = api.stream("/tenants/acme/changefeed?ids=7");
    let cursor =
        feed.publish([6, 7].map(|id| Change::VertexCreated { id: ElementId(id), label: None }));
    let event = stream.event();
    assert_eq!(
        api.read("/tenants/acme/changefeed/events?since=1"),
        json!({ "events": [event], "cursor": cursor.to_string() })
    );
    assert_eq!(api.read("/tenants/acme/changefeed/status")["subscriberCount"], 1);
    api.get("/tenants/globex/changefeed").refused(403, "Forbidden", "Not yours");
}

#[test]
fn embedded_routes_have_the_servers_headers_and_parameter_rules() {
    let (api, feed) = host(
        async || GraphFeed::start(Options::default()),
        |feed, app| {
            let feed = feed.clone();
            app.service(graphfeed::feed_routes(move |_| Ok(feed.clone())));
        },
    );
    feed.publish([6, 7].map(|id| Change::VertexCreated { id: ElementId(id), label: None }));
    let mut stream = api.stream("/changefeed?SINCE=0&Ids=7");
    crate::headers::assert_stream_headers(&stream);
    assert_eq!(seqs(&stream.until_marker()), [2]);
    for reply in [
        api.get("/changefeed/status").expect(200),
        api.get("/changefeed/events").expect(200),
        api.get("/changefeed/nothing").expect(404),
        api.get("/changefeed/events?limt=1").refused(400, "Invalid change feed filter", "`limit`"),
        api.get("/changefeed?snice=1").refused(400, "Invalid change feed filter", "`since`"),
    ] {
        assert_eq!(reply.header("Cache-Control"), Some("no-store"), "{}", reply.text);
    }
}

fn whole_server() -> (Api, Arc<Graphfeed>) {
    let mut settings = Settings::default();
    settings.durability.volatile = true;
    host(
        async move || Graphfeed::open(settings).await.unwrap(),
        |graphfeed, app| {
            app.service(graphfeed.routes(""));
        },
    )
}

#[test]
fn a_feed_that_panics_ends_only_its_own_streams_and_serves_again() {
    let (api, graphfeed) = whole_server();
    let tenant = api.create_ns("tenant", json!({}));
    let (mut bystander, mut victims) = (api.feed(""), [tenant.feed(""), tenant.feed("")]);
    let before = tenant.vertices("v", 1);
    victims.iter_mut().for_each(|stream| drop(stream.event()));

    graphfeed.running_feed("tenant").unwrap().crash();
    victims.into_iter().for_each(|stream| drop(stream.ends_with("closed 503 Change feed faulted")));
    api.vertex("undisturbed");
    assert_eq!(seq(&bystander.event()), 1);

    let mut resumed = tenant.resume_from(&before);
    assert_eq!(content(&resumed.event()), json!({ "kind": "resync", "reason": "seekOutOfRange" }));
    let after = tenant.vertices("v", 1);
    assert_ne!(cursor_at(&after, 1), before);
    assert_eq!((resumed.event()["id"].clone(), resumed.last_id), (json!(1), Some(after)));
}
