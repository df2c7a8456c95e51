//! Nodes, Redis and PostgreSQL may each go away, and no event is lost.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use memchr::memmem::find;

use super::*;

/// Follows a feed up to the event labelled `last`, and moves to the next node when one fails.
fn follow(nodes: &[Api], mut node: usize, path: &str, mut cursor: String) -> Vec<Value> {
    let mut events: Vec<Value> = Vec::new();
    let is_last = |event: &Value| event["label"] == "last" || event["details"]["label"] == "last";
    wait_until("the last event has come", || {
        node += 1;
        let Ok(mut stream) =
            Stream::open(&nodes[node % nodes.len()].header("Last-Event-ID", &cursor), path)
        else {
            return false;
        };
        while !events.last().is_some_and(is_last)
            && let Some(frame) = stream.try_frame()
        {
            events.extend(frame.json());
        }
        cursor = stream.last_id.unwrap_or(cursor.clone());
        events.last().is_some_and(is_last)
    });
    events
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn the_order_holds_while_nodes_redis_and_postgresql_are_killed() {
    let mut cluster = Cluster::start("");
    let apis = cluster.nodes.each_ref().map(|node| Api::clone(node));
    apis[0].patch("/ns/default", json!({ "auditLane": "default" })).expect(200);
    let (start, is_done, written) = (apis[0].cursor(), AtomicBool::new(false), AtomicUsize::new(0));
    let write = |node: usize| {
        let (mut acknowledged, mut refused) = (Vec::new(), Vec::new());
        for round in (0..100_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            let label = json!(format!("{node}.{round}"));
            match apis[node].try_send("PUT", "/vertex", json!({ "label": label }).to_string()) {
                Ok(reply) if reply.status == 201 => {
                    written.fetch_add(1, Ordering::Relaxed);
                    acknowledged.push(label);
                }
                Ok(reply) => {
                    assert!(
                        reply.status == 503 && reply.header("Retry-After").is_some(),
                        "{}",
                        reply.text
                    );
                    refused.extend((reply.json()["title"] != "Commit in doubt").then_some(label));
                }
                Err(_) => {}
            }
            // The pace keeps a client that moves within the buffer.
            thread::sleep(Duration::from_millis(5));
        }
        (acknowledged, refused)
    };
    let let_writes_pass = || {
        let before = written.load(Ordering::Relaxed);
        wait_until("more writes succeed", || written.load(Ordering::Relaxed) > before + 50);
    };

    thread::scope(|scope| {
        let (apis, start, write) = (&apis, &start, &write);
        let graph = [0, 1, 2]
            .map(|node| scope.spawn(move || follow(apis, node, "/changefeed", start.clone())));
        let audit = [0, 1, 2]
            .map(|node| scope.spawn(move || follow(apis, node, "/api/v1/feed", "0".into())));
        let writers = [0, 1, 2].map(|node| scope.spawn(move || write(node)));
        let chaos = scope.spawn(|| {
            for node in &mut cluster.nodes {
                let_writes_pass();
                node.kill();
                let_writes_pass();
                node.resume();
            }
            cluster.redis.kill();
            let_writes_pass();
            cluster.nodes[0].after_log("connected to Redis", || cluster.redis.resume());
            for mode in ["fast", "immediate"] {
                let_writes_pass();
                cluster.postgres.stop(mode);
                apis.iter().for_each(|api| {
                    drop(api.get("/readyz").refused(503, "Storage unavailable", "PostgreSQL"))
                });
                cluster.postgres.resume("");
                wait_until("all are ready", || {
                    apis.iter().all(|api| api.get("/readyz").status == 200)
                });
            }
            let_writes_pass();
        });
        let chaos = chaos.join();
        is_done.store(true, Ordering::Relaxed);
        let outcomes = writers.map(|writer| writer.join().unwrap());
        apis[0].vertex("last");
        chaos.unwrap();

        let [graph, audit] =
            [graph, audit].map(|readers| readers.map(|reader| reader.join().unwrap()));
        assert_eq!(seqs(&graph[0]), Vec::from_iter(1..=graph[0].len() as u64));
        // Audit seqs jump after a crash, which can't be told from a restored disk snapshot.
        assert_eq!(audit[0].len(), graph[0].len());
        assert!(seqs(&audit[0]).is_sorted_by(|earlier, later| earlier < later));
        for seen in [&graph, &audit] {
            assert!(seen[1] == seen[0] && seen[2] == seen[0]);
        }
        let labels: HashSet<_> = graph[0].iter().map(|event| &event["label"]).collect();
        assert_eq!(labels.len(), graph[0].len());
        for (acknowledged, refused) in outcomes {
            assert!(acknowledged.iter().all(|label| labels.contains(label)));
            assert!(!refused.iter().any(|label| labels.contains(label)));
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn open_streams_catch_up_from_the_log_while_redis_is_away() {
    let mut cluster = Cluster::start("");
    let [writer, reader, _] = &cluster.nodes;
    let (mut graph, mut audit) = (reader.feed(""), reader.stream("/api/v1/feed"));
    reader.after_log("no Redis", || cluster.redis.kill());
    writer.vertices("v", 3);
    crate::audit::append(writer, 2);
    assert_eq!((seqs(&graph.events(3)), seqs(&audit.events(2))), (vec![1, 2, 3], vec![1, 2]));
}

/// Passes traffic on to PostgreSQL. The first time that it sees a `cut before …`, it breaks the
/// connection at once. For a `cut after …` it breaks it in place of the answer to `COMMIT`, and
/// for a `cut update …` in place of the answer to a statement that commits by itself.
fn cutting_proxy(postgres: u16) -> u16 {
    fn pump(mut from: TcpStream, mut to: TcpStream, mut cuts_at: impl FnMut(&[u8]) -> bool) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(read @ 1..) = from.read(&mut buffer)
            && !cuts_at(&buffer[..read])
            && to.write_all(&buffer[..read]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let seen = Arc::new(Mutex::new(HashSet::new()));
    thread::spawn(move || {
        for node in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", postgres)) else { continue };
            let (answers, back) = (server.try_clone().unwrap(), node.try_clone().unwrap());
            let (seen, last_answer) = (seen.clone(), Arc::new(OnceLock::<&[u8]>::new()));
            let doom = last_answer.clone();
            thread::spawn(move || {
                pump(answers, back, |answer| {
                    last_answer.get().is_some_and(|tag| find(answer, tag).is_some())
                });
            });
            thread::spawn(move || {
                pump(node, server, |sent| {
                    let word = find(sent, b"cut ").map(|at| &sent[at..at + 12]);
                    let word = word.filter(|word| seen.lock().unwrap().insert(word.to_vec()));
                    if let Some(word) = word {
                        doom.get_or_init(|| {
                            if word.starts_with(b"cut update") { b"UPDATE" } else { b"COMMIT" }
                        });
                    }
                    word.is_some_and(|word| word.starts_with(b"cut before"))
                });
            });
        }
    });
    port
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_commit_whose_answer_is_lost_is_settled_from_the_log() {
    let postgres = Postgres::start();
    let proxy = cutting_proxy(postgres.port);
    let database = new_database(&postgres.url())
        .replace(&format!(":{}/", postgres.port), &format!(":{proxy}/"));
    let server = node("", &format!("{database}?sslmode=disable")).started();
    let mut stream = server.feed("");
    server.put("/vertex", json!({ "label": "cut before 1" })).refused(
        503,
        "Storage unavailable",
        "",
    );
    assert_eq!(server.vertex("cut after  1"), 0);
    server.vertex("plain");
    assert_eq!(field(&stream.events(2), "label"), json!(["cut after  1", "plain"]));

    // By now the node writes without a lease, and finishes such a write itself.
    let labels = ["cut before 3", "cut update 3", "last"];
    assert_eq!(labels.map(|label| server.vertex(label)), [2, 3, 4]);
    assert_eq!(field(&stream.events(3), "label"), json!(labels));
    assert_eq!(services::sql(&database, "SELECT MAX(position) FROM records"), "5");

    for kind in ["cut before 2", "cut after  2"] {
        server.post("/api/v1/audit", json!([{ "event_type": kind }])).expect(201);
    }
    assert_eq!(
        field(&crate::audit::query(&server, ""), "event_type"),
        json!(["cut before 2", "cut after  2"])
    );
}
