//! A write with an idempotency key is applied once, however often it is sent.

use super::*;

fn keyed(api: &Api, key: &str) -> Api {
    api.header("Idempotency-Key", key)
}

fn answer(reply: Reply) -> (u16, String, String) {
    assert!(reply.status < 300, "{}", reply.text);
    (reply.status, reply.cursor(), reply.text)
}

#[test]
fn every_write_gets_its_first_answer_again_after_a_trim_a_load_and_a_crash() {
    let mut server = Server::start();
    server.vertices("v", 4);
    let saved = server.put("/save", json!({})).expect(200).json()["id"].take();
    let edge = json!({ "sourceVertex": 0, "targetVertex": 1, "edgePropertyId": "e" });
    let writes = [
        ("PUT", "/vertex", json!({})),
        ("PUT", "/vertices", json!([{}, {}])),
        ("PUT", "/edge", edge.clone()),
        ("PUT", "/edges", json!([edge])),
        ("POST", "/transaction", json!([{ "op": "create", "element": {} }])),
        ("PUT", "/graphelement/0/k", json!({ "value": 1 })),
        // This one changes nothing, but must not undo the next.
        (
            "PUT",
            "/graphelements/properties",
            json!([{ "graphElementId": 0, "propertyId": "k", "value": 1 }]),
        ),
        ("DELETE", "/graphelement/0/k", Value::Null),
        ("PUT", "/graphelement/0/embedding/e", json!({ "vector": [1] })),
        ("DELETE", "/graphelement/0/embedding/e", Value::Null),
        ("DELETE", "/graphelement/2", Value::Null),
        ("DELETE", "/graphelements", json!([3])),
        ("POST", "/bulk/import", json!({ "type": "vertex" })),
        ("POST", "/analytics/degree", json!({ "writeBack": "degree" })),
        ("POST", "/trim", Value::Null),
        ("POST", "/tabularasa", Value::Null),
        ("PUT", "/load", json!({ "id": saved })),
    ];
    let send_all = |api: &Api| {
        let send = |(index, (method, path, body)): (usize, &(&str, &str, Value))| {
            answer(keyed(api, &format!("write {index}")).send(method, path, body.to_string()))
        };
        Vec::from_iter(writes.iter().enumerate().map(send))
    };
    let first = send_all(&server);
    server.delete(&format!("/savegames/{}", saved.as_str().unwrap())).expect(204);
    // Enough for a snapshot to take the place of the log.
    for round in 0..12 {
        server.set(1, "large", json!(format!("{round}{}", "x".repeat(1 << 20))));
    }
    let (graph, head) = (server.read("/graph"), seq_of_cursor(&server.cursor()));
    assert_eq!(send_all(&server), first);
    server.crash_and_resume();
    assert_eq!(send_all(&server.ns("default")), first);
    assert_eq!((server.read("/graph"), seq_of_cursor(&server.cursor())), (graph, head));
}

/// All get the answer of whichever came first.
pub fn race_one_key(nodes: &[Server]) {
    let before = nodes[0].read("/vertex/count").as_u64().unwrap();
    for round in 0..20 {
        let send =
            |node: &Server| answer(keyed(node, &round.to_string()).put("/vertex", json!({})));
        let answers = std::thread::scope(|scope| {
            let writers =
                Vec::from_iter(nodes.iter().cycle().take(8).map(|node| scope.spawn(|| send(node))));
            Vec::from_iter(writers.into_iter().map(|writer| writer.join().unwrap()))
        });
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
    }
    assert_eq!(nodes[0].read("/vertex/count"), before + 20);
}

#[test]
fn a_repeat_that_comes_while_the_first_is_under_way_waits_for_it() {
    race_one_key(&[Server::start()]);
    race_one_key(&[Server::single("[Durability]\nVolatile = true\n")]);
}

#[test]
fn a_key_belongs_to_one_request_of_one_credential_in_one_namespace() {
    let keys = ["a", "b"].map(|key| key_entry(key, "admin", &["*"], &[]));
    let server = Server::with(&keys.concat());
    let [a, b] = ["a", "b"].map(|credential| keyed(&server.key(credential), "k"));
    // A refusal isn't kept.
    a.put("/graphelement/0/x", json!({ "value": 1 })).expect(404);
    assert_eq!(a.put("/vertex", json!({})).expect(201).json()["id"], 0);
    assert_eq!(a.put("/vertex?_=cache-buster", json!({})).expect(201).json()["id"], 0);
    a.put("/vertex", json!({ "label": "x" })).refused(
        422,
        "Idempotency key reused",
        "another request",
    );
    a.delete("/graphelement/0").refused(422, "Idempotency key reused", "");
    assert_eq!(b.put("/vertex", json!({})).expect(201).json()["id"], 1);

    let other = a.create_ns("other", json!({}));
    other.put("/vertices", json!([{}])).expect(200);
    other.delete("").expect(204);
    a.create_ns("other", json!({})).put("/vertex", json!({})).expect(201);

    let host = a.create_ns("host", json!({ "source": "external" }));
    let event = json!([{ "kind": "vertexCreated", "id": 1 }]);
    assert_eq!(
        answer(host.post("/changefeed", event.clone())),
        answer(host.post("/changefeed", event.clone()))
    );
    host.post("/changefeed?sequence=1", event).expect(422);

    for bad in [String::new(), "k".repeat(1025)] {
        keyed(&server.key("a"), &bad).put("/vertex", json!({})).invalid("1 to 1,024 bytes");
    }
    keyed(&a, "second").put("/vertex", json!({})).invalid("twice");
}

#[test]
fn keys_count_towards_the_quota_but_stop_no_removal_and_no_repeat() {
    let server = Server::start();
    let tenant = server.create_ns("small", json!({ "quota": { "graphMiB": 1 } }));
    let file =
        format!("{}\n", json!({ "type": "vertex", "properties": { "p": "x".repeat(1000) } }))
            .repeat(500);
    let import = || answer(keyed(&tenant, "import").send("POST", "/bulk/import", file.clone()));
    assert_eq!(import(), import());

    let idle = json!(vec![json!({ "op": "update", "element": 0 }); 1000]);
    let mut replies =
        (0..1000).map(|n| keyed(&tenant, &n.to_string()).post("/transaction", idle.clone()));
    replies.find(|reply| reply.status != 200).unwrap().refused(
        507,
        "Quota exceeded",
        "Idempotency keys take",
    );
    let mut replies =
        (0..1000).map(|n| keyed(&tenant, &format!("small {n}")).post("/transaction", json!([])));
    replies.find(|reply| reply.status != 200).unwrap().expect(507);
    keyed(&tenant, "0").post("/transaction", idle).expect(200);
    keyed(&tenant, "trim").act("/trim");
    keyed(&tenant, "removal").delete("/graphelement/1").expect(204);
}

#[test]
fn neither_a_key_nor_the_values_of_its_request_are_stored_with_it() {
    let mut server = Server::single("");
    server.vertex("v");
    let checked = json!([{ "op": "update", "element": 0, "expect": { "a-secret-name": null } }]);
    keyed(&server, "a-secret-key").post("/transaction", checked).expect(200);
    server.stop();
    for file in std::fs::read_dir(server.path("data")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert_eq!(memchr::memmem::find(&bytes, b"a-secret"), None);
    }
}

#[test]
fn repeats_of_a_run_of_several_transactions_share_it() {
    let server = Server::start();
    (0..2).for_each(|_| drop(server.vertices("v", 60_000)));
    let before = seq_of_cursor(&server.cursor());
    let run = || answer(keyed(&server, "k").post("/analytics/degree", json!({ "writeBack": "d" })));
    let answers =
        std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(run)).map(|it| it.join().unwrap()));
    assert!(
        answers.iter().all(|it| *it == answers[0] && it.2 == r#"{"vertices":120000}"#),
        "{answers:?}"
    );
    assert_eq!(seq_of_cursor(&server.cursor()), before + 3);
}
