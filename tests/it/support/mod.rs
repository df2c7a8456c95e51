//! Starts servers, and calls them as a client would.

mod api;
mod server;
pub mod services;
mod stream;

use std::time::{Duration, Instant};

pub use api::*;
pub use serde_json::{Value, json};
pub use server::*;
pub use stream::*;

/// How long anything may take before a test gives up. No test asserts a speed.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// Settings with which a namespace leaves memory as soon as nobody uses it.
pub const ALWAYS_IDLE: &str = "[Limits]\nIdleSeconds = 0\n";

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn seqs(events: &[Value]) -> Vec<u64> {
    events.iter().map(seq).collect()
}

pub fn seq(event: &Value) -> u64 {
    event["seq"].as_u64().unwrap()
}

/// One field of each event.
pub fn field(events: &[Value], name: &str) -> Value {
    events.iter().map(|event| event[name].clone()).collect()
}

/// The event without the fields that differ from run to run.
pub fn content(event: &Value) -> Value {
    let mut event = event.clone();
    event.as_object_mut().unwrap().retain(|name, _| name != "seq" && name != "ts");
    event
}

pub fn seq_of_cursor(cursor: &str) -> u64 {
    cursor.rsplit(':').next().unwrap().parse().unwrap()
}

/// The cursor's epoch with another seq.
pub fn cursor_at(cursor: &str, seq: u64) -> String {
    format!("{}:{seq}", cursor.split_once(':').unwrap().0)
}

pub fn sha256(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}

/// A `[[Security.Keys]]` entry whose label is the key itself.
pub fn key_entry(key: &str, access: &str, namespaces: &[&str], profiles: &[&str]) -> String {
    let digest = sha256(key);
    format!(
        "[[Security.Keys]]\nLabel = {key:?}\nSha256 = {digest:?}\nAccess = {access:?}\n\
         Namespaces = {namespaces:?}\nProfiles = {profiles:?}\n"
    )
}
