//! No property can be made whose URL a library or a proxy would turn into that of something else.

use crate::support::*;

const CAUSE: &str = "needs another name";

#[test]
fn no_route_makes_a_key_with_a_dot_segment() {
    let server = Server::start();
    let id = server.vertex("v");
    let before = server.cursor();
    for key in [".", "..", "../1", "a/..", "a/./b", r"..\1", "$embedding:.", "$embeddingModel:.."] {
        let typed = json!([{ "propertyId": key, "propertyValue": 1 }]);
        let edge = json!({ "sourceVertex": id, "targetVertex": id, "edgePropertyId": "e", "properties": { key: 1 } });
        for (path, body) in [
            ("/vertex", json!({ "properties": { key: 1 } })),
            ("/vertices", json!([{}, { "properties": typed }])),
            ("/edges", json!([edge])),
            ("/edge", edge),
            (
                "/graphelements/properties",
                json!([{ "graphElementId": id, "propertyId": key, "value": 1 }]),
            ),
        ] {
            server.put(path, body).invalid(CAUSE);
        }
        server.post("/analytics/degree", json!({ "writeBack": key })).invalid(CAUSE);
        let file = format!("\n{}", json!({ "type": "vertex", "properties": { key: 1 } }));
        server.send("POST", "/bulk/import", file).refused(400, "Invalid import", "line 2: the key");
    }
    server.put("/graphelement/0/..%2F1", json!({ "value": 1 })).invalid(CAUSE);
    server.put("/graphelement/0/embedding/..%2F..", json!({ "vector": [1] })).invalid(CAUSE);
    assert_eq!(server.cursor(), before);

    for key in ["...", ".a", "a.", "%252E", "http:%2F%2Fschema.org%2Fname"] {
        server.set(id, key, json!(1));
        server.delete(&format!("/graphelement/{id}/{key}")).expect(204);
    }
    assert_eq!(seq_of_cursor(&server.cursor()), 11);
}

#[test]
fn a_trailing_slash_removes_nothing() {
    let server = Server::start();
    server.put("/vertex", json!({ "properties": { "embedding": 1 } })).expect(201);
    let before = server.cursor();
    for path in
        ["/graphelement/0/", "/graphelement/0//", "/graphelement/0/embedding/", "/ns/default/"]
    {
        server.delete(path).expect(404);
    }
    assert_eq!(server.cursor(), before);
}

/// The fixture is a database of format 1, with one vertex that has such keys.
#[test]
fn stored_keys_stay_readable_and_the_batch_route_renames_them() {
    let server = Server::prepare_single("");
    std::fs::create_dir(server.path("data")).unwrap();
    std::fs::write(server.path("data/graphfeed.db"), include_bytes!("unsafe_keys.db")).unwrap();
    let mut server = server.started();
    let stored = json!({ ".": 1, "..": 2, "../1": 3, "$embedding:.": [4], "name": "kept" });
    let checkpoint = server.send("PUT", "/save", "").expect(200).json();
    let overwrite = json!([{ "graphElementId": 0, "propertyId": ".", "value": 9 }]);
    server.put("/graphelements/properties", overwrite).expect(204);
    server.put("/load", json!({ "id": checkpoint["id"] })).expect(204);
    server.crash_and_resume();
    assert_eq!(server.read("/vertex/0")["properties"], stored);

    let copy = server.create_ns("copy", json!({}));
    let copy_over = || copy.send("POST", "/bulk/import", server.get("/bulk/export").text);
    copy_over().refused(400, "Invalid import", CAUSE);

    let removals = [".", "..", "../1", "$embedding:."]
        .map(|key| json!({ "graphElementId": 0, "propertyId": key, "remove": true }));
    let renamed = json!({ "graphElementId": 0, "propertyId": "dot", "value": 1 });
    server
        .put("/graphelements/properties", removals.into_iter().chain([renamed]).collect())
        .expect(204);
    copy_over().expect(200);
    assert_eq!(copy.read("/vertex/0")["properties"], json!({ "dot": 1, "name": "kept" }));
}
