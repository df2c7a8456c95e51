//! Random filters, and the events that they let through.

use fastrand::Rng;

use super::settings::{KEYS, LABELS};
use crate::support::*;

/// A random filter: for each parameter, the event's field and the values allowed.
#[derive(Default)]
pub struct Filter(Vec<(&'static str, &'static str, Vec<Value>)>);

impl Filter {
    pub fn random(rng: &mut Rng) -> Self {
        let kinds = [
            "vertexCreated",
            "vertexRemoved",
            "edgeCreated",
            "edgeRemoved",
            "propertySet",
            "propertyRemoved",
        ];
        let choices = [
            ("kinds", "kind", json!(kinds)),
            ("elements", "element", json!(["vertex", "edge"])),
            ("labels", "label", json!(LABELS)),
            ("keys", "key", json!(KEYS)),
            ("ids", "id", Value::from_iter(0..10)),
        ];
        let count = rng.usize(0..3);
        let chosen =
            rng.choose_multiple(choices, count).into_iter().map(|(parameter, field, values)| {
                let values = values.as_array().unwrap().clone();
                let count = rng.usize(1..values.len());
                (parameter, field, rng.choose_multiple(values, count))
            });
        Self(chosen.collect())
    }

    pub fn query(&self) -> String {
        let pairs = self.0.iter().flat_map(|(parameter, _, values)| {
            values.iter().map(move |value| format!("{parameter}={value}&"))
        });
        String::from_iter(pairs).replace('"', "")
    }

    pub fn wants(&self, event: &Value) -> bool {
        event["kind"] == "resync"
            || self.0.iter().all(|(_, field, values)| values.contains(&event[field]))
    }
}
