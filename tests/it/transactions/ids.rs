//! A request that says where its ids are from is refused once they are void.

use super::*;

#[test]
fn ids_from_before_a_trim_are_refused_on_reads_and_writes() {
    let mut server = Server::start();
    let cursor = server.vertices("v", 3);
    let careful = server.header("If-Ids-From", &cursor);
    let once = careful.header("Idempotency-Key", "k");
    once.delete("/graphelement/0").expect(204);
    server.crash_and_resume();
    careful.set(1, "name", json!("one"));
    server.header("If-Ids-From", "3").get("/vertex/1").expect(200);

    let after = server.act("/trim").cursor();
    let refused = |reply: Reply| reply.refused(412, "Ids are void", "at seq 6");
    refused(careful.put("/graphelement/1/name", json!({ "value": "wrong" })));
    refused(careful.post("/transaction", json!([{ "op": "remove", "element": 1 }])));
    refused(careful.post("/graphelements/get", json!([1])));
    refused(careful.post("/query", json!({})));
    refused(careful.put("/save", json!({})));
    for path in ["/vertex/1", "/vertex/99", "/graph", "/edge/count", "/view"] {
        refused(careful.get(path));
    }
    once.delete("/graphelement/0").expect(204);
    assert_eq!((properties(&server, 1), server.cursor()), (json!({}), after.clone()));
    server.header("If-Ids-From", &after).set(1, "name", json!("two"));
}

#[test]
fn ids_from_an_unknown_history_are_refused() {
    let server = Server::start();
    let old = server.create_ns("acme", json!({})).vertices("v", 1);
    server.ns("acme").delete("").expect(204);
    let acme = server.create_ns("acme", json!({}));
    let new = acme.vertices("v", 2);
    for cursor in [old, "1".into(), cursor_at(&new, 3)] {
        let careful = acme.header("If-Ids-From", &cursor);
        careful.delete("/graphelement/0").refused(412, "Ids are void", "history");
        careful.get("/vertex/0").refused(412, "Ids are void", "history");
    }
    acme.header("If-Ids-From", "soon").delete("/graphelement/0").invalid("If-Ids-From");
}

#[test]
fn if_match_is_refused_rather_than_ignored() {
    let server = Server::start();
    let id = server.vertex("v");
    let reply = server.header("If-Match", "\"1\"").delete(&format!("/graphelement/{id}"));
    reply.refused(412, "Precondition failed", "`expect`");
    assert_eq!(server.read("/vertex/count"), 1);
}
