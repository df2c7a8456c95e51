//! What was acknowledged or announced survives a crash, whole.

use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use crate::import::ring_file;
use crate::support::*;

/// Writes transactions until the server is gone, and returns the labels that were acknowledged.
/// A label ends in the size of its transaction.
fn write_until_killed(api: &Api, writer: &str, large: bool) -> Vec<String> {
    let mut acknowledged = Vec::new();
    loop {
        // A large one takes several records, so that kills also hit the staging.
        let (size, filler) =
            if large { (40, "x".repeat(20_000)) } else { (fastrand::usize(1..5), String::new()) };
        let label = format!("{writer}.{}/{size}", acknowledged.len());
        let body = json!(vec![json!({ "label": label, "properties": { "filler": filler } }); size]);
        let Ok(reply) = api.try_send("PUT", "/vertices", body.to_string()) else {
            return acknowledged;
        };
        reply.expect(200);
        acknowledged.push(label);
    }
}

#[test]
fn kills_lose_no_acknowledged_or_announced_write_and_leave_no_half() {
    let rounds = std::env::var("GRAPHFEED_KILL_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let mut server = Server::start();
    let tenants =
        [server.ns("default"), server.create_ns("other", json!({ "auditLane": "default" }))];
    for round in 0..rounds {
        let mut audit_cursor = server.read("/api/v1/profiles")["head"].clone();
        let outcomes = thread::scope(|scope| {
            let work = Vec::from_iter(tenants.iter().map(|api| {
                let mut stream = api.feed("");
                let writers = [0, 1, 2].map(|writer| {
                    scope.spawn(move || {
                        write_until_killed(api, &format!("{round}.{writer}"), writer == 0)
                    })
                });
                let first = stream.event();
                let reader = scope.spawn(move || {
                    let rest =
                        std::iter::from_fn(|| stream.try_frame()).filter_map(|frame| frame.json());
                    Vec::from_iter([first].into_iter().chain(rest))
                });
                (writers, reader)
            }));
            // Not a wait for anything: it spreads the kill over the stages of a commit.
            thread::sleep(Duration::from_millis(fastrand::u64(0..150)));
            server.kill();
            let join = |(writers, reader): (
                [thread::ScopedJoinHandle<_>; 3],
                thread::ScopedJoinHandle<Vec<Value>>,
            )| {
                (writers.map(|writer| writer.join().unwrap()), reader.join().unwrap())
            };
            Vec::from_iter(work.into_iter().map(join))
        });
        server.resume();

        let mut audited = 0;
        while let page =
            server.read(&format!("/api/v1/audit?event_type=sr_ingested&since_seq={audit_cursor}"))
            && page["cursor"] != audit_cursor
        {
            audited += page["events"].as_array().unwrap().len();
            audit_cursor = page["cursor"].clone();
        }
        assert_eq!(tenants[1].read("/vertex/count"), audited);
        for (api, (acknowledged, announced)) in tenants.iter().zip(outcomes) {
            let vertices = api.read("/graph")["vertices"].as_array().unwrap().clone();
            let mut sizes = HashMap::<&str, usize>::new();
            vertices.iter().for_each(|vertex| {
                *sizes.entry(vertex["label"].as_str().unwrap()).or_default() += 1
            });
            assert!(
                sizes.iter().all(|(label, size)| label.ends_with(&format!("/{size}"))),
                "{sizes:?}"
            );
            assert!(
                acknowledged
                    .iter()
                    .flatten()
                    .all(|label: &String| sizes.contains_key(label.as_str()))
            );
            for event in announced.iter().filter(|event| event["kind"] == "vertexCreated") {
                assert_eq!(
                    vertices[event["id"].as_u64().unwrap() as usize]["label"],
                    event["label"]
                );
            }
            // This also starts a compaction, which the next kill may hit.
            api.act("/tabularasa");
        }
    }
}

#[test]
fn every_kind_of_write_is_the_same_after_a_crash() {
    let mut server = Server::start();
    server.send("POST", "/bulk/import", ring_file(50)).expect(200);
    server.delete("/graphelement/3").expect(204);
    server.act("/trim");
    server.post("/analytics/degree", json!({ "writeBack": "degree" })).expect(200);
    server.put("/graphelement/1/embedding/e", json!({ "vector": [1.5], "model": "m" })).expect(204);
    server.delete("/graphelement/2/n").expect(204);
    let last = server.vertex("its id isn't used again");
    server.delete(&format!("/graphelement/{last}")).expect(204);
    let tenant =
        server.create_ns("tenant", json!({ "feed": { "bufferSize": 7 }, "auditLane": "default" }));
    let (graph, before) = (server.get("/graph").text, server.cursor());

    server.crash_and_resume();
    assert_eq!(server.get("/graph").text, graph);
    assert_eq!(
        (&tenant.read("")["feed"], &tenant.read("")["auditLane"]),
        (&json!({ "bufferSize": 7 }), &json!("default"))
    );
    assert_eq!(seq_of_cursor(&server.cursor()), seq_of_cursor(&before));
    assert_eq!(server.vertex("next"), last + 1);
}

#[test]
fn a_checkpoint_loads_exactly_as_it_was_saved() {
    for settings in ["", "[Durability]\nVolatile = true"] {
        let mut server =
            if settings.is_empty() { Server::start() } else { Server::single(settings) };
        server.send("POST", "/bulk/import", ring_file(10_000)).expect(200);
        server.delete("/graphelement/19999").expect(204);
        let saved = server.get("/graph").text;
        let checkpoint = server.send("PUT", "/save", "").expect(200).json();
        let id = json!({ "id": checkpoint["id"] });
        server.act("/tabularasa");
        assert_eq!(server.read("/savegames"), json!({ "savegames": [checkpoint] }));
        server.create_ns("other", json!({})).put("/load", id.clone()).refused(
            404,
            "Checkpoint not found",
            "",
        );

        let mut stream = server.feed("");
        server.put("/load", id.clone()).expect(204);
        assert_eq!(stream.event()["reason"], "load");
        server.delete(&format!("/savegames/{}", id["id"].as_str().unwrap())).expect(204);
        server.put("/load", id).refused(404, "Checkpoint not found", "");
        if settings.is_empty() {
            server.crash_and_resume();
        }
        assert_eq!(server.get("/graph").text, saved);
        assert_eq!(server.vertex("next"), 20_000);
    }
}

#[test]
fn a_volatile_server_writes_nothing() {
    let mut server =
        Server::prepare_single("").env("GRAPHFEED__Durability__Volatile", "true").started();
    let cursor = server.vertices("v", 3);
    server.send("PUT", "/save", "").expect(200);
    server.post("/api/v1/audit", json!([{ "event_type": "e" }])).expect(201);
    assert_eq!(std::fs::read_dir(server.path("")).unwrap().count(), 0);
    server.crash_and_resume();
    assert_eq!(server.read("/vertex/count"), 0);
    assert_eq!(server.resume_from(&cursor).event()["idsVoid"], true);
}

#[test]
fn disk_use_follows_the_graph_and_not_its_history() {
    const BUDGET: u64 = 20 << 20;
    let mut server = Server::single("[ChangeFeed]\nBufferSize = 1\nHistoryEvents = 100");
    server.vertex("v");
    let value = |round: usize| json!(format!("{round}{}", "x".repeat(20_000)));
    (0..2000).for_each(|round| drop(server.set(0, "p", value(round))));
    wait_until("40 MB of writes take little room", || server.disk_use() < BUDGET);

    let tenant = server.create_ns("large", json!({}));
    (0..2).for_each(|_| {
        drop(
            tenant
                .put("/vertices", json!(vec![json!({ "properties": { "p": value(0) } }); 700]))
                .expect(200),
        )
    });
    tenant.send("PUT", "/save", "").expect(200);
    assert!(server.disk_use() > BUDGET);
    server.delete("/ns/large").expect(204);
    wait_until("the dropped namespace's room is given back", || server.disk_use() < BUDGET);

    server.crash_and_resume();
    assert_eq!(server.read("/vertex/0")["properties"]["p"], value(1999));
    assert_eq!(seqs(&server.resume_from("1901").until_marker()), Vec::from_iter(1902..=2001));
}

#[test]
fn history_keeps_a_load_as_one_event_and_not_as_a_graph() {
    let mut server = Server::single("[ChangeFeed]\nHistoryEvents = 1000");
    let vertex = json!({ "properties": { "p": "x".repeat(10_000) } });
    let start = server.put("/vertices", json!(vec![vertex; 100])).expect(200).cursor();
    let id = server.send("PUT", "/save", "").json()["id"].clone();
    (0..60).for_each(|_| drop(server.put("/load", json!({ "id": id })).expect(204)));
    wait_until("60 MB of loads take little room", || server.disk_use() < 20 << 20);
    server.crash_and_resume();
    assert_eq!(
        field(&server.resume_from(&start).until_marker(), "reason"),
        json!(vec!["load"; 60])
    );
}

#[test]
fn saves_that_race_at_the_limit_stop_at_it() {
    let server = &Server::start();
    let save_all = |count: usize| {
        let save = || (0..count).filter(|_| server.send("PUT", "/save", "").status == 200).count();
        std::thread::scope(|scope| {
            [(); 37]
                .map(|()| scope.spawn(save))
                .map(|saver| saver.join().unwrap())
                .iter()
                .sum::<usize>()
        })
    };
    assert_eq!((save_all(27), save_all(5)), (999, 1));
    assert_eq!(server.read("/savegames")["savegames"].as_array().unwrap().len(), 1000);
}
