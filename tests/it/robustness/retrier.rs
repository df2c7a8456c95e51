//! Sends each write with an `Idempotency-Key`, and repeats it blindly, on any node.
//!
//! These writes go to the namespace `default`, which nothing else changes. Each one creates a
//! *receipt*, which is a vertex that holds its key. So the graph shows how often it was applied.

use fastrand::Rng;

use super::disturber::Disturbance;
use super::run::Run;
use super::tally::Happening;
use crate::support::*;

/// There are fewer of these than retriers, so that their increments race.
const COUNTERS: [&str; 2] = ["left", "right"];
/// How many of its latest writes a retrier may go back to.
const RECENT_WRITES: usize = 100;

pub struct KeyedWrite {
    pub key: String,
    pub answers: Vec<Answer>,
}

/// A success, or the refusal of an `expect`.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub era: usize,
    pub status: u16,
    pub body: Value,
    pub cursor: String,
}

struct Retried {
    write: KeyedWrite,
    request: (&'static str, &'static str, Value),
    /// How many kills there had been when it was first answered.
    kills: usize,
}

pub fn write(run: &Run, mut rng: Rng) -> Vec<KeyedWrite> {
    let _guard = run.abandon_on_panic();
    let kills = || run.tally.count(Happening::Disturbed(Disturbance::Kill));
    let (mut made, mut refused) = (Vec::<Retried>::new(), Vec::new());
    while run.is_writing() {
        run.pause(&mut rng, 20);
        let recent = made.len().saturating_sub(RECENT_WRITES)..made.len();
        let mut retried = if !recent.is_empty() && rng.bool() {
            made.remove(rng.usize(recent))
        } else {
            let key = uuid::Uuid::new_v4().to_string();
            let Some(request) = random_request(run, &key, &mut rng) else { continue };
            Retried { write: KeyedWrite { key, answers: Vec::new() }, request, kills: 0 }
        };
        let answer = send_until_answered(run, &retried, &mut rng);
        match retried.write.answers.last() {
            Some(last) if last.era == answer.era && retried.kills < kills() => {
                run.tally.add(Happening::RepeatedAfterKill);
            }
            Some(last) if last.era == answer.era => {}
            _ => retried.kills = kills(),
        }
        let is_refused = answer.status == 412;
        retried.write.answers.push(answer);
        // A refusal leaves the key free, so a later repeat could rightly get another answer.
        if is_refused {
            run.tally.add(Happening::IncrementLostRace);
            refused.push(retried);
        } else {
            made.push(retried);
        }
    }
    made.into_iter().chain(refused).map(|retried| retried.write).collect()
}

fn send_until_answered(run: &Run, retried: &Retried, rng: &mut Rng) -> Answer {
    let (method, path, body) = &retried.request;
    loop {
        let (era, node) = (run.era(), rng.choice(&run.nodes).unwrap());
        let client = node.header("Idempotency-Key", &retried.write.key);
        match client.try_send(method, path, body.to_string()) {
            // An answer that overlaps a restore could be from either side of it.
            Ok(reply) if reply.status != 503 && run.era() == era => {
                assert!(reply.status < 300 || reply.status == 412, "{body}: {}", reply.text);
                let (status, body, cursor) = (reply.status, reply.json(), reply.cursor());
                return Answer { era, status, body, cursor };
            }
            _ => run.tally.add(Happening::RetriedWithoutAnswer),
        }
        run.pause(rng, 20);
    }
}

/// `None` if the counter couldn't be read.
fn random_request(
    run: &Run,
    key: &str,
    rng: &mut Rng,
) -> Option<(&'static str, &'static str, Value)> {
    let mut receipt = json!({ "label": "receipt", "properties": { "key": key } });
    match rng.u32(0..6) {
        0 => return Some(("PUT", "/vertex", receipt)),
        1 => {
            receipt["type"] = json!("vertex");
            return Some(("POST", "/bulk/import", receipt));
        }
        _ => {}
    }
    let name = rng.choice(COUNTERS).unwrap();
    let question =
        json!({ "query": "MATCH (c:counter {name: $name}) RETURN c", "params": { "name": name } });
    let node = rng.choice(&run.nodes).unwrap();
    let reply = node.try_send("POST", "/query", question.to_string()).ok();
    let found = reply.filter(|reply| reply.status != 503)?.expect(200).json();
    let old = &found["vertices"][0]["properties"]["count"];
    let new = old.as_u64().unwrap_or(0) + 1;
    // This gives another retrier the time to get there first.
    run.pause(rng, 10);
    let counter = json!({ "label": "counter", "properties": { "name": name } });
    let operations = json!([
        { "op": "create", "element": receipt, "set": { "counter": name, "count": new } },
        { "op": "merge", "element": counter, "expect": { "count": old }, "set": { "count": new } },
    ]);
    Some(("POST", "/transaction", operations))
}
