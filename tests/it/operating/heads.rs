//! `GET /heads`.

use super::*;
use crate::support::services::{Postgres, new_database};

#[track_caller]
fn next(stream: &mut Stream) -> (String, Value) {
    let frame =
        std::iter::repeat_with(|| stream.frame()).take(4).find(|it| it.event.is_some()).unwrap();
    (frame.event.unwrap(), serde_json::from_str(&frame.data.unwrap()).unwrap())
}

/// The heads before `live`, by name.
#[track_caller]
fn open(api: &Api) -> (Stream, Vec<Value>) {
    let mut stream = api.stream("/heads");
    let frames =
        std::iter::repeat_with(|| next(&mut stream)).take_while(|(name, _)| name != "live");
    let mut heads =
        Vec::from_iter(frames.map(|(name, head)| (name == "head").then_some(head).unwrap()));
    heads.sort_by_key(|head| head["namespace"].to_string());
    (stream, heads)
}

fn frame(name: &str, namespace: &str, id: &Value, cursor: &str) -> (String, Value) {
    (name.into(), json!({ "namespace": namespace, "id": id, "cursor": cursor }))
}

#[test]
fn an_id_survives_a_rename_and_a_restart_but_not_a_drop() {
    let mut server = Server::start();
    server.create_ns("acme", json!({})).vertex("v");
    let id = open(&server).1[0]["id"].take();
    server.crash_and_resume();
    let (mut stream, heads) = open(&server);
    assert_eq!((field(&heads, "namespace"), &heads[0]["id"]), (json!(["acme", "default"]), &id));
    assert_eq!(resident(&server), [""; 0]);
    assert_eq!(heads[0]["cursor"], server.ns("acme").cursor());

    let cursor = server.ns("acme").vertices("v", 3);
    assert_eq!(next(&mut stream), frame("head", "acme", &id, &cursor));
    server.patch("/ns/acme", json!({ "name": "ü\"" })).expect(200);
    assert_eq!(next(&mut stream), frame("head", "ü\"", &id, &cursor));
    server.delete("/ns/%C3%BC%22").expect(204);
    assert_eq!(next(&mut stream), frame("dropped", "ü\"", &id, &cursor));
    server.create_ns("acme", json!({}));
    let (name, head) = next(&mut stream);
    assert!(name == "head" && head["namespace"] == "acme" && head["id"] != id, "{head}");
    server.stop();
    stream.ends_with("closed 503 Server shutting down");
}

#[test]
fn it_keeps_to_the_scope_as_that_changes() {
    let keys =
        |scope| key_entry("root", "admin", &["*"], &[]) + &key_entry("tenant", "read", scope, &[]);
    let server = Server::with(&keys(&["a"]));
    let root = server.key("root");
    let [a, b] = ["a", "b"].map(|name| root.create_ns(name, json!({})));
    let (mut stream, heads) = open(&server.key("tenant"));
    assert_eq!(field(&heads, "namespace"), json!(["a"]));
    b.vertex("unseen");
    let cursor = a.vertices("v", 1);
    assert_eq!(next(&mut stream), frame("head", "a", &heads[0]["id"], &cursor));
    a.patch("", json!({ "name": "hidden" })).expect(200);
    assert_eq!(next(&mut stream), frame("dropped", "a", &heads[0]["id"], &cursor));
    server.reconfigure(&keys(&["b"]));
    assert_eq!(next(&mut stream).1["namespace"], "b");
    server.reconfigure(&key_entry("root", "admin", &["*"], &[]));
    stream.ends_with("closed 401 Unauthorized");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_tells_of_what_another_one_commits() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let [one, other] = Server::nodes("", &database);
    let (mut stream, _) = open(&other);
    let tenant = one.create_ns("acme", json!({}));
    let id = next(&mut stream).1["id"].take();
    let cursor = tenant.vertices("v", 2);
    assert_eq!(next(&mut stream), frame("head", "acme", &id, &cursor));
    assert_eq!(resident(&other), [""; 0]);
    tenant.delete("").expect(204);
    assert_eq!(next(&mut stream), frame("dropped", "acme", &id, &cursor));
}

#[test]
fn a_namespace_that_is_being_renamed_is_never_left_out() {
    let server = Server::with("[Server]\nWorkers = 2");
    (0..299).for_each(|number| drop(server.create_ns(&format!("n{number}"), json!({}))));
    std::thread::scope(|scope| {
        let renamers = [0, 1, 2].map(|number| {
            let (api, names) =
                (Api::at(&server.address), ["n", "m"].map(|it| format!("{it}{number}")));
            scope.spawn(move || {
                for round in 0..300 {
                    api.ns(&names[round % 2])
                        .patch("", json!({ "name": names[1 - round % 2] }))
                        .expect(200);
                }
            })
        });
        while !renamers.iter().all(|renamer| renamer.is_finished()) {
            assert_eq!(open(&server).1.len(), 300);
            assert_eq!(server.read("/ns")["namespaces"].as_array().unwrap().len(), 300);
        }
    });
}
