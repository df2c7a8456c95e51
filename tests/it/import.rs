//! An import is all or nothing, and an export imports to the same graph.

use crate::support::*;

const META: &str =
    r#"{"type":"meta","format":"fallen8-jsonl","version":2,"vertexCount":2,"edgeCount":1}"#;
const LINES: [&str; 3] = [
    r#"{"type":"vertex","id":10,"label":"Zürich","creationDate":5,"properties":{"n":{"type":"System.Int64","value":"9007199254740993"}}}"#,
    r#"{"type":"vertex","id":20,"properties":{"$embedding:e":{"type":"System.Single[]","value":"0.25,-1"}}}"#,
    r#"{"type":"edge","id":30,"edgePropertyId":"route","source":20,"target":10}"#,
];

/// A ring of `size` vertices and as many edges.
pub fn ring_file(size: usize) -> String {
    let vertices = (0..size).map(|id| {
        format!(r#"{{"type":"vertex","id":{id},"label":"v","properties":{{"n":{id}}}}}"#)
    });
    let edges = (0..size).map(|id| {
        format!(
            r#"{{"type":"edge","edgePropertyId":"e","source":{id},"target":{}}}"#,
            (id + 1) % size
        )
    });
    Vec::from_iter(vertices.chain(edges)).join("\n")
}

#[test]
fn a_file_imports_the_same_however_it_was_saved() {
    let server = Server::start();
    let clean = format!("{META}\n{}\n", LINES.join("\n"));
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}\r\n \r\n", clean.replace('\n', "\r\n\r\n"));
    let edge_first = [LINES[2], LINES[0], LINES[1]].join("\n");
    for (index, file) in [clean.into_bytes(), windows.into_bytes(), edge_first.into_bytes(), utf16]
        .into_iter()
        .enumerate()
    {
        let tenant = server.create_ns(&format!("t{index}"), json!({}));
        tenant.vertex("there before");
        let counts = tenant.send("POST", "/bulk/import", file).expect(200).json();
        assert_eq!(counts, json!({ "verticesCreated": 2, "edgesCreated": 1 }));
        let expected = json!({ "id": 1, "label": "Zürich", "creationDate": 5, "properties": { "n": 9007199254740993u64 }, "outEdges": {}, "inEdges": { "route": [3] } });
        assert_eq!(tenant.read("/vertex/1"), expected);
        assert_eq!(tenant.read("/vertex/2")["properties"], json!({ "$embedding:e": [0.25, -1] }));
    }
}

#[test]
fn a_bad_file_is_refused_by_line_and_adds_nothing() {
    let server = Server::start();
    let [a, b, edge] = LINES;
    for (lines, cause) in [
        (vec![META, a, b], "line 1: `edgeCount` is 1"),
        (vec![a, "", &b[..20]], "line 3: not valid JSON"),
        (vec![a, edge], "line 2: the file has no vertex 20"),
        (vec![a, a], "line 2: the id 10"),
        (vec![a, META], "line 2: a `meta` line"),
        (vec![r#"{"type":"vertex","colour":1}"#], "`colour`"),
        (vec![r#"{"type":"vertex","source":1}"#], "`source`"),
        (vec![r#"{"type":"meta","format":"csv"}"#], "csv"),
        (vec![&a.replace("9007199254740993", "many")], "line 1: property \"n\""),
    ] {
        server.send("POST", "/bulk/import", lines.join("\n")).refused(400, "Invalid import", cause);
    }
    server.send("POST", "/bulk/import", &b"\n{\"label\":\"Z\xfcrich\"}"[..]).refused(
        400,
        "Invalid import",
        "line 2 is not valid UTF-8",
    );
    assert_eq!(seq_of_cursor(&server.cursor()), 0);
}

#[test]
fn any_line_end_imports_and_counts_as_one() {
    let server = Server::start();
    let import = |file: Vec<u8>| server.send("POST", "/bulk/import", file);
    for end in ["\r", "\r\n", "\n"] {
        let file = |last: &str| [META, LINES[0], "", LINES[1], last].join(end).into_bytes();
        let counts = import(file(LINES[2])).expect(200).json();
        assert_eq!(counts, json!({ "verticesCreated": 2, "edgesCreated": 1 }));
        import(file("{")).refused(400, "Invalid import", "line 5: not valid JSON");
        import([file(""), vec![0xfc]].concat()).refused(400, "Invalid import", "line 5 is not");
    }
}

#[test]
fn a_json_document_is_told_which_format_is_wanted() {
    let server = Server::start();
    server.vertex("v");
    let elements = LINES.map(|line| serde_json::from_str::<Value>(line).unwrap());
    for document in [json!(elements), server.read("/graph")] {
        for file in [format!("{document:#}"), format!("{document}")] {
            server.send("POST", "/bulk/import", file).refused(400, "Invalid import", "JSON Lines");
        }
    }
    let indented = format!("{META}\n{:#}\n{:#}", elements[0], elements[1]);
    server.send("POST", "/bulk/import", indented).refused(
        400,
        "Invalid import",
        "line 2: this looks",
    );
    let cut = [&LINES[0][..20], LINES[1]].join("\n");
    server.send("POST", "/bulk/import", cut).refused(
        400,
        "Invalid import",
        "line 1: not valid JSON",
    );
}

#[test]
fn an_export_imports_to_the_same_export() {
    let server = Server::start();
    server.send("POST", "/bulk/import", ring_file(3000)).expect(200);
    server.set(0, "looks typed", json!({ "type": "System.Int32", "value": "1" }));
    server.send("PUT", "/graphelement/0/pretty", "{\"value\": {\n\"a\": [1e400,\n2]}}").expect(204);
    let exported = server.get("/bulk/export").expect(200);
    assert_eq!(exported.cursor(), server.cursor());

    let copy = server.create_ns("copy", json!({}));
    copy.send("POST", "/bulk/import", exported.text.clone()).expect(200);
    assert_eq!(copy.get("/bulk/export").text, exported.text);
    assert_eq!(copy.get("/graph").text, server.get("/graph").text);
}

#[test]
fn an_import_is_announced_event_by_event_unless_it_is_huge() {
    let server = Server::start();
    let mut stream = server.feed("");
    server.send("POST", "/bulk/import", ring_file(3000)).expect(200);
    assert_eq!(field(&stream.events(6000), "id"), Value::from_iter(0..6000));

    let cursor = server.send("POST", "/bulk/import", ring_file(50_001)).expect(200).cursor();
    assert_eq!(content(&stream.event()), json!({ "kind": "resync", "reason": "load" }));
    assert_eq!((stream.last_id, server.read("/edge/count")), (Some(cursor), json!(53_001)));
}

#[test]
#[ignore = "needs the sample graphs in the folder that GRAPHFEED_SAMPLES names"]
fn the_sample_graphs_arrive_whole_and_in_order() {
    let samples = std::env::var("GRAPHFEED_SAMPLES").unwrap();
    for (file, elements) in [("karate-club.jsonl", 112), ("air-routes.jsonl", 5952)] {
        let server = Server::start();
        let mut stream = server.feed("");
        server
            .send("POST", "/bulk/import", std::fs::read(format!("{samples}/{file}")).unwrap())
            .expect(200);
        assert_eq!(field(&stream.events(elements), "id"), Value::from_iter(0..elements));
    }
}
