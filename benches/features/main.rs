//! Times each feature through the interface that users call, at a usual size and at ten times
//! that: `cargo bench --bench features [-- GROUP…]`. Linux only.

#[path = "../../tests/it/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

#[path = "../compare/process.rs"]
#[allow(dead_code, reason = "the comparison uses the rest")]
mod process;

mod audit_filters;
mod clients;
mod cluster;
mod csv;
mod data;
mod databases;
mod download;
mod graph;
mod replay;
mod shop;
mod source;
mod tenants;
mod timing;
mod transactions;

use std::process::Command;
use std::time::{Duration, Instant};

use download::Download;
use support::*;
use timing::Percentiles;

const GROUPS: [(&str, fn()); 14] = [
    ("graph", graph::run),
    ("transactions", transactions::run),
    ("csv", csv::run),
    ("clients", clients::run),
    ("history", replay::history),
    ("audit", replay::audit),
    ("filters", audit_filters::run),
    ("namespaces", tenants::many_namespaces),
    ("requests", tenants::requests),
    ("storm", tenants::storm),
    ("isolation", tenants::isolation),
    ("cluster", cluster::run),
    ("databases", databases::run),
    ("source", source::run),
];

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    for (name, run) in GROUPS {
        if arguments.len() == 1 || arguments.iter().any(|argument| argument == name) {
            println!("\n{name}");
            run();
        }
    }
}

fn report(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<58}{figure}");
}

/// Reports the time, and the rate of `items`.
fn timed<T>(what: &str, items: usize, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let outcome = work();
    report_time(what, items, start.elapsed());
    outcome
}

fn report_time(what: &str, items: usize, time: Duration) {
    let seconds = time.as_secs_f64();
    report(
        what,
        format_args!("{items:>9} {:>10.1} ms {:>12.0}/s", seconds * 1e3, items as f64 / seconds),
    );
}

fn report_latency(what: &str, milliseconds: Vec<f64>) {
    report(what, Percentiles::of(milliseconds));
}

/// Runs `graphfeed bench` for three seconds.
fn bench(server: &Server, key: &str, flags: &str) -> Value {
    bench_with(
        server.command().env("GRAPHFEED_API_KEY", key),
        server,
        &format!("--seconds 3 {flags}"),
    )
}

fn bench_with(graphfeed: &mut Command, server: &Server, flags: &str) -> Value {
    graphfeed.args(["bench", "--json", "--url", &server.url("")]).args(flags.split(' '));
    serde_json::from_str(&services::run(graphfeed)).unwrap()
}

fn report_bench(what: &str, result: &Value) {
    let [commits, deliveries] =
        ["commitsPerSecond", "deliveriesPerSecond"].map(|name| result[name].as_f64().unwrap());
    report(
        what,
        format_args!(
            "{commits:.0} commits/s, {deliveries:.0} deliveries/s, {} resyncs",
            result["resyncs"]
        ),
    );
}
