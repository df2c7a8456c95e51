//! Catch-up from disk, on both feeds.

use std::process::Stdio;
use std::time::Instant;

use crate::support::*;
use crate::{Download, data, report_latency, timed};

pub fn history() {
    for size in [100_000, 1_000_000] {
        let (mut server, mut rng) =
            (Server::single("[ChangeFeed]\nHistoryEvents = 1000000"), fastrand::Rng::with_seed(2));
        for _ in 0..size / 100 {
            server.put("/vertices", (0..100).map(|_| data::vertex(&mut rng)).collect()).expect(200);
        }
        server.crash_and_resume();
        timed("replay from disk", size, || {
            Download::start(&server, "/changefeed?since=0").count("\ndata: ", size)
        });
        timed("pages of 1,000 from disk", size, || {
            (0..size).step_by(1000).for_each(|since| {
                drop(server.get(&format!("/changefeed/events?since={since}")).expect(200))
            });
        });
        timed("graphfeed tail", size, || {
            let flags =
                ["tail", "--since", "0", "--count", &size.to_string(), "--url", &server.url("")];
            assert!(server.command().args(flags).stdout(Stdio::null()).status().unwrap().success());
        });
        resume(&server, "resume 5 back", &format!("/changefeed?since={}", size - 5), 5);
    }
}

pub fn audit() {
    let lanes = ["a", "b", "c", "rare"]
        .map(|lane| format!("[[Audit.Lanes]]\nName = \"{lane}\"\nUuid = \"lane_{lane}\"\n"))
        .concat();
    let profiles = "[Audit]\nDefaultProfile = \"all\"\n[[Audit.Profiles]]\nName = \"all\"\nRead = [\"*\"]\nWrite = [\"*\"]\n\
                    [[Audit.Profiles]]\nName = \"rare\"\nRead = [\"rare\"]\n";
    for size in [100_000, 1_000_000] {
        let (mut server, mut rng) =
            (Server::single(&format!("{profiles}{lanes}")), fastrand::Rng::with_seed(3));
        let mut event = |index: usize| {
            let lane = if index.is_multiple_of(size / 10) {
                "rare"
            } else {
                rng.choice(["a", "b", "c"]).unwrap()
            };
            json!({ "event_type": "sr_updated", "lane": lane, "sr_id": format!("sr_{}", rng.u32(..100_000)), "details": { "key": data::word(&mut rng) } })
        };
        let bodies = Vec::from_iter(
            (0..size)
                .step_by(500)
                .map(|start| Value::from_iter((start..start + 500).map(&mut event)).to_string()),
        );
        timed("append, 500 at a time", size, || {
            bodies
                .into_iter()
                .for_each(|body| drop(server.send("POST", "/api/v1/audit", body).expect(201)))
        });
        server.crash_and_resume();
        timed("replay", size, || {
            Download::start(&server, "/api/v1/feed?since_seq=0").count("\ndata: ", size)
        });
        timed("pages of 1,000", size, || {
            (0..size).step_by(1000).for_each(|since| {
                drop(server.get(&format!("/api/v1/audit?since_seq={since}")).expect(200))
            });
        });
        resume(&server, "resume 5 back", &format!("/api/v1/feed?since_seq={}", size - 5), 5);
        resume(
            &server,
            "a lane with 10 events, from 0",
            "/api/v1/feed?since_seq=0&agent_profile=rare",
            10,
        );
    }
}

fn resume(server: &Server, what: &str, path: &str, events: usize) {
    let once = |_| {
        let start = Instant::now();
        Download::start(server, path).count("\ndata: ", events);
        start.elapsed().as_secs_f64() * 1e3
    };
    report_latency(what, (0..200).map(once).collect());
}
