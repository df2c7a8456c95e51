//! How a query and its parameters are sent, and `POST /query`.

use super::*;

#[test]
fn with_no_query_it_is_the_whole_graph_without_lists_of_edges() {
    let server = Server::start();
    let (a, b) = (server.vertex("a"), server.vertex("b"));
    server.set(server.edge(a, "knows", b), "since", json!(2020));
    let mut graph = server.read("/graph");
    for vertex in graph["vertices"].as_array_mut().unwrap() {
        vertex.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Edges"));
    }
    let answer = server.send("POST", "/query", "").expect(200);
    assert_eq!((answer.json(), answer.cursor()), (graph.clone(), server.cursor()));
    let mut reader = Reader::at(&server, "/view");
    reader.update();
    assert_eq!(
        reader.copy,
        by_id([&graph["vertices"][0], &graph["vertices"][1], &graph["edges"][0]])
    );
}

#[test]
fn parameters_are_values_and_compare_exactly() {
    let server = Server::start();
    let values =
        [r#""' OR true //""#, "9007199254740993", "9007199254740992.0", r#""\u00e9""#, "[1,2]"];
    for value in values {
        server.send("PUT", "/vertex", format!(r#"{{"properties":{{"k":{value}}}}}"#)).expect(201);
    }
    let wanted =
        [r#""' OR true //""#, "90071992547409930e-1", "9007199254740992", r#""é""#, "[1.0, 2]"];
    for (value, id) in wanted.into_iter().zip(0..) {
        let (query, params) =
            ("MATCH (v {k: $k}) RETURN v", format!(r#"{{"k":{value},"unused":1}}"#));
        let answer =
            server.send("POST", "/query", format!(r#"{{"query":"{query}","params":{params}}}"#));
        assert_eq!(ids(&answer.expect(200).json()["vertices"]), [id]);
        let path =
            format!("{}&params={}", path_of(query), utf8_percent_encode(&params, NON_ALPHANUMERIC));
        assert_eq!(ids(&server.stream(&path).event()["put"]), [id]);
    }
}

#[test]
fn a_query_reflects_every_write_before_it_through_an_index_too() {
    let server = Server::start();
    server.vertices("person", 5000);
    for id in 0..40 {
        server.set(id, "team", json!(id % 2));
        let query = format!("MATCH (p:person {{team: {}}}) RETURN p", id % 2);
        let expected = Vec::from_iter((id % 2..=id).step_by(2));
        assert!(result_of(&server, &query).keys().eq(&expected));
        assert!(Reader::open(&server, &query).copy.keys().eq(&expected));
    }
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let server = Server::start();
    let source = server.event_source();
    let bad = "MATCH (a)\nRETURN a LIMIT 1";
    source.get(&path_of(bad)).refused(400, "Invalid query", "line 2, column 10: `LIMIT`");
    for path in ["/view", "/query"] {
        source.post(path, json!({ "query": bad })).refused(
            400,
            "Invalid query",
            "line 2, column 10",
        );
        source.post(path, json!({ "qeury": PEOPLE })).invalid("qeury");
        source.post(path, json!({ "params": [1] })).invalid("params");
        source.post(&format!("{path}?query=x"), json!({})).invalid("in its body");
    }
    source.get("/view?query=").refused(400, "Invalid query", "expected `MATCH`");
    source.get("/view?qurey=x").invalid("query");
    source.get("/view?params=%7B").refused(400, "Invalid query", "`params`: not valid JSON");
    source.get(&path_of("MATCH (a {k: $k}) RETURN a")).refused(
        400,
        "Invalid query",
        "\"k\" is missing",
    );
    let long = format!("MATCH (a {{k: '{}'}}) RETURN a", "é".repeat(5000));
    source.get(&path_of(&long)).refused(400, "Invalid query", "8 KiB");
}
