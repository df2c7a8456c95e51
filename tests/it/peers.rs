//! Engines exchange audit events, and each stores each event once.

use std::collections::BTreeSet;

use crate::audit::{LANES, append, query};
use crate::support::*;

pub fn foreign(number: usize, lane_uuid: &str) -> Value {
    json!({
        "v": 1, "log_id": format!("log_{number:032x}"), "seq": 900 + number, "origin_instance_id": "elsewhere",
        "timestamp": "2026-01-01T00:00:00Z", "event_type": "e", "lane": "their label", "lane_uuid": lane_uuid,
    })
}

pub fn pulling_from(peer: &Api) -> String {
    format!("[[Audit.Peers]]\nUrl = {:?}\nPullSeconds = 1\n", peer.url(""))
}

pub fn head(api: &Api) -> u64 {
    api.read("/api/v1/profiles")["head"].as_u64().unwrap()
}

fn log_ids(api: &Api) -> Vec<String> {
    query(api, "limit=10000")
        .iter()
        .map(|event| event["log_id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn pushed_events_are_stored_once_and_sent_to_open_streams_in_order() {
    let keys = [
        key_entry("branch", "peer", &[], &["writer"]),
        key_entry("local", "write", &[], &["writer"]),
    ];
    let server = Server::with(&format!("{LANES}{}", keys.concat()));
    let (peer, local) = (server.key("branch"), server.key("local"));
    let (mut plain, mut with_peers) =
        (local.stream("/api/v1/feed"), local.stream("/api/v1/feed?peers=live"));

    let own_lane = foreign(1, "lane_aaaa11111");
    peer.post("/api/v1/sync/push", json!([own_lane, foreign(2, "lane_sales")])).refused(
        403,
        "Forbidden",
        "lane_sales",
    );
    (0..2).for_each(|_| drop(peer.post("/api/v1/sync/push", json!([own_lane])).expect(200)));
    let mut altered = own_lane.clone();
    altered["sr_id"] = json!("another");
    peer.post("/api/v1/sync/push", json!([altered])).refused(409, "Conflict", "`sr_id`");
    append(&local, 1);

    let live = with_peers.events(2);
    assert_eq!(plain.event(), live[0]);
    assert_eq!(plain.event(), live[1]);
    assert_eq!(local.stream("/api/v1/feed?since_seq=0").until_marker(), live);
    let mut expected = own_lane;
    (expected["seq"], expected["lane"], expected["credential"]) =
        (json!(1), json!("notes"), json!("peer:branch"));
    assert_eq!(live[0], expected);
}

#[test]
fn a_slow_reader_gets_peer_events_from_the_log_too() {
    let server = Server::start();
    let mut stalled = server.stream("/api/v1/feed");
    for round in 0..20 {
        append(&server, 500);
        server.post("/api/v1/sync/push", json!([foreign(round, "lane_default")])).expect(200);
    }
    assert!(server.log().contains("overflowed"));
    assert_eq!(seqs(&stalled.events(10_000)), Vec::from_iter(1..=10_000));
}

#[test]
fn a_pull_keeps_to_its_lanes_and_starts_over_if_its_bookmark_does_not_fit() {
    let server = Server::with(LANES);
    let events = ["sales", "lane_aaaa11111", "sales", "sales"]
        .map(|lane| json!({ "event_type": "e", "lane": lane }));
    server.post("/api/v1/audit", json!(events)).expect(201);
    let pull = |bookmark: &Value| {
        let page = server
            .post(
                "/api/v1/sync/pull?agent_profile=seller",
                json!({ "bookmark": bookmark, "limit": 2 }),
            )
            .expect(200)
            .json();
        (seqs(page["events"].as_array().unwrap()), page["bookmark"].clone())
    };
    let (first, bookmark) = pull(&Value::Null);
    let (second, end) = pull(&bookmark);
    assert_eq!((first, second, pull(&end)), (vec![1, 3], vec![4], (vec![], end.clone())));
    assert_eq!(pull(&json!(end.as_str().unwrap().replace("log_", "log_0"))).0, [1, 3]);
    server.reconfigure(&LANES.replace(r#"Read = ["sales"]"#, r#"Read = ["*"]"#));
    assert_eq!(pull(&end).0, [1, 2]);
    server.post("/api/v1/sync/pull", json!({ "bookmark": "nonsense" })).invalid("bookmark");
}

#[test]
fn three_engines_in_a_ring_store_each_event_once() {
    let mut ring = [(); 3].map(|()| Server::prepare(""));
    for index in 0..3 {
        ring[index].write_config(&pulling_from(&ring[(index + 1) % 3]));
        ring[index].resume();
        wait_until("the first finds its peer down", || ring[0].log().contains("pull failed"));
        append(&ring[index], 9);
        // It grows to twice the limit on details when it is escaped for storage.
        ring[index]
            .post(
                "/api/v1/audit",
                json!([{ "event_type": "e", "details": "\u{2028}".repeat(21_000) }]),
            )
            .expect(201);
    }
    wait_until("all have all", || ring.iter().all(|engine| head(engine) >= 30));
    // Once this has gone round, so have the echoes of the others.
    ring.iter().for_each(|engine| drop(append(engine, 1)));
    wait_until("all have the last ones", || ring.iter().all(|engine| head(engine) >= 33));
    let expected = BTreeSet::from_iter(log_ids(&ring[0]));
    for engine in &ring {
        assert_eq!((head(engine), BTreeSet::from_iter(log_ids(engine))), (33, expected.clone()));
    }
}

#[test]
fn killing_either_side_of_a_sync_repeats_and_loses_nothing() {
    const EVENTS: u64 = 40_000;
    let mut source = Server::start();
    (0..4).for_each(|_| drop(append(&source, EVENTS as usize / 4)));
    let mut puller = Server::with(&pulling_from(&source));
    for round in 0..4 {
        let before = head(&puller);
        wait_until("the sync moves", || head(&puller) > before || before == EVENTS);
        if round % 2 == 0 { puller.crash_and_resume() } else { source.crash_and_resume() }
    }
    wait_until("the sync is done", || head(&puller) >= EVENTS);
    assert!(log_ids(&puller) == log_ids(&source));
}

#[test]
fn the_metrics_name_a_peer_by_its_present_place_in_the_settings() {
    let [first, second] = [(); 2].map(|()| Server::start());
    let server = Server::with(&pulling_from(&second));
    server.reconfigure(&(pulling_from(&first) + &pulling_from(&second)));
    let metrics = server.get("/metrics").text;
    for (entry, peer) in [(1, &first), (2, &second)] {
        let labels = format!("{{peer=\"{}\",entry=\"{entry}\"}}", peer.url("/"));
        assert!(metrics.contains(&labels), "{labels} is not in {metrics}");
    }
}
