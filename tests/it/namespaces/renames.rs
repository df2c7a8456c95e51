//! A rename has one place in the order of a namespace's writes, on every node.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::services::{Postgres, new_database};
use crate::support::*;

/// Renames a namespace again and again, while writers use both its names. Each labels its vertex
/// with the name that it used.
fn rename_under_writers(renamer: &Api, writer: &Api, reader: &Api, rounds: usize) {
    renamer.create_ns("n0", json!({ "auditLane": "default" }));
    for round in 0..rounds {
        let (old, new) = (format!("n{round}"), format!("n{}", round + 1));
        let (stream, is_done) = (reader.ns(&old).feed(""), AtomicBool::new(false));
        thread::scope(|scope| {
            for name in [&old, &old, &new, &new, &new] {
                let is_done = &is_done;
                scope.spawn(move || {
                    for _ in (0..10_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                        writer.ns(name).put("/vertex", json!({ "label": name }));
                    }
                });
            }
            renamer.ns(&old).patch("", json!({ "name": new })).expect(200);
            let events = stream.ends_with("closed 503 Namespace dropped");
            is_done.store(true, Ordering::Relaxed);
            assert_eq!(events.iter().find(|event| event["label"] != old), None, "{old} saw it");
        });
    }
    for event in crate::audit::query(renamer, "limit=10000") {
        assert_eq!(
            event["details"]["namespace"], event["details"]["label"],
            "a write changed names"
        );
    }
}

#[test]
fn neither_streams_nor_writes_of_the_old_name_outlast_a_rename() {
    let server = Server::with("[Server]\nWorkers = 4");
    rename_under_writers(&server, &server, &server, 100);
}

fn two_nodes(postgres: &Postgres) -> [Server; 2] {
    let database = new_database(&postgres.url());
    Server::nodes("", &database)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nor_do_they_on_another_node() {
    let postgres = Postgres::start();
    let [a, b] = &two_nodes(&postgres);
    rename_under_writers(a, b, b, 40);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_that_slept_through_a_rename_shows_the_old_name_no_later_write() {
    let postgres = Postgres::start();
    let redis = services::Redis::start();
    let [writer, lagging] = &two_nodes(&postgres).map(|mut node| {
        node.kill();
        node.env("GRAPHFEED__Cluster__RedisUrl", &redis.url()).started()
    });
    writer.create_ns("n0", json!({}));
    for round in 0..20 {
        let (old, new) = (format!("n{round}"), format!("n{}", round + 1));
        let stream = lagging.ns(&old).feed("");
        lagging.signal("STOP");
        writer.ns(&old).vertex("before");
        writer.ns(&old).patch("", json!({ "name": new })).expect(200);
        writer.ns(&new).vertex("after");
        lagging.signal("CONT");
        let events = stream.ends_with("closed 503 Namespace dropped");
        assert!(events.iter().all(|event| event["label"] == "before"), "{events:?}");
        assert_eq!(lagging.ns(&new).read("/vertex/count"), 2 * (round + 1));
    }
}

#[test]
#[ignore = "needs PostgreSQL, and takes over a minute"]
fn a_large_audited_write_needs_no_connection_that_waiting_prunes_could_hold() {
    let postgres = Postgres::start();
    let [node, _] = &two_nodes(&postgres);
    node.patch("/ns/default", json!({ "auditLane": "default" })).expect(200);
    node.vertices("v", 600);
    let batch = |size: usize, value: &dyn Fn(usize) -> String| {
        let write = |index| json!({ "graphElementId": index % 600, "propertyId": "p", "value": value(index) });
        node.put("/graphelements/properties", (0..size).map(write).collect()).expect(204);
    };
    // Each of these rewrites the whole graph, so snapshots follow closely, and prunes a minute
    // later.
    (0..120).for_each(|round| batch(600, &|_| format!("{round:0400}")));
    let floor = || services::sql(&node.environment[0].1, "SELECT MAX(history_floor) FROM logs");
    let start = std::time::Instant::now();
    wait_until("half the delay is over", || start.elapsed() > PATIENCE / 2);
    wait_until("the prunes begin", || floor() != "0");
    batch(100_000, &|index| index.to_string());
    node.get("/readyz").expect(200);
}
