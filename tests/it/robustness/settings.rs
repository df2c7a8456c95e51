//! The names that a run uses, and its servers' settings.

use std::time::Duration;

use fastrand::Rng;

use crate::support::*;
use crate::tokens::SECRET;

/// Two tenants share these, so one is always free.
pub const NAMES: [&str; 3] = ["x", "y", "z"];
pub const LABELS: [&str; 3] = ["a", "b", "c"];
pub const KEYS: [&str; 3] = ["k", "l", "m"];
/// These lanes take plain appends and peers' events. Each later lane audits one tenant.
pub const SHARED_LANES: [usize; 2] = [0, 1];
/// The profiles of the audit readers.
pub const PROFILES: [&str; 2] = ["all", "even"];
pub const ADMIN_KEY: &str = "admin";
pub const PEER_KEY: &str = "peer";

pub struct Settings {
    pub lanes: usize,
    history_events: usize,
    peer_url: String,
}

impl Settings {
    pub fn random(rng: &mut Rng, length: Duration, peer_url: String) -> Self {
        let history_events = rng.choice([0, 500, 50_000]).unwrap();
        Self { lanes: 16 + length.as_secs() as usize, history_events, peer_url }
    }

    pub fn config(&self, is_enabled: bool) -> String {
        format!("{}{}", self.config_without_peer(is_enabled), pulling_from(&self.peer_url))
    }

    pub fn config_without_peer(&self, is_enabled: bool) -> String {
        let uuids = |step| Vec::from_iter((0..self.lanes).step_by(step).map(|n| n.to_string()));
        format!(
            "[ChangeFeed]\nEnabled = {is_enabled}\nHistoryEvents = {}\nBufferSize = 48\n\
             SubscriberQueueSize = 8\nKeepAliveSeconds = 1\n[Limits]\nIdleSeconds = 0\n\
             [Security]\nApiKey = {ADMIN_KEY:?}\nJwtSecret = {SECRET:?}\n{}\
             [Audit]\nLiveEnabled = {is_enabled}\nPingSeconds = 1\n{}\
             [[Audit.Profiles]]\nName = \"even\"\nRead = {:?}\n\
             [[Audit.Profiles]]\nName = \"shared\"\nRead = {shared:?}\nWrite = {shared:?}\n",
            self.history_events,
            key_entry(PEER_KEY, "peer", &[], &["shared"]),
            lanes_and_profile_all(self.lanes),
            uuids(2),
            shared = SHARED_LANES.map(|lane| lane.to_string()),
        )
    }
}

pub fn lanes_and_profile_all(lanes: usize) -> String {
    let entry = |lane| format!("[[Audit.Lanes]]\nName = \"lane{lane}\"\nUuid = \"{lane}\"\n");
    String::from_iter((0..lanes).map(entry))
        + "[[Audit.Profiles]]\nName = \"all\"\nRead = [\"*\"]\nWrite = [\"*\"]\n"
}

pub fn pulling_from(url: &str) -> String {
    format!("[[Audit.Peers]]\nUrl = {url:?}\nPullSeconds = 1\n")
}

pub fn lane_of(audit_event: &Value) -> usize {
    audit_event["lane_uuid"].as_str().unwrap().parse().unwrap()
}

pub fn profile_reads(profile: &str, audit_event: &Value) -> bool {
    profile == "all" || lane_of(audit_event).is_multiple_of(2)
}
