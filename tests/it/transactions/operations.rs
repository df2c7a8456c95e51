//! What each operation does, and how it is refused.

use super::*;

fn knows(source: Value, target: Value) -> Value {
    json!({ "edgePropertyId": "knows", "sourceVertex": source, "targetVertex": target })
}

#[test]
fn operations_apply_in_order_with_the_events_of_single_writes() {
    let server = Server::start();
    server.patch("/ns/default", json!({ "auditLane": "default" })).expect(200);
    let old = transact(
        &server,
        json!([
            { "op": "create", "element": person("old@example.com") },
            { "op": "create", "element": { "properties": { "visits": 3, "draft": true } } },
        ]),
    );
    let (mut feed, mut audit) = (server.feed("commits=true"), server.stream("/api/v1/feed"));
    let ids = transact(
        &server,
        json!([
            { "op": "merge", "as": "ada", "element": person("ada@example.com"), "set": { "name": "Ada" } },
            { "op": "create", "element": knows(json!("ada"), person("old@example.com")) },
            { "op": "update", "element": old[1], "expect": { "visits": 3.0, "gone": null }, "set": { "visits": 4 }, "unset": ["draft"] },
            { "op": "merge", "element": person("ada@example.com"), "set": { "name": "Ada" } },
            { "op": "remove", "element": person("old@example.com") },
        ]),
    );
    assert_eq!(ids, [2, 3, 1, 2, 0]);
    assert_eq!(properties(&server, 2), json!({ "email": "ada@example.com", "name": "Ada" }));
    assert_eq!(properties(&server, 1), json!({ "visits": 4 }));
    let kinds = [
        "vertexCreated",
        "edgeCreated",
        "propertySet",
        "propertyRemoved",
        "vertexRemoved",
        "edgeRemoved",
    ];
    let events = feed.events_until(|frame| frame.event.as_deref() == Some("commit"));
    assert_eq!(field(&events[..6], "kind"), json!(kinds));
    let types = [
        "sr_ingested",
        "sr_ingested",
        "sr_updated",
        "property_removed",
        "sr_deleted",
        "sr_deleted",
    ];
    assert_eq!(field(&audit.events(6), "event_type"), json!(types));
    assert!(transact(&server, json!([])).is_empty());
}

#[test]
fn a_refusal_names_its_operation_and_applies_nothing() {
    let server = Server::start();
    let twin = json!({ "op": "create", "element": person("twin") });
    transact(&server, json!([twin, twin]));
    let (before, first) =
        (server.cursor(), json!({ "op": "create", "as": "new", "element": person("new") }));
    let update = |element: Value| json!({ "op": "update", "element": element, "set": { "a": 1 } });
    let expecting =
        |verb, element, values: Value| json!({ "op": verb, "element": element, "expect": values });
    for (second, status, title, cause) in [
        (update(json!(99)), 404, "Element not found", "no element 99"),
        (update(person("nobody")), 404, "Element not found", "`element`"),
        (
            json!({ "op": "merge", "element": knows(json!("new"), person("nobody")) }),
            404,
            "Element not found",
            "`targetVertex`",
        ),
        (
            json!({ "op": "merge", "element": knows(json!("new"), json!(99)) }),
            404,
            "Element not found",
            "99",
        ),
        (update(person("twin")), 409, "Conflict", "0 and 1"),
        (json!({ "op": "merge", "element": person("twin") }), 409, "Conflict", "more than one"),
        (
            expecting("update", json!(0), json!({ "email": null })),
            412,
            "Precondition failed",
            "has \"twin\"",
        ),
        (
            expecting("remove", json!("new"), json!({ "n": 1 })),
            412,
            "Precondition failed",
            "has none",
        ),
        (
            expecting("merge", person("nobody"), json!({ "n": 1 })),
            412,
            "Precondition failed",
            "no element matches",
        ),
        (update(json!("0")), 400, "Invalid request", "An id is a number"),
        (update(json!({ "label": "person" })), 400, "Invalid request", "needs a property"),
        (update(json!({ "properties": { "a": [null] } })), 400, "Invalid request", "null"),
        (
            update(json!({ "label": null, "properties": { "a": 1 } })),
            400,
            "Invalid request",
            "null",
        ),
        (
            update(json!({ "edgePropertyId": "knows", "sourceVertex": 0 })),
            400,
            "Invalid request",
            "`targetVertex`",
        ),
        (
            update(knows(json!(0), knows(json!(0), json!(1)))),
            400,
            "Invalid request",
            "must be a vertex",
        ),
        (first.clone(), 400, "Invalid request", "operation 0 too"),
        (json!({ "op": "create", "element": 0 }), 400, "Invalid request", "fields of the new"),
        (
            json!({ "op": "create", "element": {}, "set": { "..": 1 } }),
            400,
            "Invalid request",
            "another name",
        ),
        (
            json!({ "op": "remove", "element": 0, "set": {} }),
            400,
            "Invalid request",
            "takes no `set`",
        ),
        (
            json!({ "op": "update", "element": 0, "set": { "a": 1 }, "unset": ["a"] }),
            400,
            "Invalid request",
            "both",
        ),
    ] {
        let reply =
            server.post("/transaction", json!([first, second])).refused(status, title, cause);
        assert!(
            reply.json()["detail"].as_str().unwrap().starts_with("Operation 1: "),
            "{}",
            reply.text
        );
    }
    server.post("/transaction", json!([first, { "op": "upsert", "element": 0 }])).invalid("[1].op");
    server
        .post("/transaction", json!([first, { "op": "update", "element": 0, "sets": {} }]))
        .invalid("[1].sets");
    assert_eq!((server.cursor(), server.read("/vertex/count")), (before, json!(2)));
}

#[test]
fn descriptions_and_expectations_compare_by_value() {
    let server = Server::start();
    let stored = r#"{"label":"a","creationDate":5,"properties":{"n":9007199254740993,"t":"\u00e9","o":{"x":[1,null],"y":2}}}"#;
    server.send("PUT", "/vertex", stored).expect(201);
    let status = |element: &str, expect: &str| {
        let body = format!(r#"[{{"op":"update","element":{element},"expect":{expect}}}]"#);
        server.send("POST", "/transaction", body).status
    };
    assert_eq!(
        status(
            r#"{"properties":{"n":9007199254740993.0,"t":"é"}}"#,
            r#"{"o":{"y":2.0,"x":[1,null]}}"#
        ),
        200
    );
    assert_eq!(status(r#"{"properties":{"n":9007199254740992}}"#, "{}"), 404);
    assert_eq!(status(r#"{"label":"b","properties":{"t":"é"}}"#, "{}"), 404);
    assert_eq!(status(r#"{"creationDate":6,"properties":{"t":"é"}}"#, "{}"), 404);
    assert_eq!(status("0", r#"{"n":"9007199254740993"}"#), 412);
    assert_eq!(status("0", r#"{"o":{"y":2,"x":[1,2]}}"#), 412);
}

#[test]
fn merges_see_their_own_transaction_and_all_that_came_before() {
    let server = Server::start();
    server.vertices("filler", 3000);
    let hubs = [person("a"), person("b")];
    let pay = |n: i64, from: usize| {
        let edge = json!({ "edgePropertyId": "paid", "sourceVertex": hubs[from], "targetVertex": hubs[1 - from], "properties": { "n": n } });
        json!({ "op": "merge", "element": edge })
    };
    let merge = |element: &Value| json!({ "op": "merge", "element": element });
    let mut operations = Vec::from_iter(hubs.iter().map(merge));
    operations.extend((0..400).map(|n| pay(n % 100, usize::from(n >= 200))));
    let ids = transact(&server, json!(operations));
    assert_eq!((&ids[2..102], &ids[202..302]), (&ids[102..202], &ids[302..]));
    assert_eq!(server.read("/edge/count"), 200);
    assert_eq!(transact(&server, json!(operations)), ids);

    // A failed transaction leaves nothing in an index, and other routes' writes reach it.
    server
        .post("/transaction", json!([merge(&person("c")), { "op": "remove", "element": -1 }]))
        .expect(404);
    server.set(ids[1], "email", json!("c"));
    server.delete("/graphelement/0").expect(204);
    server.act("/trim");
    assert_eq!(
        transact(&server, json!([merge(&person("c")), merge(&hubs[1])])),
        [ids[1] - 1, ids[401]]
    );
}

#[test]
fn one_transaction_builds_only_so_many_indexes() {
    let server = Server::start();
    let merge = |key: String| json!({ "op": "merge", "element": { "properties": { key: 1 } } });
    let many = Vec::from_iter((0..100).map(|n| merge(format!("k{n}"))));
    server.post("/transaction", json!(many)).refused(
        422,
        "Limit reached",
        "32 different sets of keys",
    );

    // These can all use the index of `id`.
    let with_id = |n: i64| json!({ "op": "merge", "element": { "properties": { "id": n, format!("k{n}"): 1 } } });
    let operations = Vec::from_iter([merge("id".into())].into_iter().chain((2..100).map(with_id)));
    assert_eq!(transact(&server, json!(operations)).len(), 99);
}

#[test]
fn descriptions_that_differ_only_in_a_date_a_label_or_a_late_key_are_looked_up() {
    let server = Server::start();
    server.vertices("v", 2);
    let wide = |n: i64| Value::from_iter((0..20).map(|key| (format!("k{key:02}"), n * (key / 19))));
    let descriptions: [&dyn Fn(i64) -> Value; 3] = [
        &|n| json!({ "creationDate": n, "properties": { "kind": 1 } }),
        &|n| json!({ "label": n.to_string(), "edgePropertyId": "e", "sourceVertex": 0, "targetVertex": 1 }),
        &|n| json!({ "properties": wide(n) }),
    ];
    for describe in descriptions {
        // If each of these looked at all before it, they would pass the limit on comparing.
        let merges = Vec::from_iter(
            (0..4500).chain([7]).map(|n| json!({ "op": "merge", "element": describe(n) })),
        );
        let ids = transact(&server, json!(merges));
        assert_eq!((ids[4499] - ids[0], ids[4500]), (4499, ids[7]));
    }
}

#[test]
fn a_transaction_compares_only_so_much() {
    let server = Server::start();
    // Each of these equals any of the descriptions in the first 1,024 keys, which its index has.
    let wide =
        |n: usize| Value::from_iter((0..1025).map(|key| (format!("k{key:04}"), n * (key / 1024))));
    let mut vertex = json!({ "properties": wide(0) });
    vertex["properties"]["k1024"] = json!("x".repeat(8 << 20));
    server.put("/vertex", vertex).expect(201);
    let merges = Vec::from_iter(
        (0..130).map(|_| json!({ "op": "merge", "element": { "properties": wide(1) } })),
    );
    server.post("/transaction", json!(merges)).refused(422, "Limit reached", "1 GiB");
}
