//! Writes that an application can trust: transactions, idempotency keys and checks of ids.

mod ids;
mod operations;
mod races;
mod repeats;

use crate::support::*;

fn person(email: &str) -> Value {
    json!({ "label": "person", "properties": { "email": email } })
}

/// The ids of a transaction that must succeed.
#[track_caller]
fn transact(api: &Api, operations: Value) -> Vec<i64> {
    serde_json::from_value(api.post("/transaction", operations).expect(200).json()["ids"].take())
        .unwrap()
}

#[track_caller]
fn properties(api: &Api, id: i64) -> Value {
    api.read(&format!("/graphelement/{id}"))["properties"].take()
}
