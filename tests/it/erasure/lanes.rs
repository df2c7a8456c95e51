//! `DELETE /api/v1/audit`.

use super::*;
use crate::command_line::{client, printed};
use crate::support::services::{Postgres, new_database};

#[test]
fn a_cursor_before_an_erasure_is_refused_until_it_names_it() {
    let mut server = Server::with(&config(""));
    let mut live = server.stream("/api/v1/feed");
    append_to(&server, "abab");
    assert_eq!(live.events(4).len(), 4);
    assert_eq!(erase(&server, "a"), 3);
    let record = live.event();
    assert_eq!((&record["event_type"], &record["lane"]), (&json!("lane_erased"), &json!("a")));

    for _ in 0..2 {
        for query in ["since_seq=0", "since_seq=2", "since_seq=0&erased=2"] {
            assert_eq!(refusal(&server, query), 3);
        }
        assert_eq!(seqs(&kept(&server, "since_seq=0&erased=3")), [2, 4, seq(&record)]);
        assert_eq!(seqs(&kept(&server, "since_seq=3")), [4, seq(&record)]);
        assert_eq!(seqs(&kept(&server, "since_seq=0&agent_profile=onlyB")), [2, 4]);
        assert_eq!(seqs(&kept(&server, "since_seq=0&lane=b")), [2, 4]);
        let without_cursor = server.read("/api/v1/audit?order=desc");
        assert_eq!(seqs(without_cursor["events"].as_array().unwrap()), [seq(&record), 4, 2]);
        assert_eq!(without_cursor["erased"], 3);
        server.crash_and_resume();
    }
    assert_eq!((erase(&server, "lane_b"), refusal(&server, "since_seq=0&erased=3")), (4, 4));
}

#[test]
fn a_stream_that_an_erasure_overtakes_is_closed_and_others_go_on() {
    let server = Server::with(&config(""));
    // An `erased` from the future doesn't make it miss a later erasure.
    let [overtaken, mut other] = ["since_seq=0&erased=99999999", "agent_profile=onlyB"]
        .map(|query| server.stream(&format!("/api/v1/feed?{query}")));
    (0..20).for_each(|_| drop(append_to(&server, &"ab".repeat(1000))));
    erase(&server, "a");
    let sent = seqs(&overtaken.ends_with(&format!("closed 410 {EXPIRED}")));
    assert!(sent.len() < 40_000 && sent == Vec::from_iter(1..=sent.len() as u64));
    assert!(seqs(&other.events(20_000)) == Vec::from_iter((2..=40_000).step_by(2)));
}

#[test]
fn only_an_operator_erases_and_only_a_whole_lane() {
    let keys = key_entry("tenant", "admin", &["acme"], &["*"])
        + &key_entry("root", "admin", &["*"], &["*"]);
    let server = Server::with(&(config("") + &keys));
    let root = server.key("root");
    append_to(&root, "ab");
    server.key("tenant").delete("/api/v1/audit?lane=a").refused(403, "Forbidden", "`*`");
    root.delete("/api/v1/audit").invalid("`lane`");
    root.delete("/api/v1/audit?lane=c").invalid("no lane \"c\"");
    root.delete("/api/v1/audit?lane=a&sr_id=one").invalid("sr_id");
    assert_eq!(kept(&root, "since_seq=0").len(), 2);

    server.reconfigure(&(config("").replace("lane_a", "lane_new") + &keys));
    assert_eq!(erase(&root, "lane_a"), 1);
    server.reconfigure(&(config("") + &keys));
    let record = kept(&root, "since_seq=2").remove(0);
    assert_eq!(record["credential"], format!("client:{}", &sha256("root")[..12]));
}

#[test]
fn tail_says_what_it_has_missed_and_goes_on() {
    let server = Server::with(&config(""));
    append_to(&server, "bab");
    erase(&server, "a");
    let arguments = ["tail", "--audit", "--since", "0", "--count", "3"];
    let lines = printed(client(&server, &arguments).output().unwrap());
    assert_eq!(lines[0], json!({ "kind": "resync", "reason": "erased", "erased": 2 }));
    assert_eq!(field(&lines[1..], "event_type"), json!(["e", "e", "lane_erased"]));
}

#[test]
fn the_drop_of_an_audited_namespace_is_logged() {
    let server = Server::with(&config(""));
    let mut stream = server.stream("/api/v1/feed");
    server.create_ns("plain", json!({})).delete("").expect(204);
    server.create_ns("acme", json!({ "auditLane": "b" })).delete("").expect(204);
    let event = stream.event();
    let fields = ["event_type", "lane", "target_id"].map(|name| event[name].as_str().unwrap());
    assert_eq!(fields, ["namespace_dropped", "b", "acme"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_that_was_behind_neither_hides_the_gap_nor_serves_erased_events() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let [one, other] = Server::nodes(&config(""), &database);
    let mut stream = other.stream("/api/v1/feed");
    append_to(&one, "ab");
    assert_eq!(seqs(&stream.events(2)), [1, 2]);
    erase(&one, "a");
    let seen = seq(&stream.event());
    assert_eq!(seqs(&kept(&other, "since_seq=0&erased=1")), [2, seen]);

    other.signal("STOP");
    let missed = append_to(&one, "ab");
    erase(&one, "a");
    other.signal("CONT");
    assert!(stream.ends_with("closed 503 Change feed faulted").is_empty());
    assert_eq!(refusal(&other, &format!("since_seq={seen}")), missed[0]);
    assert_eq!(seqs(&kept(&other, "since_seq=2&agent_profile=onlyB")), [missed[1]]);
}
