//! An answer that is sent in pieces is the same as one that is made at once.

use super::*;

#[test]
fn large_values_many_properties_and_many_edges_arrive_whole() {
    let server = Server::start();
    let mut properties = Value::from_iter((0..30_000).map(|key| (format!("k{key}"), json!(key))));
    for (key, bytes) in [("a", 200_000), ("k15000", 131_071), ("k15001", 400_000), ("z", 300_000)] {
        properties[key] = text(bytes);
    }
    server.put("/vertices", json!([{ "properties": properties }, {}, {}])).expect(200);
    let types = ["x", "a", "m"];
    let edge = |number: usize| {
        let (source, target) = [(0, 1), (2, 0)][number % 2];
        json!({ "sourceVertex": source, "targetVertex": target, "edgePropertyId": types[number % 3] })
    };
    server.put("/edges", (0..90_000).map(edge).collect()).expect(200);
    let by_type = |side: usize| {
        let ids =
            |index| (0..90_000).filter(move |n| n % 2 == side && n % 3 == index).map(|n| n + 3);
        Value::from_iter((0..3).map(|index| (types[index], Value::from_iter(ids(index)))))
    };
    let vertices = json!([
        { "id": 0, "properties": properties, "outEdges": by_type(0), "inEdges": by_type(1) },
        { "id": 1, "properties": {}, "outEdges": {}, "inEdges": by_type(0) },
        { "id": 2, "properties": {}, "outEdges": by_type(1), "inEdges": {} },
    ]);

    assert!(server.read("/vertex/0") == vertices[0]);
    assert!(server.read("/graph")["vertices"] == vertices);
    let selection = server.post("/graphelements/get", json!([0, 1, -1, 2])).expect(200).json();
    assert!(selection == json!({ "elements": vertices, "notFound": [-1] }));
    let copy = server.create_ns("copy", json!({}));
    copy.send("POST", "/bulk/import", server.get("/bulk/export").text).expect(200);
    assert!(copy.read("/graph") == server.read("/graph"));
}

#[test]
fn a_value_larger_than_a_record_comes_back_from_the_log_a_checkpoint_and_history() {
    let mut server = Server::with("[ChangeFeed]\nHistoryEvents = 100");
    let mut stream = server.feed("commits=true");
    let large = |bytes| json!({ "label": "large", "properties": { "p": text(bytes) } });
    server.put("/vertices", json!([{}, large(3 << 20), large(600_000), {}])).expect(200);
    server.set(0, "q", text(1 << 20));
    let (graph, events) = (server.read("/graph"), stream.events(5));
    let checkpoint = server.send("PUT", "/save", "").expect(200).json();

    server.crash_and_resume();
    assert!(server.read("/graph") == graph);
    assert_eq!(server.resume_from("0").until_marker(), events);
    server.act("/tabularasa");
    server.put("/load", json!({ "id": checkpoint["id"] })).expect(204);
    server.crash_and_resume();
    assert!(server.read("/graph") == graph);
}
