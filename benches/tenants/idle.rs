//! What namespaces cost once they are idle, emptied or gone.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::host::{Host, NOISY, OPERATOR};
use crate::noise::{Noise, flood};
use crate::report::{MIB, Report, milliseconds, time_bound};
use crate::support::*;
use crate::trial::Trial;
use crate::{bodies, data};

const IDLE_SECONDS: u64 = 5;
const IDLE_BOUND: usize = 300 * MIB;
/// How long freed memory may take to go back to the system.
const RELEASE: Duration = Duration::from_secs(4);
/// The longest that filling the namespaces may take.
const FILLING: Duration = Duration::from_secs(600);
/// The default `BufferSize`.
const EVENTS: usize = 8192;

fn host_that_idles_soon() -> Host {
    Host::start(|server| {
        server
            .env("GRAPHFEED__Limits__IdleSeconds", &IDLE_SECONDS.to_string())
            // The default leaves no room for 10,000 beside those that every host has.
            .env("GRAPHFEED__Namespaces__MaxNamespaces", "10010")
    })
}

/// Creates numbered namespaces, and fills each one's buffer of events. Says how many it filled.
fn make_busy(noise: &Noise, count: usize) -> usize {
    let batch = bodies::array(&bodies::toggle(0, "p"), EVENTS / 2 - 1);
    let steps =
        [("PUT ~", ""), ("PUT ~/vertices", "[{},{}]"), ("PUT ~/graphelements/properties", &batch)];
    let (filled, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    flood(4, count, FILLING, |name| {
        let noise = noise.of_tenant(&name.to_string()).with_key(OPERATOR);
        if !has_failed.load(Relaxed) && steps.iter().all(|(route, body)| noise.insist(route, body))
        {
            filled.fetch_add(1, Relaxed);
        } else {
            has_failed.store(true, Relaxed);
        }
    });
    filled.into_inner()
}

fn add_idle_memory(report: Report, host: &Host) -> Report {
    thread::sleep(Duration::from_secs(IDLE_SECONDS) * 2 + RELEASE);
    match host.memory("VmRSS") {
        Some(idle) => report.check(idle < IDLE_BOUND, format_args!("{} MiB once idle", idle / MIB)),
        None => report.check(false, "no server was left to idle"),
    }
}

/// 2,470 namespaces are each busy once, and each replayed once.
pub fn once_busy() -> Report {
    const COUNT: usize = 2470;
    let (mut host, mut filled) = (host_that_idles_soon(), 0);
    let report = Trial::USUAL.run(&mut host, |_, noise| {
        filled = make_busy(noise, COUNT);
        flood(4, filled, FILLING, |name| replay(&noise.with_key(OPERATOR), name));
    });
    add_idle_memory(report.check(filled == COUNT, format_args!("{filled} namespaces")), &host)
}

fn replay(noise: &Noise, name: usize) {
    let last = format!("\"seq\":{EVENTS},");
    let stream = noise.send(&format!("GET /ns/{name}/changefeed?since=0"), "");
    stream.finish_with(|request| request.read_until(&last));
}

pub fn namespaces() -> Report {
    const COUNT: usize = 10_000;
    let host = host_that_idles_soon();
    let filled = make_busy(&Noise::new(&host.server.address, NOISY), COUNT);
    let report = Report::default()
        .check(filled == COUNT, format_args!("{filled} namespaces"))
        .note(format_args!("peak {} MiB", host.take_peak_memory() / MIB));
    add_idle_memory(report, &host)
}

/// Starts with ten million elements in a thousand namespaces.
pub fn start() -> Report {
    let (mut host, file) = (Host::start(|server| server), data::file(10_000));
    let operator = host.operator();
    let fill = |name: usize| {
        let namespace = operator.create_ns(&name.to_string(), json!({}));
        namespace.send("POST", "/bulk/import", file.as_str()).expect(200);
    };
    let first_request = || {
        let start = Instant::now();
        operator.ns("0").get("/vertex/0").expect(200);
        start.elapsed()
    };
    fill(0);
    host.restart();
    let alone = first_request();
    flood(4, 999, FILLING, |name| fill(name + 1));
    let (start, among_all) = (host.restart(), first_request());
    let requests = format!(
        "first request {} ms alone, {} ms among 1,000",
        milliseconds(alone),
        milliseconds(among_all)
    );
    Report::default()
        .check(start < Duration::from_secs(1), format_args!("start {} ms", milliseconds(start)))
        .check(among_all <= time_bound(alone), requests)
        .note(format_args!("{} MiB after it", host.memory("VmRSS").unwrap() / MIB))
}

pub fn drop_graph() -> Report {
    remove_large_graph("DELETE ~")
}

pub fn clear_graph() -> Report {
    remove_large_graph("POST ~/tabularasa")
}

/// At most a tenth of the memory of five million elements may stay.
fn remove_large_graph(route: &str) -> Report {
    let (mut host, file) = (Host::start(|server| server), data::file(250_000));
    let (empty, tenant) = (host.memory("VmRSS").unwrap(), host.tenant(NOISY));
    (0..20).for_each(|_| tenant.import(&file));
    let mut loaded = 0;
    let report = Trial::USUAL.run(&mut host, |host, noise| {
        loaded = host.memory("VmRSS").unwrap() - empty;
        noise.admin().call(route, "");
        thread::sleep(RELEASE);
    });
    let left = host.memory("VmRSS").unwrap_or(0).saturating_sub(empty);
    let figure = format!("{} of the graph's {} MiB stay", left / MIB, loaded / MIB);
    report.check(left < loaded / 10, figure)
}
