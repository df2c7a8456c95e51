//! Writers that race make no twin, and lose no update.

use super::*;
use crate::support::services::{Postgres, new_database};

const WRITERS: usize = 8;
const INCREMENTS: u64 = 50;

fn race(nodes: &[Server]) {
    std::thread::scope(|scope| {
        for node in nodes.iter().cycle().take(WRITERS) {
            scope.spawn(move || (0..INCREMENTS).for_each(|round| increment(node, round)));
        }
    });
    let graph = nodes[0].read("/graph");
    assert_eq!(graph["vertices"].as_array().unwrap().len() as u64, 1 + INCREMENTS);
    assert_eq!(graph["edges"].as_array().unwrap().len() as u64, INCREMENTS);
    assert_eq!(properties(&nodes[0], 0)["count"], WRITERS as u64 * INCREMENTS);
}

fn increment(api: &Api, round: u64) {
    let ids = transact(
        api,
        json!([
            { "op": "merge", "as": "counter", "element": { "properties": { "name": "counter" } } },
            { "op": "merge", "as": "round", "element": { "properties": { "round": round } } },
            { "op": "merge", "element": { "edgePropertyId": "has", "sourceVertex": "counter", "targetVertex": "round" } },
        ]),
    );
    loop {
        let seen = properties(api, ids[0])["count"].take();
        let next = seen.as_u64().unwrap_or(0) + 1;
        let update = json!([{ "op": "update", "element": ids[0], "expect": { "count": seen }, "set": { "count": next } }]);
        match api.post("/transaction", update) {
            lost if lost.status == 412 => {}
            won => return drop(won.expect(200)),
        }
    }
}

#[test]
fn on_one_server() {
    race(&[Server::start()]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn across_nodes_where_keys_hold_too() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let nodes = Server::nodes::<3>("", &database);
    race(&nodes);
    super::repeats::race_one_key(&nodes);
}
