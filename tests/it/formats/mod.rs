//! Data of every format version opens whole. Each `vN.db` was written by `write_sample` while
//! that format was current, and never changes.

use crate::audit::query;
use crate::support::*;

const SETTINGS: &str = "[ChangeFeed]\nHistoryEvents = 1000";

/// All that the API shows of the stored data, less the epoch.
fn contents(server: &Server) -> Value {
    let mut namespaces = server.read("/ns")["namespaces"].clone();
    for namespace in namespaces.as_array_mut().unwrap() {
        let api = server.ns(namespace["name"].as_str().unwrap());
        // It describes the running server, and not what is stored.
        namespace.as_object_mut().unwrap().remove("usage");
        namespace["cursor"] = json!(seq_of_cursor(&api.cursor()));
        namespace["events"] = api.read("/changefeed/events?since=0")["events"].clone();
        // A gap's resync has the time at which it is sent.
        let events = namespace["events"].as_array_mut().unwrap().iter_mut();
        events
            .filter(|event| event["reason"] == "seekOutOfRange")
            .for_each(|event| event["ts"] = Value::Null);
        if namespace["source"] == "graph" {
            (namespace["graph"], namespace["saved"]) = (api.read("/graph"), api.read("/savegames"));
        }
    }
    json!({ "namespaces": namespaces, "audit": query(server, "erased=1"), "dropped": server.get("/ns/gone/graph").json()["title"] })
}

#[test]
fn format_1_opens_whole_and_takes_writes() {
    check_sample(serve_file(include_bytes!("v1.db")), include_str!("v1.json"));
}

#[test]
fn format_2_opens_whole_and_takes_writes() {
    check_sample(serve_file(include_bytes!("v2.db")), include_str!("v2.json"));
}

#[test]
fn format_3_opens_whole_and_takes_writes() {
    let server = serve_file(include_bytes!("v3.db"));
    server.get("/api/v1/audit?since_seq=0").expect(410);
    check_sample(server, include_str!("v3.json"));
}

#[test]
fn format_4_opens_whole_and_takes_writes() {
    check_sample(serve_file(include_bytes!("v4.db")), include_str!("v4.json"));
}

/// `v1.sql` is a dump of the cluster that version 0.1.0 made from `v1.db`.
#[test]
#[ignore = "needs PostgreSQL"]
fn format_1_opens_whole_in_postgres() {
    let postgres = services::Postgres::start();
    let database = services::new_database(&postgres.url());
    services::sql(&database, include_str!("v1.sql"));
    let node = Server::prepare_single(SETTINGS).env(POSTGRES_URL, &database).started();
    check_sample(node, include_str!("v1.json"));
}

pub fn serve_file(database: &[u8]) -> Server {
    let server = Server::prepare_single(SETTINGS);
    std::fs::create_dir(server.path("data")).unwrap();
    std::fs::write(server.path("data/graphfeed.db"), database).unwrap();
    server.started()
}

fn check_sample(mut server: Server, expected: &str) {
    let expected: Value = serde_json::from_str(expected).unwrap();
    assert_eq!(contents(&server), expected["contents"]);
    // Loading the graphs has moved their old events into the current format.
    server.crash_and_resume();
    assert_eq!(contents(&server), expected["contents"]);

    let audit = expected["contents"]["audit"].as_array().unwrap();
    let time = audit[audit.len() / 2]["timestamp"].as_str().unwrap();
    let (earlier, later): (Vec<_>, _) =
        audit.iter().cloned().partition(|event| event["timestamp"].as_str().unwrap() < time);
    assert_eq!(query(&server, &format!("erased=1&until_time={time}")), earlier);
    assert_eq!(query(&server, &format!("erased=1&since_time={time}")), later);

    assert!(server.resume_from(expected["cursor"].as_str().unwrap()).until_marker().is_empty());
    let retry = server.ns("host").post("/changefeed?sequence=7", external_events()).expect(200);
    assert_eq!(seq_of_cursor(&retry.cursor()), 7);
    server
        .put("/load", json!({ "id": server.read("/savegames")["savegames"][0]["id"] }))
        .expect(204);
    assert_eq!(server.read("/graph"), expected["saved"]);
}

fn external_events() -> Value {
    json!([
        { "kind": "vertexCreated", "id": 1, "label": "l" },
        { "kind": "edgeCreated", "id": 2, "edgePropertyId": "e", "source": 1, "target": 1 },
        { "kind": "propertySet", "element": "edge", "id": 2, "key": "k" },
        { "kind": "propertyRemoved", "element": "vertex", "id": 1, "key": "k" },
        { "kind": "edgeRemoved", "id": 2 },
        { "kind": "vertexRemoved", "id": 1 },
        { "kind": "resync", "reason": "overflow" },
    ])
}

#[test]
#[ignore = "writes the sample of a new format, to the path stem that GRAPHFEED_NEW_SAMPLE names"]
fn write_sample() {
    let stem = std::env::var("GRAPHFEED_NEW_SAMPLE").unwrap();
    let mut server = Server::single(SETTINGS);
    crate::audit::append(&server, 1);
    server.delete("/api/v1/audit?lane=default").expect(200);
    server
        .patch("/ns/default", json!({ "auditLane": "default", "feed": { "bufferSize": 5 } }))
        .expect(200);
    server.act("/tabularasa");
    server
        .put(
            "/vertex",
            json!({ "label": "ü", "creationDate": 1, "properties": { "a": [1.5, null] } }),
        )
        .expect(201);
    let (gone, other) = (server.vertex("gone"), server.vertex("other"));
    server.edge(0, "e", other);
    server.edge(gone, "e", 0);
    server.delete(&format!("/graphelement/{gone}")).expect(204);
    let (saved, checkpoint) = (server.read("/graph"), server.send("PUT", "/save", "").json());
    server.put("/load", json!({ "id": checkpoint["id"] })).expect(204);
    server.act("/trim");
    server.post("/analytics/degree", json!({ "writeBack": "degree" })).expect(200);
    server.delete("/graphelement/0/a").expect(204);

    server
        .create_ns("host", json!({ "source": "external" }))
        .post("/changefeed?sequence=7", external_events())
        .expect(200);
    server.create_ns("gone", json!({})).delete("").expect(204);
    // Its log is replaced by a snapshot, with a tail behind it.
    let compacted = server.create_ns(
        "compacted",
        json!({ "feed": { "historyEvents": 3 }, "quota": { "diskMiB": 9 } }),
    );
    // One receipt is in the snapshot, and one in the log.
    compacted.header("Idempotency-Key", "early").act("/trim");
    compacted.put("/vertex", json!({ "properties": { "large": "x".repeat(300_000) } })).expect(201);
    compacted.delete("/graphelement/0/large").expect(204);
    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    let largest = || {
        database.query_row("SELECT MAX(LENGTH(body)) FROM records", [], |row| row.get::<_, i64>(0))
    };
    wait_until("the log is pruned", || largest().unwrap() < 10_000);
    compacted.header("Idempotency-Key", "late").vertex("in the tail");

    server.crash_and_resume();
    let expected =
        json!({ "contents": contents(&server), "saved": saved, "cursor": server.cursor() });
    database.execute("VACUUM INTO ?1", [format!("{stem}.db")]).unwrap();
    std::fs::write(format!("{stem}.json"), format!("{expected}\n")).unwrap();
}
