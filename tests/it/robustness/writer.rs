//! Makes random graph writes of every kind. Any of them may be refused, or meet a dead server.
//!
//! Each write has a token of its own, whose subject the audit log records. So the log tells which
//! events are one transaction, even if the answer to its write was lost.

use std::fmt;
use std::ops::Range;
use std::time::Instant;

use fastrand::Rng;

use super::run::Run;
use super::settings::{KEYS, LABELS, NAMES};
use super::tally::Happening;
use crate::support::*;
use crate::tokens::{claims, hs256};

#[derive(Debug)]
pub struct Write {
    pub name: &'static str,
    pub during: Range<Instant>,
    pub request: Request,
    pub outcome: Outcome,
}

pub struct Request {
    pub path: String,
    pub body: String,
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {:.200}", self.path, self.body)
    }
}

#[derive(Debug)]
pub enum Outcome {
    /// `created` has the ids in the answer.
    Acknowledged {
        cursor: String,
        created: Vec<Value>,
    },
    Refused,
    InDoubt,
}

/// Uses all names all the time, whether or not a tenant has them.
pub fn write(run: &Run, node: usize, mut rng: Rng) {
    let _guard = run.abandon_on_panic();
    while run.is_writing() {
        let (name, (method, path, body)) = (rng.choice(NAMES).unwrap(), random_write(&mut rng));
        let Some(reply) = send(run, node, name, method, &path, body.to_string()) else {
            run.pause(&mut rng, 20);
            continue;
        };
        let is_expected = reply.status < 300 || [404, 503].contains(&reply.status);
        assert!(is_expected, "{method} {path}: {}", reply.text);
        run.pause(&mut rng, 4);
    }
}

/// Sends one write, and records it in the run.
pub fn send(
    run: &Run,
    node: usize,
    name: &'static str,
    method: &str,
    path: &str,
    body: String,
) -> Option<Reply> {
    let (subject, mut claims) = (uuid::Uuid::new_v4(), claims(3600, "admin", &["*"]));
    claims["sub"] = json!(subject.to_string());
    let (client, start) = (run.client(node, &hs256(claims)).ns(name), Instant::now());
    let reply = client.try_send(method, path, body.as_str()).ok();
    let (during, request) = (start..Instant::now(), Request { path: path.into(), body });
    let outcome = match &reply {
        Some(reply) if reply.status < 300 => {
            run.tally.add(Happening::WriteAcknowledged);
            let created = match path {
                "/vertex" | "/edge" => vec![reply.json()["id"].clone()],
                "/vertices" | "/edges" => reply.json().as_array().unwrap().clone(),
                _ => Vec::new(),
            };
            Outcome::Acknowledged { cursor: reply.cursor(), created }
        }
        Some(reply) if reply.json()["title"] != "Commit in doubt" => Outcome::Refused,
        _ => Outcome::InDoubt,
    };
    run.writes.lock().insert(format!("oauth:{subject}"), Write { name, during, request, outcome });
    reply
}

/// A write that must succeed. Returns the cursor after it.
pub fn add_vertices(run: &Run, node: usize, name: &'static str, count: usize) -> String {
    let body = json!(vec![json!({ "label": LABELS[0] }); count]).to_string();
    send(run, node, name, "PUT", "/vertices", body).unwrap().expect(200).cursor()
}

/// A write that must succeed, and that a view sends in several frames.
pub fn add_large_vertices(run: &Run, node: usize, name: &'static str) {
    let properties = json!({ KEYS[0]: 1, "text": "é\n".repeat(150_000) });
    let body = json!(vec![json!({ "label": LABELS[0], "properties": properties }); 3]).to_string();
    send(run, node, name, "PUT", "/vertices", body).unwrap().expect(200);
}

fn random_write(rng: &mut Rng) -> (&'static str, String, Value) {
    let label = rng.choice(LABELS).unwrap();
    let key = rng.choice(KEYS).unwrap();
    let [id, other] = [(); 2].map(|()| rng.u32(0..40));
    let edge =
        json!({ "sourceVertex": id, "targetVertex": other, "edgePropertyId": "e", "label": label });
    let vertex = json!({ "label": label, "properties": { key: rng.u8(..) } });
    match rng.u32(0..167) {
        0..40 => ("PUT", "/vertex".into(), vertex),
        40..70 => ("PUT", "/edge".into(), edge),
        70..100 => ("PUT", format!("/graphelement/{id}/{key}"), json!({ "value": rng.u8(0..3) })),
        100..115 => ("DELETE", format!("/graphelement/{id}/{key}"), Value::Null),
        115..125 => ("DELETE", format!("/graphelement/{id}"), Value::Null),
        125..130 => ("DELETE", "/graphelements".into(), json!([id, other])),
        130..138 => (
            "PUT",
            format!("/graphelement/{id}/embedding/e"),
            json!({ "vector": [other], "model": key }),
        ),
        138..143 => ("DELETE", format!("/graphelement/{id}/embedding/e"), Value::Null),
        143..150 => ("PUT", "/edges".into(), json!([edge, edge])),
        150..158 => {
            let set = json!({ "graphElementId": id, "propertyId": key, "value": other });
            (
                "PUT",
                "/graphelements/properties".into(),
                json!([set, { "graphElementId": other, "propertyId": key, "remove": true }]),
            )
        }
        158..162 => ("POST", "/bulk/import".into(), json!({ "type": "vertex", "label": label })),
        162..166 => ("PUT", "/vertices".into(), json!(vec![vertex; rng.usize(1..1500)])),
        _ => ("POST", "/analytics/degree".into(), json!({ "writeBack": key })),
    }
}
