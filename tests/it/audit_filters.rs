//! Each filter of the audit log gives what a plain pass over all events would.

use chrono::DateTime;

use crate::audit::{LANES, query, query_backwards};
use crate::peers::foreign;
use crate::support::*;

const FIELDS: [&str; 4] = ["sr_id", "target_id", "event_type", "actor_profile"];

fn time(second: usize) -> String {
    DateTime::from_timestamp(1_700_000_000 + second as i64, 0)
        .unwrap()
        .to_rfc3339()
        .replace("+00:00", "Z")
}

fn many_lanes(count: usize) -> String {
    let lane = |number| format!("[[Audit.Lanes]]\nName = \"l{number}\"\nUuid = \"u{number}\"\n");
    let profile = |name: &str, lanes: &str| {
        format!("[[Audit.Profiles]]\nName = {name:?}\nRead = {lanes}\nWrite = {lanes}\n")
    };
    let profiles = profile("all", r#"["*"]"#) + &profile("two", r#"["l0", "l1"]"#);
    (0..count).map(lane).collect::<String>() + &profiles
}

#[test]
fn filters_agree_with_a_plain_pass_in_both_directions() {
    let (server, mut random) = (Server::with(&many_lanes(40)), fastrand::Rng::with_seed(1));
    let events = Vec::from_iter((0..20_000).map(|number| {
        let mut event = foreign(number, &format!("u{}", random.usize(..40)));
        // The times rise, but for a few stragglers and a late backlog of the first ones.
        let second = match number {
            _ if number % 3001 == 0 => random.usize(..20_000),
            18_500..19_000 => number - 18_500,
            _ => number,
        };
        event["timestamp"] = json!(time(second));
        FIELDS.iter().for_each(|name| event[name] = json!(format!("v{}", random.usize(..5))));
        event
    }));
    server.post("/api/v1/sync/push?agent_profile=all", json!(events)).expect(200);

    for profile in ["all", "two"] {
        let all = query(&server, &format!("agent_profile={profile}&limit=10000"));
        for round in 0..40 {
            let since = [0, random.usize(..20_000)][round % 2];
            let (since, until) = (time(since), time(since + [100, 300, 9000][round % 3]));
            let mut filters = vec![("since_time", since), ("until_time", until)];
            filters.extend(FIELDS.map(|name| (name, format!("v{}", random.usize(..6)))));
            filters.push(("lane", format!("l{}", random.usize(..3))));
            filters.retain(|(name, _)| {
                random.usize(..if name.ends_with("time") { 2 } else { 3 }) == 0
            });
            let holds = |event: &&Value| {
                filters.iter().all(|(name, value)| match *name {
                    "since_time" => event["timestamp"].as_str() >= Some(value),
                    "until_time" => event["timestamp"].as_str() < Some(value),
                    name => event[name] == *value,
                })
            };
            let expected = Vec::from_iter(all.iter().filter(holds).map(seq));
            let filters =
                String::from_iter(filters.iter().map(|(name, it)| format!("&{name}={it}")));
            let text = format!("agent_profile={profile}{filters}");
            assert!(seqs(&query(&server, &text)) == expected, "{text}");
            let backwards = seqs(&query_backwards(&server, &text));
            assert!(backwards.iter().rev().eq(&expected), "{text} backwards");
        }
    }
}

/// SQLite indexes events 256 at a time, so these appends end before, at and after such a point.
#[test]
fn the_newest_events_are_found_and_erased_wherever_the_log_ends() {
    let (server, mut head) = (Server::single(LANES), 0);
    let event = json!({ "lane": "sales", "event_type": "e", "sr_id": "s", "target_id": "t" });
    for count in [1, 254, 1, 1, 300, 210, 1, 700] {
        server.post("/api/v1/audit", json!(vec![&event; count])).expect(201);
        head += count as u64;
        for filter in ["", "sr_id=s", "target_id=t&event_type=e", "since_time=2020-01-01"] {
            let filter = format!("lane=sales&{filter}");
            assert!(seqs(&query(&server, &filter)).into_iter().eq(1..=head), "{head}: {filter}");
            let backwards = seqs(&query_backwards(&server, &filter));
            assert!(backwards.into_iter().eq((1..=head).rev()), "{head}: {filter}");
        }
    }
    server.delete("/api/v1/audit?lane=sales").expect(200);
    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    let oldest = database.query_row("SELECT MIN(seq) FROM audit", [], |row| row.get::<_, i64>(0));
    assert_eq!(oldest.unwrap() as u64, head + 1);
}

#[test]
fn a_stream_takes_the_filters_on_fields_live_and_in_its_replay() {
    let mut server = Server::with(LANES);
    let filter = "lane=sales&target_id=a%00%22&event_type=kept";
    let mut live = server.stream(&format!("/api/v1/feed?{filter}"));
    let event = |lane, event_type, target: &str| {
        let details = json!({ "target_id": "a\0\"", "event_type": "kept" });
        json!({ "lane": lane, "event_type": event_type, "target_id": target, "details": details })
    };
    let events = [
        event("sales", "kept", "a\0\""),
        event("lane_aaaa11111", "kept", "a\0\""),
        event("sales", "other", "a\0\""),
        event("sales", "kept", "a"),
        event("sales", "kept", "a\0\""),
    ];
    server.post("/api/v1/audit", json!(events)).expect(201);
    let sent = live.events(2);
    assert_eq!(seqs(&sent), [1, 5]);
    server.crash_and_resume();
    assert_eq!(server.stream(&format!("/api/v1/feed?since_seq=0&{filter}")).until_marker(), sent);
    assert_eq!(query(&server, filter), sent);
    server.get("/api/v1/feed?since_time=2026-01-01").invalid("no `since_time`");
    server.get("/api/v1/feed?order=desc").invalid("no `order`");
    let status = |query: &str| Stream::open(&server, &format!("/api/v1/feed?{query}")).err();
    assert_eq!(status("order=asc"), None);
    for name in ["since_time", "until_time", "before_seq"] {
        assert_eq!(status(&format!("{name}=asc")), Some(400), "{name}");
    }
}

#[test]
fn times_may_be_dates_or_have_an_offset() {
    let server = Server::start();
    server.post("/api/v1/sync/push", json!([foreign(1, "lane_default")])).expect(200);
    for (filter, count) in [
        ("since_time=2026-01-01", 1),
        ("until_time=2026-01-01", 0),
        ("until_time=2026-01-01T01:00:00.001%2B01:00", 1),
        ("since_time=2026-01-01T01:00:00.001%2B01:00", 0),
        ("since_time=2027-01-01&until_time=2025-01-01", 0),
    ] {
        assert_eq!(query(&server, filter).len(), count, "{filter}");
    }
    server.get("/api/v1/audit?since_time=2026-01-01T01:00:00+01:00").invalid("%2B");
    server.get("/api/v1/audit?until_time=yesterday").invalid("`until_time`");
}
