//! A host with its own graph publishes events, and a slip on its side shows as a resync.

use crate::support::*;

fn created(id: i64) -> Value {
    json!([{ "kind": "vertexCreated", "element": "vertex", "id": id }])
}

#[test]
fn published_events_arrive_as_they_were_sent() {
    let server = Server::start();
    let host = server.create_ns("host", json!({ "source": "external" }));
    let mut stream = host.feed("");
    let events = json!([
        { "kind": "vertexCreated", "element": "vertex", "id": 70, "label": "a" },
        { "kind": "edgeCreated", "element": "edge", "id": 71, "edgePropertyId": "e", "source": 70, "target": 70 },
        { "kind": "propertySet", "element": "edge", "id": 71, "key": "k" },
        { "kind": "propertyRemoved", "element": "vertex", "id": 70, "label": "a", "key": "k" },
        { "kind": "edgeRemoved", "element": "edge", "id": 71 },
        { "kind": "vertexRemoved", "element": "vertex", "id": 70 },
        { "kind": "resync", "reason": "trim" },
    ]);
    let reply = host.post("/changefeed", events.clone()).expect(200).json();
    assert_eq!(Value::from_iter(stream.events(7).iter().map(content)), events);
    assert_eq!(reply, json!({ "cursor": stream.last_id }));
}

#[test]
fn what_is_outside_the_schema_or_the_source_is_refused() {
    let server = Server::start();
    let host = server.create_ns("host", json!({ "source": "external" }));
    for (event, cause) in [
        (
            json!({ "kind": "propertySet", "element": "vertex", "id": 1, "key": "k", "value": 1 }),
            "`value`",
        ),
        (json!({ "kind": "vertexCreated", "id": 1, "seq": 1 }), "`seq`"),
        (json!({ "kind": "vertexCreated", "id": 1, "key": "k" }), "`key`"),
        (json!({ "kind": "vertexCreated", "id": 1, "element": "edge" }), "`element`"),
        (json!({ "kind": "edgeCreated", "id": 1, "edgePropertyId": "e", "source": 1 }), "`target`"),
        (json!({ "kind": "resync", "reason": "because" }), "because"),
    ] {
        host.post("/changefeed", json!([created(1)[0], event])).invalid(cause);
    }
    host.post("/changefeed?sequence=-1", created(1)).invalid("sequence");
    let by_type = host.get("/changefeed?edgeTypes=e");
    let by_type = by_type.refused(400, "Invalid change feed filter", "edgeTypes");
    assert_eq!(by_type.json()["external"], true);
    host.put("/vertex", json!({})).refused(409, "Conflict", "external");
    host.get("/graph").refused(409, "Conflict", "external");
    server.post("/changefeed", created(1)).refused(409, "Conflict", "own graph");
    assert_eq!(seq_of_cursor(&host.cursor()), 0);
}

#[test]
fn the_sequence_shows_retries_and_losses_also_across_a_restart() {
    let mut server = Server::with("[ChangeFeed]\nHistoryEvents = 100");
    let host = server.create_ns("host", json!({ "source": "external" }));
    let publish = |sequence: u64, body: Value| {
        host.post(&format!("/changefeed?sequence={sequence}"), body).expect(200).json()
    };
    let first = publish(40, created(1));
    assert_eq!(publish(40, created(1)), first);
    publish(41, json!([]));
    publish(42, created(2));
    server.crash_and_resume();
    publish(42, created(2));
    publish(42, created(3));
    publish(44, created(4));
    publish(45, created(5));
    let events = host.resume_from("0").until_marker();
    let seen = events.iter().map(|event| event.get("id").unwrap_or(&event["reason"]).clone());
    assert_eq!(Value::from_iter(seen), json!([1, 2, "overflow", 3, "overflow", 4, 5]));
}
