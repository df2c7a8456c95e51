//! The events of the shared audit lanes: local ones, pushed ones, and those of a second server.
//! That server and the one under test pull from each other, so every event also comes back.

use std::collections::HashSet;

use fastrand::Rng;

use super::run::Run;
use super::settings::{PEER_KEY, SHARED_LANES, lanes_and_profile_all, pulling_from};
use crate::audit::query;
use crate::support::*;

/// The types of the events that reach the server under test by a pull, and by a push.
pub const PULLED: &str = "pulled_from_peer";
pub const PUSHED: &str = "pushed_by_peer";
const APPEND: &str = "/api/v1/audit?agent_profile=all";

pub struct Peer(Server);

impl Peer {
    pub fn prepare() -> Self {
        Self(Server::prepare_single(""))
    }

    pub fn url(&self) -> String {
        self.0.url("")
    }

    pub fn start(&mut self, other: &Api) {
        let (lanes, pulling) =
            (lanes_and_profile_all(SHARED_LANES.len()), pulling_from(&other.url("")));
        self.0.write_config(&format!("{lanes}{pulling}Key = {PEER_KEY:?}\n"));
        self.0.resume();
    }

    /// Returns what the server under test acknowledged: each `log_id`, with the `seq` if it gave
    /// one.
    pub fn append_and_push(&self, run: &Run, mut rng: Rng) -> Vec<Value> {
        let _guard = run.abandon_on_panic();
        let (mut receipts, mut pushes) = (Vec::new(), 0usize);
        while run.is_writing() {
            run.pause(&mut rng, 20);
            let node = run.node_for_writer(rng.usize(0..2));
            let (lane, count) = (rng.choice(SHARED_LANES).unwrap(), rng.usize(1..4));
            let own =
                |kind| json!(vec![json!({ "event_type": kind, "lane": lane.to_string() }); count]);
            match rng.u32(0..3) {
                0 => drop(self.0.post(APPEND, own(PULLED)).expect(201)),
                1 => {
                    let reply = succeeded(run.nodes[node].try_send(
                        "POST",
                        APPEND,
                        own("local").to_string(),
                    ));
                    receipts.extend(
                        reply.iter().flat_map(|reply| reply.json().as_array().unwrap().clone()),
                    );
                }
                _ => {
                    // Batches overlap, so most events are pushed more than once.
                    let events = Vec::from_iter((pushes..pushes + count).map(foreign_event));
                    pushes += 1;
                    let client = run.client(node, PEER_KEY);
                    let reply =
                        client.try_send("POST", "/api/v1/sync/push", json!(events).to_string());
                    if succeeded(reply).is_some() {
                        receipts.extend(
                            events.iter().map(|event| json!({ "log_id": event["log_id"] })),
                        );
                    }
                }
            }
        }
        receipts
    }

    /// Waits until each server has all the other's events, and returns the peer's log.
    pub fn settle(&self, other: &Api) -> Vec<Value> {
        let log = |api, profile| query(api, &format!("agent_profile={profile}&limit=10000"));
        let ids = |log: &[Value]| {
            HashSet::<Value>::from_iter(log.iter().map(|event| event["log_id"].clone()))
        };
        let mut own = Vec::new();
        wait_until("the peers have the same events", || {
            own = log(&self.0, "all");
            ids(&own) == ids(&log(other, "shared"))
        });
        own
    }
}

fn succeeded(reply: reqwest::Result<Reply>) -> Option<Reply> {
    let reply = reply.ok().filter(|reply| reply.status != 503)?;
    assert!(reply.status < 300, "{}", reply.text);
    Some(reply)
}

fn foreign_event(number: usize) -> Value {
    json!({
        "v": 1, "log_id": format!("log_{number:032x}"), "seq": number + 1, "origin_instance_id": "elsewhere",
        "timestamp": "2026-01-01T00:00:00Z", "event_type": PUSHED, "lane_uuid": SHARED_LANES[number % 2].to_string(),
    })
}
