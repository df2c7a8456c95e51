//! Times each feature through the interface that users call, at a usual size and at ten times
//! that: `cargo bench --bench features [-- GROUP…]`. Linux only.

#[path = "../../tests/it/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

mod cluster;
mod data;
mod graph;
mod replay;
mod tenants;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use support::*;

const GROUPS: [(&str, fn()); 8] = [
    ("graph", graph::run),
    ("history", replay::history),
    ("audit", replay::audit),
    ("namespaces", tenants::many_namespaces),
    ("requests", tenants::requests),
    ("storm", tenants::storm),
    ("isolation", tenants::isolation),
    ("cluster", cluster::run),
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
    let seconds = start.elapsed().as_secs_f64();
    report(
        what,
        format_args!("{items:>9} {:>10.1} ms {:>12.0}/s", seconds * 1e3, items as f64 / seconds),
    );
    outcome
}

fn report_latency(what: &str, mut milliseconds: Vec<f64>) {
    milliseconds.sort_by(f64::total_cmp);
    let [p50, p99, max] = [0.5, 0.99, 1.0]
        .map(|share| milliseconds[((milliseconds.len() - 1) as f64 * share) as usize]);
    report(
        what,
        format_args!(
            "p50 {p50:.2} ms, p99 {p99:.2} ms, max {max:.2} ms ({} samples)",
            milliseconds.len()
        ),
    );
}

/// A response that is only counted, so that the reader isn't what is timed.
struct Download(TcpStream);

impl Download {
    fn start(api: &Api, path: &str) -> Self {
        let mut socket = TcpStream::connect(&api.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        Self(socket)
    }

    /// Reads until `word` has come this many times.
    fn count(&mut self, word: &str, times: usize) {
        let (mut buffer, mut kept, mut found) =
            (vec![0; if times > 100 { 1 << 20 } else { 4096 }], 0, 0);
        while found < times {
            let read = self.0.read(&mut buffer[kept..]).unwrap();
            assert!(read > 0, "{found} of {times} came");
            let filled = kept + read;
            found += memchr::memmem::find_iter(&buffer[..filled], word).count();
            kept = filled.min(word.len() - 1);
            buffer.copy_within(filled - kept..filled, 0);
        }
    }
}

/// Runs `graphfeed bench` for three seconds.
fn bench(server: &Server, key: &str, flags: &str) -> Value {
    let mut command = server.command();
    command
        .args(["bench", "--json", "--seconds", "3", "--url", &server.url("")])
        .args(flags.split(' '));
    serde_json::from_str(&services::run(command.env("GRAPHFEED_API_KEY", key))).unwrap()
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
