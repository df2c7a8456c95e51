//! A cursor outlives a restart, and never names other events than it did.

mod failovers;
mod restores;

use crate::support::*;

const HISTORY: &str = "[ChangeFeed]\nHistoryEvents = 200000";

#[test]
fn with_history_a_client_100_000_behind_resumes_with_no_resync() {
    let mut server = Server::with(HISTORY);
    let cursor = server.vertices("seen", 5);
    server.vertices("missed", 60_000);
    server.crash_and_resume();
    (0..40).for_each(|_| drop(server.vertices("missed", 1000)));
    server.crash_and_resume();

    let mut stream = server.resume_from(&cursor);
    let mut events = stream.events(50_000);
    server.vertices("while it catches up", 10);
    events.extend(stream.until_marker());
    assert_eq!(seqs(&events), Vec::from_iter(6..=100_015));
    assert!(events.iter().all(|event| event["kind"] == "vertexCreated"));
    server.vertex("live");
    assert_eq!(seq(&stream.event()), 100_016);
}

#[test]
fn history_replays_the_events_as_they_were_sent_live() {
    let mut server = Server::with(HISTORY);
    let (cursor, mut stream) = (server.cursor(), server.feed(""));
    let vertex = server.vertex("v");
    server.edge(vertex, "e", vertex);
    server.set(vertex, "k", json!(1));
    server.delete("/graphelement/0").expect(204);
    server.act("/trim");
    let live = stream.events(6);
    server.stop();
    server.resume();
    assert_eq!(server.resume_from(&cursor).until_marker(), live);
}

#[test]
fn without_history_an_old_cursor_gets_a_resync_that_hides_no_trim() {
    let mut server = Server::single("");
    let before_trim = server.vertices("v", 2);
    server.act("/trim");
    let head = server.vertices("v", 2);
    server.crash_and_resume();
    let restarted = server.cursor();
    assert!(restarted != head && cursor_at(&restarted, 5) == restarted);
    server.vertices("after the restart", 10);

    let replay = |cursor: &str| {
        Vec::from_iter(server.resume_from(cursor).until_marker().iter().map(content))
    };
    let resync = |reason| json!({ "kind": "resync", "reason": reason });
    assert_eq!(replay(&before_trim), [resync("trim"), resync("seekOutOfRange")]);
    assert_eq!(replay(&head), [resync("seekOutOfRange")]);
    // A bare seq names the same event as ever.
    assert_eq!(replay("4"), [resync("seekOutOfRange")]);
    assert_eq!(seqs(&server.resume_from("5").until_marker()), Vec::from_iter(6..=15));
}

#[test]
fn a_restored_backup_serves_cursors_from_before_it_and_no_later_ones() {
    let mut server = Server::single(HISTORY);
    let append = |server: &Server| {
        server.post("/api/v1/audit", json!([{ "event_type": "e" }])).expect(201).json()[0]["seq"]
            .clone()
    };
    let older = server.vertices("in the backup", 2);
    server.vertices("in the backup", 2);
    append(&server);
    assert!(server.command().args(["backup", "copy"]).output().unwrap().status.success());
    let again = server.command().args(["backup", "copy"]).output().unwrap();
    assert!(
        !again.status.success()
            && String::from_utf8_lossy(&again.stderr).contains("holds data already")
    );
    let (newer, lost_seq) = (server.vertices("lost", 2), append(&server));

    server.kill();
    server.environment.push(("GRAPHFEED__Durability__Directory".into(), "copy".into()));
    server.resume();
    server.vertices("after the restore", 10);
    assert_eq!(seqs(&server.resume_from(&older).until_marker()), Vec::from_iter(3..=14));
    let expected = json!({ "kind": "resync", "reason": "seekOutOfRange", "idsVoid": true });
    assert_eq!(content(&server.resume_from(&newer).event()), expected);

    let new_seq = append(&server);
    assert!(new_seq.as_u64().unwrap() > 1 << 40);
    assert_eq!(
        server.stream(&format!("/api/v1/feed?since_seq={lost_seq}")).event()["seq"],
        new_seq
    );
    let events = server.read("/api/v1/audit")["events"].clone();
    assert_ne!(events[0]["origin_instance_id"], events[1]["origin_instance_id"]);
}
