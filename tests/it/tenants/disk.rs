//! A namespace can always get back under `DiskMiB`.

use super::*;

#[test]
fn a_graph_that_nearly_fills_the_quota_can_be_rewritten() {
    let server = Server::with("[Limits]\nDiskMiB = 4");
    (0..36).for_each(|_| drop(put_large(&server, 100_000).expect(201)));
    (0..40).for_each(|round| drop(server.set(0, "p", text(100_001 + round))));
    first_refusal(|| put_large(&server, 100_000)).refused(507, "Quota exceeded", "DiskMiB");
    server.delete("/graphelement/1").expect(204);
    put_large(&server, 100_000).expect(201);
}

#[test]
fn old_values_do_not_stay_beyond_the_quota() {
    let server = Server::single("[Limits]\nDiskMiB = 4");
    (0..36).for_each(|_| drop(put_large(&server, 100_000).expect(201)));
    (0..30).for_each(|round| drop(server.set(0, "p", text(100_001 + round))));
    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    let stored = "SELECT SUM(LENGTH(body)) FROM records";
    wait_until("they are pruned", || {
        database.query_row(stored, [], |row| row.get::<_, i64>(0)).unwrap() <= 4 << 20
    });
}

#[test]
fn asking_for_less_history_frees_the_quota() {
    let server = Server::single("[Limits]\nDiskMiB = 1\n[ChangeFeed]\nBufferSize = 100");
    let settings = json!({ "source": "external", "feed": { "historyEvents": 100_000 } });
    let host = server.create_ns("host", settings);
    let events = json!(vec![json!({ "kind": "vertexCreated", "id": 1, "label": text(500) }); 100]);
    let publish = || host.post("/changefeed", events.clone());
    first_refusal(publish).refused(507, "Quota exceeded", "history");
    host.patch("", json!({ "feed": { "historyEvents": 0 } })).expect(200);
    (0..50).for_each(|_| drop(publish().expect(200)));
}
