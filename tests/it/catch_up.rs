//! A client that resumes gets exactly what it missed, or a resync.

mod commits;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::*;

#[test]
fn catch_up_covers_the_whole_buffer_whatever_the_queue_size() {
    let server = Server::start();
    let start = server.cursor();
    (0..50).for_each(|_| drop(server.vertices("v", 100)));
    assert_eq!(seqs(&server.resume_from(&start).until_marker()), Vec::from_iter(1..=5000));
}

#[test]
fn replay_is_exact_from_just_before_the_oldest_event_to_the_head() {
    for settings in ["BufferSize = 10", "BufferSize = 2\nHistoryEvents = 10"] {
        let server = Server::with(&format!("[ChangeFeed]\n{settings}"));
        (0..6).for_each(|_| drop(server.vertices("v", 5)));
        let status = server.read("/changefeed/status");
        assert_eq!((&status["oldest"], &status["head"]), (&json!(21), &json!(30)));
        let replay = |seq| server.resume_from(&cursor_at(&server.cursor(), seq)).until_marker();

        assert_eq!(seqs(&replay(20)), Vec::from_iter(21..=30));
        assert!(replay(30).is_empty());
        let too_old = replay(19);
        assert_eq!(
            (seqs(&too_old), content(&too_old[0])),
            (vec![30], json!({ "kind": "resync", "reason": "seekOutOfRange" }))
        );
        let future = replay(31);
        assert_eq!(
            (seqs(&future), field(&future, "reason")),
            (vec![30], json!(["seekOutOfRange"]))
        );
    }
}

#[test]
fn resuming_far_back_under_writers_is_contiguous_or_says_so() {
    for settings in ["BufferSize = 500", "BufferSize = 20\nHistoryEvents = 500"] {
        let server =
            Server::with(&format!("[ChangeFeed]\nSubscriberQueueSize = 1000000\n{settings}"));
        server.vertices("v", 500);
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while !is_done.load(Ordering::Relaxed) {
                        // A replaced graph has its log compacted, so history is trimmed meanwhile.
                        let id = server
                            .put("/vertex", json!({ "properties": { "p": "x".repeat(4000) } }))
                            .json()["id"]
                            .clone();
                        server.delete(&format!("/graphelement/{id}")).expect(204);
                    }
                });
            }
            let reader = scope.spawn(|| {
                let mut exact = 0;
                for back in (100..=500).rev().step_by(20) {
                    let head = server.cursor();
                    let mut last = seq_of_cursor(&head) - back;
                    let events =
                        server.resume_from(&cursor_at(&head, last)).events(back as usize + 20);
                    exact += usize::from(events.iter().all(|event| event["kind"] != "resync"));
                    for event in events {
                        assert!(
                            seq(&event) == last + 1 || event["reason"] == "seekOutOfRange",
                            "{event} after {last}"
                        );
                        last = seq(&event);
                    }
                }
                assert!(exact > 0);
            });
            let outcome = reader.join();
            is_done.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
    }
}

#[test]
fn a_gap_never_hides_that_ids_are_void() {
    let server = Server::with("[ChangeFeed]\nBufferSize = 4");
    let start = server.vertices("v", 1);
    server.act("/trim");
    let after_clear = server.act("/tabularasa").cursor();
    server.vertices("v", 10);

    let mut stream = server.feed(&format!("since={start}&labels=none"));
    let gap = stream.until_marker();
    assert_eq!(
        (field(&gap, "reason"), seqs(&gap)),
        (json!(["tabulaRasa", "seekOutOfRange"]), vec![3, 13])
    );
    server.vertex("none");
    assert_eq!(seq(&stream.event()), 14);
    assert_eq!(
        field(&server.resume_from(&after_clear).until_marker(), "reason"),
        json!(["seekOutOfRange"])
    );
}

#[test]
fn a_cursor_of_a_dropped_namespace_does_not_fit_its_successor() {
    let server = Server::start();
    let old = server.create_ns("tenant", json!({})).vertices("old", 3);
    server.delete("/ns/tenant").expect(204);
    let tenant = server.create_ns("tenant", json!({}));
    tenant.vertices("new", 10);
    for cursor in [old.as_str(), "3"] {
        let events = tenant.resume_from(cursor).until_marker();
        let expected = json!({ "kind": "resync", "reason": "seekOutOfRange", "idsVoid": true });
        assert_eq!(Vec::from_iter(events.iter().map(content)), [expected]);
    }
    assert_eq!(tenant.resume_from("0").until_marker().len(), 10);

    server.delete("/ns/tenant").expect(204);
    server.create_ns("other", json!({})).vertices("renamed", 20);
    server.patch("/ns/other", json!({ "name": "tenant" })).expect(200);
    assert_eq!(tenant.resume_from("10").event()["idsVoid"], true);
}

#[test]
fn the_header_wins_for_an_event_source_and_since_for_all_others() {
    let server = Server::start();
    let head = server.vertices("v", 5);
    let with_header = server.header("Last-Event-ID", &cursor_at(&head, 3));
    assert_eq!(seqs(&with_header.feed("").until_marker()), [4, 5]);
    assert_eq!(seqs(&with_header.feed("since=1").until_marker()), [2, 3, 4, 5]);
    assert_eq!(seqs(&with_header.event_source().feed("since=1").until_marker()), [4, 5]);
    assert_eq!(seqs(&server.event_source().feed("since=4").until_marker()), [5]);
}

#[test]
fn a_malformed_position_is_refused() {
    let server = Server::start();
    for (since, cause) in [("abc", "abc"), ("-1", "-1"), ("x:1", "epoch"), ("1&since=2", "twice")] {
        server.get(&format!("/changefeed?since={since}")).refused(
            400,
            "Invalid since position",
            cause,
        );
    }
    server.header("Last-Event-ID", "1.5").get("/changefeed").refused(
        400,
        "Invalid since position",
        "Last-Event-ID",
    );
}
