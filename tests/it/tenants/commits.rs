//! What a write takes beyond its body.

use super::*;

/// Changes a property this many times, so each item has an event.
fn toggles(id: i64, count: usize) -> Vec<Value> {
    let set = |round| json!({ "graphElementId": id, "propertyId": "k", "value": round % 2 });
    (0..count).map(set).collect()
}

#[test]
fn a_queued_batch_counts_by_its_items_and_a_long_queue_commits_whole() {
    let server = Server::single("");
    // While another connection holds the database's write lock, the first write stays under way.
    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let _first = begin(&server, "PUT", "/vertex", 2, b"{}");
    let body = json!(vec![json!({}); 50_000]).to_string();
    let queued = [1, 2, 3].map(|count| {
        let socket = begin(&server, "PUT", "/vertices", body.len(), body.as_bytes());
        wait_until("its elements are charged", || charged_mib(&server) >= count * 7);
        socket
    });
    database.execute_batch("ROLLBACK").unwrap();
    for mut socket in queued {
        let mut status = [0; 12];
        socket.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
    }
    assert_eq!(server.read("/vertex/count"), 150_001);
}

#[test]
fn a_long_label_in_every_record_takes_little_memory_unless_it_is_audited() {
    let mut server = Server::single(SMALL_SERVER);
    let audited = server.create_ns("audited", json!({ "auditLane": "default" }));
    for tenant in [&*server, &audited] {
        tenant.vertex("v");
        let edge = json!({
            "sourceVertex": 0, "targetVertex": 0, "edgePropertyId": text(1000), "label": text(1000)
        });
        tenant.put("/edge", edge).expect(201);
    }
    let batch = json!(toggles(1, 60_000));
    audited.put("/graphelements/properties", batch.clone()).refused(
        503,
        "Server busy",
        "MemoryMiB",
    );
    let cursor = server.put("/graphelements/properties", batch).expect(204).cursor();
    // Its records take 116 MiB.
    assert!(process_memory(server.pid(), "VmHWM").is_none_or(|peak| peak < 128 << 20));
    server.crash_and_resume();
    let edge = server.get("/edge/1").expect(200);
    assert_eq!(seq_of_cursor(&edge.cursor()), seq_of_cursor(&cursor));
    assert_eq!(edge.json()["properties"], json!({ "k": 1 }));
}

#[test]
fn only_removals_may_add_to_an_audit_log_that_is_full() {
    let server = Server::single("[Limits]\nMemoryMiB = 32\n[Durability]\nVolatile = true");
    let tenant = server.create_ns("audited", json!({ "auditLane": "default" }));
    tenant.put("/vertex", json!({ "properties": { "k": 1, "pad": "ab" } })).expect(201);
    let write = |batch| tenant.put("/graphelements/properties", json!(batch));
    first_refusal(|| write(toggles(0, 100))).refused(507, "Storage full", "audited writes");

    let mut shrinking = toggles(0, 100);
    shrinking.push(json!({ "graphElementId": 0, "propertyId": "pad", "value": "a" }));
    write(shrinking).refused(507, "Storage full", "audited writes");
    first_refusal(|| tenant.send("POST", "/trim", "")).refused(507, "Storage full", "audited");
    tenant.delete("/graphelement/0/pad").expect(204);
    tenant.act("/tabularasa");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nodes_that_take_turns_at_an_external_namespace_never_load_it_again() {
    let postgres = services::Postgres::start();
    let database = services::new_database(&postgres.url());
    let nodes = Server::nodes::<2>("", &database);
    nodes[0].create_ns("host", json!({ "source": "external" }));
    let events = json!([{ "kind": "vertexCreated", "id": 1 }]);
    let take_turns = || {
        nodes
            .iter()
            .for_each(|it| drop(it.post("/ns/host/changefeed", events.clone()).expect(200)));
    };
    take_turns();
    // A load would now fail.
    services::sql(&database, "UPDATE records SET checksum = checksum + 1 WHERE position = 1");
    (0..3).for_each(|_| take_turns());
}
