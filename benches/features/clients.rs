//! The same reads through plain HTTP, the command line and both clients. It needs Node.

use std::pin::pin;
use std::process::Command;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use graphfeed::client::{Client, Error, Query, Update, ViewCopy, ViewUpdate};
use tokio::runtime::{Builder, Runtime};

use crate::graph::cli;
use crate::support::*;
use crate::{Download, data, report_time, timed};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/drivers/time-client.js");

pub fn run() {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    for size in [10_000, 1_000_000] {
        views(&runtime, size);
        feeds(&runtime, size);
    }
}

fn start() -> (Server, Client) {
    let server = Server::single("[ChangeFeed]\nHistoryEvents = 1000000");
    let client = Client::new(server.url("").parse().unwrap()).unwrap();
    (server, client)
}

fn views(runtime: &Runtime, size: usize) {
    let (server, client) = start();
    std::fs::write(server.path("graph.jsonl"), data::file(size)).unwrap();
    cli(&server, &["import", "graph.jsonl"]);

    let read_view = || Download::start(&server, "/view").count("{\"id\":", size);
    timed("a new view: HTTP", size, read_view);
    timed("that view again: HTTP", size, read_view);
    timed("  graphfeed watch", size, || cli(&server, &["watch", "--count", "1"]));
    timed("  Rust", size, || runtime.block_on(copy_view(&client, size)));
    in_node(&server, "view", size);

    timed("a query: HTTP", size, || server.post("/query", json!({})).expect(200));
    timed("  Rust", size, || runtime.block_on(client.query(&Query::default())).unwrap());
    in_node(&server, "query", size);
}

/// The audit feed and the transaction have a tenth of the size.
fn feeds(runtime: &Runtime, size: usize) {
    let ((server, client), count) = (start(), size.to_string());
    (0..size / 1000).for_each(|_| drop(server.vertices("v", 1000)));
    timed("the graph feed: HTTP", size, || {
        Download::start(&server, "/changefeed?since=0").count("\ndata: ", size)
    });
    timed("  graphfeed tail", size, || cli(&server, &["tail", "--since", "0", "--count", &count]));
    timed("  Rust", size, || {
        runtime.block_on(take(client.follow_graph(&[], Some("0".into())), size))
    });
    in_node(&server, "feed", size);

    let (size, count) = (size / 10, (size / 10).to_string());
    let event = |_| json!({ "event_type": "sr_updated", "sr_id": fastrand::u64(..).to_string() });
    for _ in 0..size / 500 {
        server.post("/api/v1/audit", (0..500).map(event).collect()).expect(201);
    }
    timed("the audit feed: HTTP", size, || {
        Download::start(&server, "/api/v1/feed?since_seq=0").count("\ndata: ", size)
    });
    timed("  graphfeed tail", size, || {
        cli(&server, &["tail", "--audit", "--since", "0", "--count", &count])
    });
    timed("  Rust", size, || {
        runtime.block_on(take(client.follow_audit(None, Some("0".into())), size))
    });
    in_node(&server, "audit", size);

    let create =
        |number| json!({ "op": "create", "element": { "properties": { "number": number } } });
    let body = Value::from_iter((0..size).map(create)).to_string();
    timed("a transaction: HTTP", size, || server.send("POST", "/transaction", body).expect(200));
    in_node(&server, "transaction", size);
}

async fn copy_view(client: &Client, elements: usize) {
    let (query, mut copy) = (Query::default(), ViewCopy::default());
    let mut updates = pin!(client.follow_view(&query));
    while copy.len() < elements {
        if let ViewUpdate::Changed(delta) = updates.next().await.unwrap().unwrap() {
            copy.apply(delta);
        }
    }
}

async fn take(updates: impl Stream<Item = Result<Update, Error>>, mut events: usize) {
    let mut updates = pin!(updates);
    while events > 0 {
        events -= usize::from(matches!(updates.next().await.unwrap().unwrap(), Update::Event(_)));
    }
}

fn in_node(server: &Server, job: &str, size: usize) {
    let arguments = [SCRIPT, &server.url(""), job, &size.to_string()];
    let milliseconds: f64 =
        services::run(Command::new("node").args(arguments)).trim().parse().unwrap();
    report_time("  JavaScript", size, Duration::from_secs_f64(milliseconds / 1e3));
}
