use super::*;

fn post(api: &Api, lines: impl IntoIterator<Item = Value>) -> Reply {
    let file = String::from_iter(lines.into_iter().map(|line| format!("{line}\n")));
    api.send("POST", "/bulk/import", file)
}

#[test]
fn a_text_id_joins_edges_and_is_kept() {
    let server = Server::start();
    let lines = [
        json!({ "type": "edge", "id": "1", "edgePropertyId": "e", "source": "1", "target": ["s", "1"] }),
        json!({ "type": "vertex", "id": 1 }),
        json!({ "type": "vertex", "id": "1" }),
        json!({ "type": "vertex", "id": ["s", "1"], "idKey": "code" }),
        json!({ "type": "vertex", "id": "2", "properties": { "id": 5 } }),
    ];
    post(&server, lines.clone()).expect(200);
    let expected = json!([[null, {}], [null, { "id": "1" }], [null, { "code": "1" }], [null, { "id": 5 }], [1, "e", 2, { "id": "1" }]]);
    assert_eq!(outline(&server), expected);

    let [edge, _, vertex, ..] = lines;
    for (lines, cause) in [
        ([vertex.clone(), vertex.clone()], r#"line 2: the id "1" is used"#),
        ([vertex.clone(), edge], r#"line 2: the file has no vertex "1" in "s""#),
        (
            [vertex.clone(), json!({ "type": "vertex", "id": "" })],
            "line 2: id: it must not be empty",
        ),
        ([json!({ "type": "meta", "edgeList": true }), vertex], "line 2: an `edgeList`"),
    ] {
        post(&server, lines).refused(400, "Invalid import", cause);
    }
}

#[test]
fn text_ids_count_towards_the_quota_though_they_are_not_kept() {
    let server = Server::start();
    let tenant = server.create_ns("tenant", json!({ "quota": { "graphMiB": 2 } }));
    let vertices = |width: usize| {
        let id = move |n| format!("{n:width$}");
        (0..4000).map(move |n| json!({ "type": "vertex", "id": id(n), "properties": { "id": 0 } }))
    };
    post(&tenant, vertices(1000)).refused(507, "Quota exceeded", "GraphMiB");
    post(&tenant, vertices(1)).expect(200);
}
