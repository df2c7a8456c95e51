//! What one opening, one change or one query costs, in the small and in the large.

use std::thread;
use std::time::{Duration, Instant};

use graphfeed::bench::grouped;

use crate::report::{MIB, Report};
use crate::stage::{Stage, Storage};
use crate::support::*;
use crate::timing::Percentiles;
use crate::view::View;

const MILLION: usize = 1_000_000;
const SMALL_GRAPH: usize = 10_000;
const ROUNDS: usize = 1000;
/// Two medians count as the same cost up to this ratio. The sizes differ by a hundred times or more.
const SAME_COST: f64 = 2.0;

const MOST_OPENING_MS: f64 = 2.0;
const OPEN_VIEWS: usize = 10_000;
const MOST_MIB_OF_OPEN_VIEWS: usize = 200;
/// The server gives freed memory back once a second.
const SETTLING_TIME: Duration = Duration::from_millis(2500);

const AROUND_NAME: &str = "MATCH (a {name: $start})-[r]-(b) RETURN a, r, b";
const AROUND_ID: &str = "MATCH (a)-[r]-(b) WHERE id(a) = $start RETURN a, r, b";
const WHOLE_GRAPH: &str = "MATCH (v) RETURN v UNION MATCH ()-[e]->() RETURN e";

pub fn opening(stage: &Stage) {
    println!(
        "  A view is a vertex, its edges and its neighbours: 17 elements on average. The time is\n  \
         from connecting until all of it has been read."
    );
    let [small, large] = [SMALL_GRAPH, MILLION].map(|elements| stage.server_with(elements));
    // The views stay open, so room is needed for them all.
    large.patch("/ns/default", json!({ "quota": { "viewStreams": 2 * OPEN_VIEWS } })).expect(200);
    let mut views = Vec::new();
    let mut open = |server: &Server, query, starts: &[Value]| {
        time(starts.len(), |round| {
            views.push(View::open(server, query, json!({ "start": starts[round] })))
        })
    };
    let within_bound = |times: Percentiles, small| {
        let bound = format!("p50 under {MOST_OPENING_MS} ms");
        same_cost(times, small, "with 10,000 elements").check(times.p50 < MOST_OPENING_MS, bound)
    };

    let (small_names, large_names) = (names(&small, ROUNDS + 1), names(&large, OPEN_VIEWS + 1));
    open(&small, AROUND_NAME, &small_names[..1]);
    let in_small = open(&small, AROUND_NAME, &small_names[1..]);
    let first = open(&large, AROUND_NAME, &large_names[..1]).max;
    let report = Report::default().note(format_args!("{first:.1} ms"));
    stage.print("the first by name, which builds the index", report);

    let before = settled_memory(&large);
    let in_large = open(&large, AROUND_NAME, &large_names[1..]);
    stage.print("by name, in a million elements", within_bound(in_large, in_small));
    let growth = settled_memory(&large).saturating_sub(before) / MIB;
    let figure = format!("{growth} MiB (under {MOST_MIB_OF_OPEN_VIEWS} MiB)");
    let report = Report::default().check(growth < MOST_MIB_OF_OPEN_VIEWS, figure);
    stage.print("10,000 of them, each with its stream", report);

    let ids = Vec::from_iter((0..ROUNDS).map(Value::from));
    let [in_small, in_large] = [&small, &large].map(|server| open(server, AROUND_ID, &ids));
    stage.print("by id, in a million elements", within_bound(in_large, in_small));
}

pub fn property_writes(stage: &Stage) {
    println!("  The time is from sending a write until its update has been read.");
    let server = stage.server_with(MILLION);
    let write = |query, key| {
        let mut view = View::open(&server, query, json!({ "ids": Vec::from_iter(0..10) }));
        time(ROUNDS, |round| {
            server.set(round as i64 % 10, key, json!(round));
            view.await_update();
        })
    };
    let in_ten = write("MATCH (v) WHERE id(v) IN $ids RETURN v", "a");
    stage.print("in a view of ten elements", Report::default().note(in_ten));
    stage.print("in a view of a million", same_cost(write(WHOLE_GRAPH, "b"), in_ten, "with ten"));
}

pub fn hub(stage: &Stage) {
    println!(
        "  The view has a match for each pair of a hub's spokes. A round adds a spoke's edge and\n  \
         removes it again, and reads both updates."
    );
    let rounds = |spokes: usize| {
        let server = stage.server(Storage::Volatile);
        let (hub, newcomer) = (server.vertex("hub"), server.vertex("spoke"));
        server.vertices("spoke", spokes);
        let edge = |spoke| json!({ "sourceVertex": 2 + spoke, "edgePropertyId": "at", "targetVertex": hub });
        server.put("/edges", (0..spokes).map(edge).collect()).expect(200);
        let query = "MATCH (a:spoke)-[r:at]->(h:hub)<-[s:at]-(b:spoke) RETURN a, r, h, s, b";
        let mut view = View::open(&server, query, json!({}));
        time(ROUNDS, |_| {
            let edge = server.edge(newcomer, "at", hub);
            view.await_update();
            server.delete(&format!("/graphelement/{edge}")).expect(204);
            view.await_update();
        })
    };
    let with_ten = rounds(10);
    stage.print("at a hub of ten spokes", Report::default().note(with_ten));
    stage.print("at a hub of 100,000", same_cost(rounds(100_000), with_ten, "with ten"));
}

pub fn queries(stage: &Stage) {
    let [small, large] = [SMALL_GRAPH, MILLION].map(|elements| stage.server_with(elements));
    let [in_small, in_large] = [&small, &large].map(|server| {
        let names = names(server, ROUNDS + 1);
        let ask = |round: usize| {
            let question = json!({ "query": AROUND_NAME, "params": { "start": names[round] } });
            server.post("/query", question).expect(200);
        };
        // This builds the index.
        ask(ROUNDS);
        time(ROUNDS, ask)
    });
    let report = same_cost(in_large, in_small, "with 10,000 elements");
    stage.print("a neighbourhood, in a million elements", report);

    for (what, method, path) in [
        ("all of a million elements", "POST", "/query"),
        ("the same by GET /graph", "GET", "/graph"),
    ] {
        let mut bytes = 0;
        let took = time(1, |_| bytes = large.send(method, path, "").expect(200).text.len()).max;
        let rate = grouped((MILLION as f64 / took * 1e3) as u64);
        let figures = format!("{took:.0} ms, {} MiB, {rate} elements/s", bytes / MIB);
        stage.print(what, Report::default().note(figures));
    }
}

fn time(rounds: usize, mut step: impl FnMut(usize)) -> Percentiles {
    let round = |round| {
        let start = Instant::now();
        step(round);
        start.elapsed().as_secs_f64() * 1e3
    };
    Percentiles::of((0..rounds).map(round).collect())
}

fn same_cost(large: Percentiles, small: Percentiles, whose: &str) -> Report {
    let ratio = large.p50 / small.p50;
    let figure = format!("{ratio:.2}x the p50 {whose} (at most {SAME_COST}x)");
    Report::default().note(large).check(ratio <= SAME_COST, figure)
}

/// The names of the first vertices.
fn names(api: &Api, count: usize) -> Vec<Value> {
    let found = api.post("/graphelements/get", (0..count).collect()).expect(200).json();
    let elements = found["elements"].as_array().unwrap();
    elements.iter().map(|vertex| vertex["properties"]["name"].clone()).collect()
}

fn settled_memory(server: &Server) -> usize {
    thread::sleep(SETTLING_TIME);
    server.resident_memory()
}
