//! What is done on one node holds on the others at once.

use std::thread;

use super::*;
use crate::access::cookie_of;
use crate::audit::{append, query};

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn every_subscriber_on_every_node_sees_one_gap_free_order() {
    const EACH: usize = 150;
    let Cluster { nodes, .. } = &Cluster::start("");
    nodes[0].patch("/ns/default", json!({ "auditLane": "default" })).expect(200);
    let streams = nodes.each_ref().map(|node| (node.feed(""), node.stream("/api/v1/feed")));
    thread::scope(|scope| {
        for (index, node) in nodes.iter().enumerate() {
            let next = &nodes[(index + 1) % 3];
            scope.spawn(move || {
                for _ in 0..EACH {
                    // Each step depends on a write that another node has only just made.
                    let id = node.vertex("v");
                    next.get(&format!("/vertex/{id}")).expect(200);
                    nodes[(index + 2) % 3].edge(id, "e", id);
                }
            });
            scope.spawn(|| (0..EACH).for_each(|_| drop(append(node, 1))));
        }
    });
    let seen = streams.map(|(mut graph, mut audit)| {
        (graph.events(6 * EACH), audit.events(9 * EACH), graph.last_id)
    });
    assert_eq!(seqs(&seen[0].0), Vec::from_iter(1..=6 * EACH as u64));
    assert_eq!(seqs(&seen[0].1), Vec::from_iter(1..=9 * EACH as u64));
    assert!(seen[1] == seen[0] && seen[2] == seen[0]);
    assert!(nodes.iter().all(|node| node.read("/graph") == nodes[0].read("/graph")));
    assert!(nodes.iter().all(|node| !node.path("data").exists()));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn namespaces_checkpoints_sequences_and_cookies_work_across_nodes() {
    let cluster = Cluster::start("[Security]\nApiKey = \"k\"");
    let [a, b, c] = cluster.nodes.each_ref().map(|node| node.key("k"));
    let cookie = cookie_of(&a);
    cluster.nodes[1].header("Cookie", &cookie).get("/graph").expect(200);

    a.create_ns("old", json!({}));
    b.put("/ns/old", json!({})).expect(409);
    let stream = c.ns("old").feed("");
    let cursor = b.ns("old").vertices("saved", 20_000);
    let checkpoint = a.ns("old").send("PUT", "/save", "").expect(200).json();
    assert_eq!(checkpoint["vertexCount"], 20_000);
    b.patch("/ns/old", json!({ "name": "new" })).expect(200);
    stream.ends_with("closed 503 Namespace dropped");
    a.ns("old").put("/vertex", json!({})).refused(503, "Namespace dropped", "");

    let mut stream = a.ns("new").resume_from(&cursor);
    b.ns("new").act("/tabularasa");
    c.ns("new").put("/load", json!({ "id": checkpoint["id"] })).expect(204);
    assert_eq!(field(&stream.events(2), "reason"), json!(["tabulaRasa", "load"]));
    assert_eq!(
        field(b.read("/ns")["namespaces"].as_array().unwrap(), "vertexCount"),
        json!([0, 20_000])
    );
    c.delete("/ns/new").expect(204);
    stream.ends_with("closed 503 Namespace dropped");

    a.create_ns("new", json!({ "source": "external" }));
    for (api, sequence) in [(&b, 1), (&c, 1), (&a, 2), (&b, 4)] {
        let events = json!([{ "kind": "vertexCreated", "id": sequence }]);
        api.ns("new").post(&format!("/changefeed?sequence={sequence}"), events).expect(200);
    }
    assert_eq!(field(&c.ns("new").resume_from("0").until_marker(), "id"), json!([1, 2, null, 4]));

    let receipts = append(&a, 3000);
    assert_eq!(seqs(&query(&b, "")), seqs(receipts.as_array().unwrap()));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_node_that_was_frozen_past_a_compaction_tells_its_clients() {
    let Cluster { nodes: [writer, frozen, _], database, .. } =
        &Cluster::start("[ChangeFeed]\nBufferSize = 2");
    let mut stream = frozen.feed("");
    writer.vertex("v");
    stream.event();
    let cursor = stream.last_id.clone().unwrap();
    frozen.signal("STOP");
    (0..10).for_each(|round| drop(writer.set(0, "p", json!(round.to_string().repeat(100_000)))));
    let snapshot = "SELECT MAX(position) FROM images WHERE kind = 'snapshot'";
    wait_until("there is a snapshot", || !services::sql(database, snapshot).is_empty());
    // What the writer does by itself a minute later.
    services::sql(
        database,
        &format!("DELETE FROM records WHERE events > 0 AND position <= ({snapshot})"),
    );
    frozen.signal("CONT");

    assert!(stream.ends_with("closed 503 Change feed faulted").is_empty());
    assert_eq!(frozen.resume_from(&cursor).event()["reason"], "seekOutOfRange");
    assert_eq!(frozen.read("/graph"), writer.read("/graph"));
    frozen.vertex("it writes again");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_small_write_never_overtakes_a_large_one_in_the_audit_log() {
    let Cluster { nodes: [a, b, _], .. } = &Cluster::start("");
    a.patch("/ns/default", json!({ "auditLane": "default" })).expect(200);
    let mut stream = b.feed("ids=4999");
    thread::scope(|scope| {
        scope.spawn(|| a.vertices("v", 5000));
        stream.event();
        b.delete("/graphelement/4999").expect(204);
    });
    assert_eq!(
        field(&query(b, "sr_id=default/4999"), "event_type"),
        json!(["sr_ingested", "sr_deleted"])
    );
}
