//! No tenant can hurt another, and memory follows use. `cargo bench --bench tenants` has the loads
//! at full size, with their timing.

mod answers;
mod history;
mod quotas;
mod residency;
mod shares;

use crate::support::*;

/// The server has 96 MiB, so a graph may take 48 and a tenant's share is 16.
const SMALL_SERVER: &str = "[Limits]\nMemoryMiB = 96\n";
const ALWAYS_IDLE: &str = "[Limits]\nIdleSeconds = 0\n";

fn metric(server: &Api, name: &str) -> u64 {
    let (text, start) = (server.get("/metrics").expect(200).text, format!("graphfeed_{name} "));
    text.lines().find_map(|line| line.strip_prefix(&start)).unwrap().parse().unwrap()
}

#[track_caller]
fn wait_until_none_is_resident(server: &Api) {
    wait_until("all have left memory", || metric(server, "resident_namespaces") == 0);
}

fn text(bytes: usize) -> Value {
    json!("x".repeat(bytes))
}

/// Tries to make a vertex of about this size.
fn put_large(api: &Api, bytes: usize) -> Reply {
    api.put("/vertex", json!({ "properties": { "p": text(bytes) } }))
}

/// The first answer that isn't a success.
#[track_caller]
fn first_refusal(request: impl FnMut() -> Reply) -> Reply {
    let mut replies = std::iter::repeat_with(request).take(2000);
    replies.find(|reply| reply.status >= 300).expect("nothing was refused")
}
