//! The built-in graph stores what it is given, and announces exactly what changed.

use crate::support::*;

#[test]
fn elements_read_back_with_every_digit() {
    let server = Server::start();
    let properties =
        r#"{"big":123456789012345678901234567890,"list":[1.10,{"a":null}],"none":null}"#;
    server
        .send("PUT", "/vertex", format!("{{\n\"label\": \"a\", \"properties\": {properties}}}"))
        .expect(201);
    server.vertex("b");
    let edge = json!({ "sourceVertex": 0, "targetVertex": 1, "edgePropertyId": "knows", "creationDate": 7 });
    assert_eq!(
        server.put("/edges?waitForCompletion=true", json!([edge])).expect(200).json(),
        json!([2])
    );

    let expected = format!(
        r#"{{"id":0,"label":"a","properties":{properties},"outEdges":{{"knows":[2]}},"inEdges":{{}}}}"#
    );
    assert_eq!(server.get("/vertex/0").text, expected);
    let stored_edge = json!({ "id": 2, "sourceVertex": 0, "targetVertex": 1, "edgePropertyId": "knows", "creationDate": 7, "properties": {} });
    assert_eq!(
        (server.read("/edge/2"), server.read("/graphelement/2")),
        (stored_edge.clone(), stored_edge.clone())
    );
    assert_eq!(
        server.read("/graph"),
        json!({ "vertices": [server.read("/vertex/0"), server.read("/vertex/1")], "edges": [stored_edge] })
    );
    for repeats in [1, 100] {
        let found = server
            .post("/graphelements/get", json!([vec![2; repeats], vec![9]].concat()))
            .expect(200)
            .json();
        assert_eq!(found, json!({ "elements": vec![&stored_edge; repeats], "notFound": [9] }));
    }
    assert_eq!((server.read("/vertex/count"), server.read("/edge/count")), (json!(2), json!(1)));
    let absent = server.get("/vertex/2").refused(404, "Element not found", "vertex 2");
    assert_eq!(absent.cursor(), server.cursor());
}

#[test]
fn removing_a_vertex_removes_its_out_edges_and_then_its_in_edges() {
    let server = Server::start();
    let (hub, other) = (server.vertex("hub"), server.vertex("other"));
    let [inward, looped, outward] =
        [(other, hub), (hub, hub), (hub, other)].map(|(from, to)| server.edge(from, "e", to));
    let mut stream = server.feed("");
    let cursor = server
        .send("DELETE", "/graphelements", json!([hub, inward, hub]).to_string())
        .expect(204)
        .cursor();

    let events = stream.events(4);
    assert_eq!(field(&events, "id"), json!([hub, looped, outward, inward]));
    assert_eq!(
        field(&events, "kind"),
        json!(["vertexRemoved", "edgeRemoved", "edgeRemoved", "edgeRemoved"])
    );
    assert!(events.iter().all(|event| event["ts"] == events[0]["ts"]));
    assert_eq!(stream.last_id, Some(cursor));
    assert_eq!(server.read("/vertex/1")["outEdges"], json!({}));
}

#[test]
fn a_write_that_changes_nothing_emits_nothing() {
    let server = Server::start();
    server.put("/vertex", json!({ "properties": { "a": 1, "b": 2 } })).expect(201);
    let cursor = server.cursor();
    assert_eq!(seq_of_cursor(&cursor), 1);
    assert_eq!(server.set(0, "a", json!(1)).cursor(), cursor);
    assert_eq!(server.delete("/graphelement/0/absent").expect(204).cursor(), cursor);
    assert_eq!(server.delete("/graphelement/0/embedding/absent").expect(204).cursor(), cursor);
    assert_eq!(server.put("/vertices", json!([])).expect(200).cursor(), cursor);
}

#[test]
fn keys_in_a_path_are_decoded_once() {
    let server = Server::start();
    server.vertex("v");
    server.set(0, "a%2Fb%252F+%20%C3%BC", json!(null));
    assert_eq!(server.read("/vertex/0")["properties"], json!({ "a/b%2F+ ü": null }));
}

#[test]
fn embedding_keys_always_emit_property_set() {
    let server = Server::start();
    server.vertex("v");
    let mut stream = server.feed("");
    let path = "/graphelement/0/embedding/text";
    server.put(path, json!({ "vector": [0.5, 1], "model": "m" })).expect(204);
    assert_eq!(
        server.read("/vertex/0")["properties"],
        json!({ "$embedding:text": [0.5, 1], "$embeddingModel:text": "m" })
    );
    server.delete("/graphelement/0/$embeddingModel:text").expect(204);
    server.delete(path).expect(204);

    let events = stream.events(4);
    assert_eq!(
        field(&events, "key"),
        json!([
            "$embedding:text",
            "$embeddingModel:text",
            "$embeddingModel:text",
            "$embedding:text"
        ])
    );
    assert!(events.iter().all(|event| event["kind"] == "propertySet"));
    assert_eq!(server.read("/vertex/0")["properties"], json!({}));
}

#[test]
fn typed_properties_become_json_values() {
    let server = Server::start();
    let typed = |key: &str, name: &str, text: &str| json!({ "propertyId": key, "fullQualifiedTypeName": name, "propertyValue": text });
    let properties = [typed("age", "System.Int32", "41"), typed("gone", "System.String", "x")];
    server.put("/vertex", json!({ "creationDate": 0, "properties": properties })).expect(201);
    server.put("/graphelement/0/ok", typed("ok", "System.Boolean", "True")).expect(204);
    let mut in_batch = typed("pi", "System.Double", "3.14");
    in_batch["graphElementId"] = json!(0);
    let removal = json!({ "graphElementId": 0, "propertyId": "gone", "remove": true });
    server.put("/graphelements/properties", json!([in_batch, removal])).expect(204);
    assert!(
        server.get("/vertex/0").text.contains(r#""properties":{"age":41,"ok":true,"pi":3.14}"#)
    );
}

#[test]
fn trim_renumbers_densely_and_clear_starts_over() {
    let server = Server::start();
    let [gone, a, b] = ["gone", "a", "b"].map(|label| server.vertex(label));
    server.edge(b, "e", a);
    server.delete(&format!("/graphelement/{gone}")).expect(204);
    let mut stream = server.feed("labels=none");

    server.act("/trim");
    let graph = server.read("/graph");
    assert_eq!(field(graph["vertices"].as_array().unwrap(), "label"), json!(["a", "b"]));
    assert_eq!(graph["vertices"][1]["outEdges"], json!({ "e": [2] }));
    assert_eq!(
        (&graph["edges"][0]["sourceVertex"], &graph["edges"][0]["targetVertex"]),
        (&json!(1), &json!(0))
    );
    assert_eq!(server.vertex("next"), 3);
    server.act("/tabularasa");
    server.act("/tabularasa");
    assert_eq!(server.vertex("first"), 0);
    assert_eq!(field(&stream.events(3), "reason"), json!(["trim", "tabulaRasa", "tabulaRasa"]));
}

#[test]
fn analytics_cost_one_resync_for_each_50_000_vertices() {
    let server = Server::start();
    server.vertices("v", 50_001);
    server.edge(0, "e", 50_000);
    server.edge(0, "e", 0);
    let mut stream = server.feed("");
    let reply = server.post("/analytics/degree", json!({ "writeBack": "degree" })).expect(200);
    assert_eq!(field(&stream.events(2), "reason"), json!(["delegateWrite", "delegateWrite"]));
    assert_eq!(
        (reply.json(), stream.last_id),
        (json!({ "vertices": 50_001 }), Some(reply.cursor()))
    );
    let degrees = [0, 1, 50_000]
        .map(|id| server.read(&format!("/vertex/{id}"))["properties"]["degree"].clone());
    assert_eq!(json!(degrees), json!([3, 0, 1]));
}
