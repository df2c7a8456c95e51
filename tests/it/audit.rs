//! The audit feed sends a profile every event of its lanes, and no other.

use std::thread;

use crate::support::*;

pub const LANES: &str = r#"
[Audit]
DefaultProfile = "all"
PingSeconds = 1
[[Audit.Lanes]]
Name = "notes"
Uuid = "lane_aaaa11111"
[[Audit.Lanes]]
Name = "notes"
Uuid = "lane_bbbb11111"
[[Audit.Lanes]]
Name = "sales"
Uuid = "lane_sales"
[[Audit.Profiles]]
Name = "all"
Read = ["*"]
Write = ["*"]
[[Audit.Profiles]]
Name = "writer"
HomeLane = "lane_aaaa11111"
[[Audit.Profiles]]
Name = "seller"
Read = ["sales"]
"#;

#[track_caller]
pub fn append(api: &Api, count: usize) -> Value {
    api.post("/api/v1/audit", json!(vec![json!({ "event_type": "e" }); count])).expect(201).json()
}

/// Every event that the query gives, over all its pages.
#[track_caller]
pub fn query(api: &Api, query: &str) -> Vec<Value> {
    let (mut events, mut cursor) = (Vec::new(), json!(0));
    loop {
        let mut page = api.read(&format!("/api/v1/audit?{query}&since_seq={cursor}"));
        if page["events"] == json!([]) {
            return events;
        }
        events.append(page["events"].as_array_mut().unwrap());
        cursor = page["cursor"].clone();
    }
}

#[test]
fn an_unconfigured_server_streams_unnamed_frames_with_every_field() {
    let server = Server::start();
    let mut stream = server.stream("/api/v1/feed?agent_profile=restricted");
    assert_eq!(stream.frame(), Frame { id: Some("0".into()), ..Frame::default() });
    assert_eq!(stream.frame().comment.as_deref(), Some("live"));

    let mut event = json!({ "event_type": "sr_ingested", "sr_id": "r\0\n", "source_system": "s", "target_type": "t", "target_id": "1", "details": { "a": [1] } });
    let receipt = server.post("/api/v1/audit", json!([event])).expect(201).json()[0].clone();
    let frame = stream.frame();
    assert_eq!((frame.id.as_deref(), &frame.event), (Some("1"), &None));
    let sent = frame.json().unwrap();
    assert!(chrono::DateTime::parse_from_rfc3339(sent["timestamp"].as_str().unwrap()).is_ok());
    assert_eq!(receipt["log_id"].as_str().unwrap().strip_prefix("log_").unwrap().len(), 32);
    let added = json!({
        "v": 1, "seq": 1, "log_id": receipt["log_id"], "lane": "default", "lane_uuid": "lane_default", "actor_profile": "restricted",
        "timestamp": sent["timestamp"], "origin_instance_id": sent["origin_instance_id"].as_str().unwrap(),
    });
    event.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
    assert_eq!(sent, event);
}

#[test]
fn each_profile_gets_the_same_events_live_replayed_and_queried() {
    let mut server = Server::with(LANES);
    let views = [
        ("all", json!(["notes@a11111", "notes@b11111", "sales", "notes@a11111", "sales"])),
        ("writer", json!(["notes", "notes"])),
        ("seller", json!(["sales", "sales"])),
    ];
    let path = |profile: &str| format!("/api/v1/feed?agent_profile={profile}");
    let streams = views.each_ref().map(|(profile, _)| server.stream(&path(profile)));
    let lanes = json!(["notes@a11111", "lane_bbbb11111", null, "sales", "lane_aaaa11111", "sales"]);
    let events =
        lanes.as_array().unwrap().iter().map(|lane| json!({ "event_type": "e", "lane": lane }));
    server.post("/api/v1/audit", events.collect()).expect(201);

    let mut seen = Vec::new();
    for ((profile, labels), mut stream) in views.iter().zip(streams) {
        let mut live = stream.events(labels.as_array().unwrap().len());
        live.extend(stream.events_until(|frame| frame.comment.as_deref() == Some("ping")));
        assert_eq!(field(&live, "lane"), *labels);
        assert_eq!(server.stream(&format!("{}&since_seq=0", path(profile))).until_marker(), live);
        assert_eq!(query(&server, &format!("agent_profile={profile}&limit=2")), live);
        seen.push(live);
    }
    server.crash_and_resume();
    for ((profile, _), live) in views.iter().zip(seen) {
        assert_eq!(server.header("Last-Event-ID", "0").stream(&path(profile)).until_marker(), live);
    }
}

#[test]
fn the_query_filters_within_the_profile() {
    let server = Server::with(LANES);
    let event = |lane: &str, kind: &str, record: &str| json!({ "lane": lane, "event_type": kind, "sr_id": record });
    server
        .post(
            "/api/v1/audit",
            json!([
                event("sales", "a", "1"),
                event("lane_bbbb11111", "b", "1"),
                event("sales", "b", "2")
            ]),
        )
        .expect(201);
    server.post("/api/v1/audit?agent_profile=writer", json!([{ "event_type": "a" }])).expect(201);
    for (filter, expected) in [
        ("sr_id=1", vec![1, 2]),
        ("sr_id=1&agent_profile=seller", vec![1]),
        ("lane=notes", vec![2, 4]),
        ("lane=notes@b11111", vec![2]),
        ("lane=notes&agent_profile=seller", vec![]),
        ("event_type=b&lane=sales", vec![3]),
        ("actor_profile=writer", vec![4]),
    ] {
        assert_eq!(seqs(&query(&server, filter)), expected, "{filter}");
        let newest_first = Vec::from_iter(expected.into_iter().rev());
        assert_eq!(
            seqs(&query_backwards(&server, &format!("{filter}&limit=2"))),
            newest_first,
            "{filter}"
        );
    }
}

/// As [`query`], from the newest event on.
pub fn query_backwards(api: &Api, query: &str) -> Vec<Value> {
    let (mut events, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.read(&format!("/api/v1/audit?{query}&order=desc&before_seq={cursor}"));
        match page["events"].as_array().unwrap().as_slice() {
            [] => return events,
            found => events.extend_from_slice(found),
        }
        cursor = page["cursor"].to_string();
    }
}

#[test]
fn the_newest_events_are_found_however_far_back_they_are() {
    let server = Server::with(LANES);
    let rare = json!(vec![json!({ "lane": "sales", "event_type": "rare" }); 3]);
    server.post("/api/v1/audit", rare).expect(201);
    let common = json!(vec![json!({ "event_type": "common" }); 25_000]);
    server.post("/api/v1/audit?agent_profile=writer", common).expect(201);
    for filter in ["agent_profile=seller", "event_type=rare"] {
        assert_eq!(
            seqs(&query_backwards(&server, &format!("{filter}&limit=2"))),
            [3, 2, 1],
            "{filter}"
        );
    }
    assert_eq!(
        seqs(&query_backwards(&server, "since_seq=25000&limit=2")),
        [25_003, 25_002, 25_001]
    );
    assert_eq!(seqs(&query(&server, "before_seq=3")), [1, 2]);
    server.get("/api/v1/audit?order=newest").invalid("asc or desc");
}

#[test]
fn a_refused_append_stores_nothing_and_a_repeated_id_is_stored_once() {
    let server = Server::with(LANES);
    let post = |profile: &str, second: Value| {
        server.post(
            &format!("/api/v1/audit?agent_profile={profile}"),
            json!([{ "event_type": "e", "lane": null }, second]),
        )
    };
    post("writer", json!({ "event_type": "e", "lane": "sales" })).refused(
        403,
        "Forbidden",
        "sales",
    );
    post("all", json!({ "event_type": "e" })).invalid("home lane");
    post("all", json!({ "event_type": "e", "lane": "notes" })).invalid("Several lanes");
    post("writer", json!({})).invalid("event_type");
    post("writer", json!({ "event_type": "e", "seq": 1 })).invalid("seq");
    post("writer", json!({ "event_type": "e", "log_id": "log_1" })).invalid("32 hex");
    post("writer", json!({ "event_type": "e", "details": "x".repeat(65_536) })).invalid("64 KiB");
    post("nobody", json!({ "event_type": "e" })).refused(400, "Unknown agent profile", "nobody");
    for cursor in ["x", "-1", "1"] {
        server.get(&format!("/api/v1/feed?since_seq={cursor}")).refused(
            400,
            "Invalid since position",
            cursor,
        );
    }

    let event =
        json!({ "event_type": "e", "lane": "sales", "log_id": format!("log_{}", "a".repeat(32)) });
    for _ in 0..2 {
        let receipts = server.post("/api/v1/audit", json!([event, event])).expect(201).json();
        assert_eq!(seqs(receipts.as_array().unwrap()), [1, 1]);
    }
    assert_eq!(query(&server, "").len(), 1);
}

#[test]
fn appends_that_commit_together_each_get_their_own_receipts() {
    let server = Server::with("[Server]\nWorkers = 2");
    let mut receipts: Vec<Value> = thread::scope(|scope| {
        let writers = [1, 1, 1, 2, 3, 40, 300, 600].map(|size| {
            let server = &server;
            scope.spawn(move || Vec::from_iter((0..15).map(|_| append(server, size))))
        });
        let answers = writers.into_iter().flat_map(|writer| writer.join().unwrap());
        answers.flat_map(|answer| serde_json::from_value::<Vec<_>>(answer).unwrap()).collect()
    });
    receipts.sort_by_key(seq);
    let events = query(&server, "limit=10000");
    assert!(
        seqs(&receipts) == seqs(&events) && field(&receipts, "log_id") == field(&events, "log_id")
    );
    assert_eq!(append(&server, 0), json!([]));
}

#[test]
fn a_stalled_reader_and_a_late_one_each_get_every_event_once() {
    const EVENTS: usize = 200_000;
    const SIP: usize = 200;
    let server = Server::with("[Server]\nWorkers = 2");
    let mut stalled = server.stream("/api/v1/feed");
    let read = |stream: &mut Stream, after: usize, count: usize| {
        let events = std::iter::repeat_with(|| stream.frame()).filter(|frame| frame.data.is_some());
        let ids = events.take(count).map(|frame| frame.id.unwrap().parse::<usize>().unwrap());
        assert!(ids.eq(after + 1..=after + count));
    };
    thread::scope(|scope| {
        // Both sizes, since a large append is staged in a parcel.
        for size in [100, 2000] {
            let server = &server;
            scope.spawn(move || {
                let body =
                    json!(vec![json!({ "event_type": "e", "details": "x".repeat(1000) }); size])
                        .to_string();
                (0..EVENTS / 2 / size).for_each(|_| {
                    drop(server.send("POST", "/api/v1/audit", body.clone()).expect(201))
                });
            });
        }
        wait_until("the log outgrows the buffer", || {
            server.read("/api/v1/profiles")["head"].as_u64() > Some(20_000)
        });
        let mut late = server.stream("/api/v1/feed?since_seq=0");
        for tenth in 0..10 {
            read(&mut late, tenth * EVENTS / 10, EVENTS / 10);
            // A reader that takes no bytes at all is disconnected after a minute.
            read(&mut stalled, tenth * SIP, SIP);
        }
    });
    // The events alone are over 250 MB, which stands out from what the allocator keeps in reserve.
    #[cfg(target_os = "linux")]
    assert!(server.resident_memory() < 200_000_000, "{}", server.resident_memory());
    read(&mut stalled, 10 * SIP, EVENTS - 10 * SIP);
    assert!(server.log().contains("overflowed"));
}

#[test]
fn with_live_delivery_off_replay_still_works() {
    let server = Server::prepare("").env("FEED_ENABLED", "false").started();
    append(&server, 3000);
    assert_eq!(
        server.stream("/api/v1/feed?since_seq=1").ends_with("feed-live-unavailable").len(),
        2999
    );
    assert_eq!(server.stream("/api/v1/feed").ends_with("feed-live-unavailable").len(), 0);
    assert_eq!(server.event_source().stream("/api/v1/feed").frame().id.as_deref(), Some("3000"));

    let server = Server::start();
    let open = server.stream("/api/v1/feed");
    server.reconfigure("[Audit]\nLiveEnabled = false");
    open.ends_with("feed-live-unavailable");
}

#[test]
fn a_change_to_a_profile_applies_to_its_open_stream() {
    let server = Server::with(LANES);
    let mut stream = server.stream("/api/v1/feed?agent_profile=seller");
    let write_both = || {
        server.post(
            "/api/v1/audit",
            json!(
                ["sales", "lane_bbbb11111"].map(|lane| json!({ "event_type": "e", "lane": lane }))
            ),
        )
    };
    server.post("/api/v1/audit", json!([{ "event_type": "e", "lane": "sales" }])).expect(201);
    assert_eq!(seq(&stream.event()), 1);
    server.reconfigure(&LANES.replace(r#"Read = ["sales"]"#, r#"Read = ["lane_bbbb11111"]"#));
    write_both();
    let event = stream.event();
    assert_eq!((seq(&event), &event["lane"]), (3, &json!("notes")));
    server.reconfigure(&LANES.replace("seller", "gone"));
    write_both();
    assert_eq!(stream.ends_with("closed 403 Forbidden").len(), 0);
}

#[test]
fn an_audited_namespace_logs_each_write_with_its_credential_and_no_value() {
    let server = Server::with(&format!("{LANES}[Security]\nApiKey = \"secret\""));
    let admin = server.key("secret");
    admin.put("/ns/t", json!({ "auditLane": "notes" })).invalid("several lanes");
    let tenant = admin.create_ns("t", json!({ "auditLane": "sales" }));
    admin.vertex("not audited");
    tenant.put("/vertex", json!({ "properties": { "a": "hidden" } })).expect(201);
    tenant.set(0, "k", json!("hidden"));
    tenant.set(0, "k", json!("also hidden"));
    tenant.delete("/graphelement/0/k").expect(204);
    tenant.delete("/graphelement/0").expect(204);
    tenant.act("/trim");
    tenant.vertices("many", 3000);

    let events = query(&admin, "agent_profile=seller");
    let types = json!([
        "sr_ingested",
        "property_added",
        "sr_updated",
        "property_removed",
        "sr_deleted",
        "graph_reset"
    ]);
    assert_eq!(field(&events[..6], "event_type"), types);
    assert_eq!((&events[2]["sr_id"], &events[2]["details"]["key"]), (&json!("t/0"), &json!("k")));
    assert_eq!(
        field(&events[6..], "sr_id"),
        Value::from_iter((0..3000).map(|id| format!("t/{id}")))
    );
    assert!(
        events
            .iter()
            .all(|event| event["credential"] == format!("client:{}", &sha256("secret")[..12]))
    );
    assert!(!json!(events).to_string().contains("hidden"));
}

#[test]
fn lanes_and_profiles_that_do_not_add_up_stop_the_start() {
    for (from, to, cause) in [
        (r#"Read = ["sales"]"#, r#"Read = ["sails"]"#, "no lane \"sails\""),
        (r#"Read = ["sales"]"#, r#"Read = ["notes"]"#, "write the uuid"),
        ("lane_bbbb11111", "lane_sales", "twice"),
        (r#"Name = "seller""#, r#"Name = "*""#, "no valid name"),
    ] {
        let refusal = Server::prepare(&LANES.replace(from, to)).try_resume().unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

fn with_id(number: usize, event_type: &str) -> Value {
    json!({ "event_type": event_type, "log_id": format!("log_{number:032x}") })
}

#[test]
fn a_known_id_with_other_content_is_a_conflict_and_nothing_is_stored() {
    let server = Server::start();
    let post = |events: &str| server.send("POST", "/api/v1/audit", events);
    let with_details = |details: &str| {
        format!(r#"[{{"event_type":"e","log_id":"log_{:032x}","details":{details}}}]"#, 1)
    };
    let first = post(&with_details(r#"{"a":"\u00e9","b":[10000000000000000000001]}"#)).expect(201);
    let retry = post(&with_details(r#"{"b": [10000000000000000000001.0], "a": "é"}"#)).expect(201);
    assert_eq!(first.json(), retry.json());
    post(&with_details(r#"{"a":"é","b":[10000000000000000000002]}"#)).refused(
        409,
        "Conflict",
        "`details`",
    );

    let large = (2..2000).map(|number| with_id(number, "e")).chain([with_id(1, "other")]);
    for events in [json!([with_id(2, "e"), with_id(2, "other")]), large.collect()] {
        post(&events.to_string()).refused(409, "Conflict", "Nothing was stored");
    }
    assert_eq!(query(&server, "").len(), 1);
}

#[test]
fn of_appends_that_race_for_an_id_one_is_stored_and_the_rest_are_refused_whole() {
    const ROUNDS: usize = 30;
    let server = &Server::start();
    let race = |writer: usize| {
        let won = |round: &usize| {
            let events = json!([{ "event_type": "own" }, with_id(*round, &writer.to_string())]);
            let reply = server.post("/api/v1/audit", events);
            assert!([201, 409].contains(&reply.status), "{}", reply.text);
            reply.status == 201
        };
        (0..ROUNDS).filter(won).count()
    };
    let wins: usize = thread::scope(|scope| {
        [0, 1, 2, 3].map(|writer| scope.spawn(move || race(writer))).map(|w| w.join().unwrap())
    })
    .iter()
    .sum();
    assert_eq!((wins, query(server, "").len()), (ROUNDS, 2 * ROUNDS));
}
