//! Makes random writes of every kind. Any of them may be refused, or meet a dead server.

use fastrand::Rng;

use super::{KEYS, LABELS, LANES, Run};
use crate::support::*;

/// What the server has acknowledged, and so must never lose.
#[derive(Default)]
pub struct Acknowledged {
    /// The cursor of each vertex that was created on its own, with its id.
    pub vertices: Vec<(String, Value)>,
    pub audit_receipts: Vec<Value>,
}

pub fn write(run: &Run, mut rng: Rng) -> Acknowledged {
    let mut acknowledged = Acknowledged::default();
    while run.is_writing() {
        let label = rng.choice(LABELS).unwrap();
        let key = rng.choice(KEYS).unwrap();
        let [id, other] = [(); 2].map(|()| rng.u32(0..40));
        let edge = json!({ "sourceVertex": id, "targetVertex": other, "edgePropertyId": "e", "label": label });
        let vertex = json!({ "label": label, "properties": { key: rng.u8(..) } });
        let (method, path, body) = match rng.u32(0..200) {
            0..40 => ("PUT", "/vertex".into(), vertex),
            40..70 => ("PUT", "/edge".into(), edge),
            70..100 => {
                ("PUT", format!("/graphelement/{id}/{key}"), json!({ "value": rng.u8(0..3) }))
            }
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
            158..162 => {
                ("POST", "/bulk/import".into(), json!({ "type": "vertex", "label": label }))
            }
            162..166 => ("PUT", "/vertices".into(), json!(vec![vertex; rng.usize(1..1500)])),
            166 => ("POST", "/analytics/degree".into(), json!({ "writeBack": key })),
            _ => {
                let events = json!(vec![
                    json!({ "event_type": "e", "lane": format!("lane{}", LANES - rng.usize(1..=2)) });
                    rng.usize(1..4)
                ]);
                let reply = run.server.try_send(
                    "POST",
                    "/api/v1/audit?agent_profile=all",
                    events.to_string(),
                );
                acknowledged.audit_receipts.extend(
                    reply.iter().flat_map(|reply| reply.json().as_array().unwrap().clone()),
                );
                continue;
            }
        };
        let Ok(reply) = run.tenant.try_send(method, &path, body.to_string()) else {
            run.pause(&mut rng, 20);
            continue;
        };
        assert!(
            reply.status < 300 || [404, 503].contains(&reply.status),
            "{method} {path}: {}",
            reply.text
        );
        if path == "/vertex" && reply.status == 201 {
            acknowledged.vertices.push((reply.cursor(), reply.json()["id"].clone()));
        }
        run.pause(&mut rng, 4);
    }
    acknowledged
}
