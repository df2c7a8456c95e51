//! Every matching event arrives once and in order, or a resync says that it didn't.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::*;

#[test]
fn a_created_and_removed_vertex_gives_two_exact_frames() {
    let server = Server::start();
    let mut stream = server.feed("kinds=vertexCreated,vertexRemoved&labels=person");
    for header in
        ["content-type: text/event-stream", "cache-control: no-cache", "x-accel-buffering: no"]
    {
        assert!(stream.head.contains(header), "{}", stream.head);
    }
    let start = server.cursor();
    assert_eq!(stream.frame(), Frame { id: Some(start.clone()), ..Frame::default() });

    let id = server.vertex("person");
    server.vertex("robot");
    server.delete(&format!("/graphelement/{id}")).expect(204);

    for (seq, kind) in [(1, "vertexCreated"), (3, "vertexRemoved")] {
        let frame = stream.frame();
        let ts = frame.json().unwrap()["ts"].as_str().unwrap().to_owned();
        assert!(chrono::DateTime::parse_from_rfc3339(&ts).is_ok() && ts.len() == 24, "{ts}");
        let data = format!(
            r#"{{"seq":{seq},"ts":"{ts}","kind":"{kind}","element":"vertex","id":0,"label":"person"}}"#
        );
        let (id, event) = (Some(cursor_at(&start, seq)), Some(kind.into()));
        assert_eq!(frame, Frame { id, event, data: Some(data), ..Frame::default() });
    }
}

#[test]
fn a_write_right_after_the_200_is_always_delivered() {
    let server = Server::start();
    for _ in 0..1000 {
        let mut stream = server.feed("");
        let id = server.vertex("v");
        assert_eq!(stream.event()["id"], id);
    }
}

#[test]
fn a_reader_that_keeps_up_gets_a_transaction_of_any_size() {
    let server = Server::with("[ChangeFeed]\nBufferSize = 16\nSubscriberQueueSize = 4");
    let mut stream = server.feed("");
    server.vertex("before");
    server.vertices("many", 50_000);
    server.vertex("after");
    assert_eq!(seqs(&stream.events(50_002)), Vec::from_iter(1..=50_002));
}

#[test]
fn a_stalled_reader_is_told_of_the_overflow_and_of_the_trim_in_it() {
    let server = Server::start();
    let mut stalled = server.feed("");
    (0..80).for_each(|_| drop(server.vertices("v", 1000)));
    server.act("/trim");
    server.vertex("after the trim");

    let events = stalled
        .events_until(|frame| frame.json().is_some_and(|event| event["reason"] == "overflow"));
    let (received, gap) = events.split_at(events.len() - 2);
    assert_eq!(seqs(received), Vec::from_iter(1..=received.len() as u64));
    assert_eq!(
        (field(gap, "reason"), seqs(gap)),
        (json!(["trim", "overflow"]), vec![80_001, 80_002])
    );

    server.vertex("live again");
    assert_eq!(seq(&stalled.event()), 80_003);
    assert_eq!(server.read("/changefeed/status")["subscribers"][0]["overflows"], 1);
    assert!(
        server.log().contains("a subscriber overflowed its queue feed=\"default\" subscriber=1")
    );
}

#[test]
fn one_stalled_reader_holds_up_none_of_a_hundred() {
    let server = Server::with("[ChangeFeed]\nMaxSubscribers = 100");
    let _stalled = server.feed("");
    let mut others: Vec<_> = (0..99).map(|_| server.feed("labels=watched")).collect();
    for round in 1..=40 {
        server.vertices("bulk", 999);
        server.vertex("watched");
        others.iter_mut().for_each(|stream| assert_eq!(seq(&stream.event()), round * 1000));
    }
    assert_eq!(server.read("/changefeed/status")["subscribers"][0]["overflows"], 1);
}

#[test]
fn a_tailing_reader_gets_exactly_the_acknowledged_writes() {
    let server = Server::start();
    let mut stream = server.feed("");
    let write = |writer: usize| {
        let mut acknowledged = Vec::new();
        for round in 0..100 {
            let label = format!("{writer}.{round}");
            if round % 3 == 0 {
                // The first edge is valid, and must go with the second, which isn't.
                let edge = |target| json!({ "sourceVertex": 0, "targetVertex": target, "edgePropertyId": "e" });
                server.put("/edges", json!([edge(0), edge(-1)])).expect(404);
            } else {
                let reply = server.put("/vertex", json!({ "label": label })).expect(201);
                acknowledged.push((seq_of_cursor(&reply.cursor()), json!(label)));
            }
        }
        acknowledged
    };
    let mut acknowledged: Vec<_> = thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|writer| scope.spawn(move || write(writer))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    acknowledged.sort_by_key(|(seq, _)| *seq);
    let events = stream.events(acknowledged.len());
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| (seq(event), event["label"].clone()))),
        acknowledged
    );
    assert_eq!(seq_of_cursor(&server.cursor()), acknowledged.len() as u64);
}

#[test]
fn a_writer_that_disconnects_leaves_nothing_unannounced() {
    use std::io::Write;

    let server = Server::start();
    let mut stream = server.feed("");
    for pause in 0..200 {
        let mut socket = std::net::TcpStream::connect(&server.address).unwrap();
        socket
            .write_all(b"PUT /vertex HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}")
            .unwrap();
        // Not a wait for anything: it moves the disconnect through the stages of the commit.
        thread::sleep(std::time::Duration::from_micros(pause * 10));
    }
    let last = server.vertex("last");
    let events = stream.events_until(|frame| frame.json().is_some_and(|event| event["id"] == last));
    assert_eq!(field(&events, "id"), Value::from_iter(0..=last));
}

#[test]
fn fetching_and_then_streaming_from_the_cursor_misses_nothing() {
    let server = Server::start();
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                server.vertex("v");
            }
        });
        let mirrors = scope.spawn(|| {
            for _ in 0..30 {
                let fetched = server.get("/graph").expect(200);
                let held = fetched.json()["vertices"].as_array().unwrap().len();
                let events = server.resume_from(&fetched.cursor()).events(5);
                assert_eq!(field(&events, "id"), Value::from_iter(held..held + 5));
                // Whatever has been announced can be read.
                server.get(&format!("/vertex/{}", held + 4)).expect(200);
            }
        });
        let outcome = mirrors.join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn control_characters_in_every_text_stay_inside_one_frame() {
    let server = Server::start();
    let mut stream = server.feed("");
    let text = "a\r\n\ndata: x\0\u{1b}[2J\u{85}\u{2028}\"\\";
    let vertex = server.vertex(text);
    server.edge(vertex, text, vertex);
    let write = json!([{ "graphElementId": vertex, "propertyId": text, "value": text }]);
    server.put("/graphelements/properties", write).expect(204);

    stream.until_marker();
    for name in ["label", "edgePropertyId", "key"] {
        let frame = stream.frame();
        assert!(frame.data.as_ref().unwrap().chars().all(|c| c.is_ascii() && !c.is_control()));
        assert_eq!(frame.json().unwrap()[name], text);
    }
}

#[test]
fn a_stream_is_never_compressed_and_http_1_0_gets_no_chunks() {
    let server = Server::start();
    let gzip = server.header("Accept-Encoding", "gzip").feed("");
    let old = Stream::open_with(&server, "/changefeed", "HTTP/1.0").unwrap();
    assert!(!gzip.head.contains("content-encoding") && !old.head.contains("transfer-encoding"));
    let id = server.vertex("v");
    for mut stream in [gzip, old] {
        assert_eq!(stream.event()["id"], id);
    }
}
