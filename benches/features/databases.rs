//! Writes, beside the databases that people would otherwise use for them. It needs `taskset`,
//! Redis and PostgreSQL.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::process::Cores;
use crate::shop::scaled;
use crate::support::services::{self, Postgres, new_database};
use crate::support::*;
use crate::{bench_with, report};

/// The two sides of a comparison take this many turns of a second each, so that a slow minute of
/// the machine slows both.
const TURNS: usize = 5;

pub fn run() {
    single_appends();
    cluster_commits();
    growing_log();
}

/// Each function runs for about a second, and returns its rate.
fn compare_in_turns(what: &str, ours: impl Fn() -> f64, theirs: impl Fn() -> f64) {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..TURNS).map(|_| (ours(), theirs())).unzip();
    let mean = |rates: Vec<f64>| rates.iter().sum::<f64>() / TURNS as f64;
    compare(what, mean(ours), mean(theirs));
}

fn compare(what: &str, ours: f64, theirs: f64) {
    report(what, format_args!("{ours:.0}/s, {theirs:.0}/s: {:.2}x", ours / theirs));
}

fn on(core: &str, program: impl AsRef<std::ffi::OsStr>, flags: &str) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", core]).arg(program).args(flags.split_whitespace());
    command
}

/// The number that follows `start` in a tool's output.
fn figure(output: &str, start: &str) -> f64 {
    let rest = output.split_once(start).unwrap().1;
    rest.split([' ', '"']).next().unwrap().parse().unwrap()
}

fn commit_rate(load_cores: &str, server: &Server, flags: &str) -> f64 {
    let result =
        bench_with(&mut on(load_cores, binary(), ""), server, &format!("--seconds 1 {flags}"));
    result["commitsPerSecond"].as_f64().unwrap()
}

fn single_appends() {
    let cores = Cores::all().and_then(|all| all.one_each()).unwrap();
    let server = Server::prepare_single("").under(&["taskset", "-c", &cores.server]).started();
    let (directory, port) = (tempfile::tempdir().unwrap(), free_port());
    let flags = format!("--bind 127.0.0.1 --port {port} --appendonly yes --appendfsync always");
    let mut command = on(&cores.server, "redis-server", &flags);
    let mut redis = command.current_dir(&directory).stdout(Stdio::null()).spawn().unwrap();
    wait_until("Redis listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let flags = format!("-p {port} -c 16 -n 30000 --csv XADD log * event_type bench sr_id bench-0");
    compare_in_turns(
        "audit appends on one core, and Redis XADD",
        || commit_rate(&cores.load, &server, "--audit --subscribers 0"),
        || figure(&services::run(&mut on(&cores.load, "redis-benchmark", &flags)), "bench-0\",\""),
    );
    redis.kill().and_then(|()| redis.wait()).unwrap();
}

/// Compares the last twenty-fifth of the appends with the first.
fn growing_log() {
    const BATCH: usize = 500;
    let (server, size) = (Server::single(""), scaled(5_000_000));
    let event = |_| format!(r#"{{"event_type":"sr_updated","sr_id":"sr_{}"}}"#, fastrand::u64(..));
    let rate = |_| {
        let batch = |_| format!("[{}]", Vec::from_iter((0..BATCH).map(event)).join(","));
        let (bodies, start) = (Vec::from_iter((0..size / 25 / BATCH).map(batch)), Instant::now());
        let events = bodies.len() * BATCH;
        bodies
            .into_iter()
            .for_each(|body| drop(server.send("POST", "/api/v1/audit", body).expect(201)));
        events as f64 / start.elapsed().as_secs_f64()
    };
    let rates = Vec::from_iter((0..25).map(rate));
    compare(&format!("audit appends at {size} events, and at none"), rates[24], rates[0]);
}

fn cluster_commits() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let node = Server::prepare_single("").env(POSTGRES_URL, &database).started();
    services::sql(&database, "CREATE TABLE inserted (id bigserial PRIMARY KEY, value text)");
    std::fs::write(node.path("insert.sql"), "INSERT INTO inserted (value) VALUES ('a');").unwrap();
    let cores = Cores::all().unwrap().load;
    let inserts = || {
        let mut pgbench = on(&cores, "pgbench", "-n -c 16 -T 1 -M prepared -f");
        figure(&services::run(pgbench.arg(node.path("insert.sql")).arg(&database)), "tps = ")
    };
    for (what, subscribers) in
        [("a node's commits to 100 namespaces, and pgbench", 0), ("with a subscriber on each", 100)]
    {
        let flags = format!("--namespaces 100 --subscribers {subscribers}");
        compare_in_turns(what, || commit_rate(&cores, &node, &flags), inserts);
    }
}
