//! `graphfeed bench` counts truthfully, and leaves nothing behind.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Output, Stdio};
use std::thread;

use crate::support::*;

/// The server is asked only for its directory, so `address` may be a proxy's.
pub fn bench_at(server: &Server, address: &str, flags: &str) -> Command {
    let mut command = graphfeed(server.directory.path());
    command.args(["bench", "--url", &format!("http://{address}")]).args(flags.split_whitespace());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn bench(server: &Server, flags: &str) -> Output {
    bench_at(server, &server.address, flags).output().unwrap()
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
pub fn report(output: &Output, exit_code: i32) -> Value {
    assert_eq!(output.status.code(), Some(exit_code), "{}", errors(output));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn counts<const N: usize>(report: &Value, names: [&str; N]) -> [u64; N] {
    names.map(|name| report[name].as_u64().unwrap())
}

#[track_caller]
pub fn assert_fails(output: &Output, cause: &str) {
    assert!(matches!(output.status.code(), Some(1 | 2)), "{:?}", output.status);
    assert!(errors(output).contains(cause), "{} lacks {cause:?}", errors(output));
}

pub fn scratch_namespaces(api: &Api) -> Vec<String> {
    let listing = api.read("/ns");
    let names = listing["namespaces"].as_array().unwrap().iter().map(|ns| ns["name"].as_str());
    names.map(Option::unwrap).filter(|name| *name != "default").map(String::from).collect()
}

/// A long run whose two subscribers are connected, and the name of its namespace.
fn running_bench(server: &Server) -> (Child, String) {
    let flags = "--subscribers 2 --seconds 50 --rate 20";
    let child = bench_at(server, &server.address, flags).spawn().unwrap();
    wait_until("the namespace exists", || !scratch_namespaces(server).is_empty());
    let name = scratch_namespaces(server).remove(0);
    wait_until("both have subscribed", || server.ns(&name).subscriber_count() == 2);
    (child, name)
}

/// Starts a proxy that replaces the first `from` on each connection, and returns its address.
pub fn faulty_proxy(server: &Server, from: &'static str, to: &'static str) -> String {
    assert_eq!(from.len(), to.len(), "the chunk sizes must stay true");
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address.clone());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().map_while(Result::ok) {
            let mut server = TcpStream::connect(&upstream).unwrap();
            let (mut requests, mut inlet) =
                (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || {
                let _ = std::io::copy(&mut requests, &mut inlet);
                inlet.shutdown(Shutdown::Both)
            });
            thread::spawn(move || -> std::io::Result<()> {
                let (mut buffer, mut replaced) = (vec![0; 1 << 16], false);
                while let length @ 1.. = server.read(&mut buffer)? {
                    let bytes = &mut buffer[..length];
                    if !replaced && let Some(at) = memchr::memmem::find(bytes, from.as_bytes()) {
                        bytes[at..at + to.len()].copy_from_slice(to.as_bytes());
                        replaced = true;
                    }
                    client.write_all(bytes)?;
                }
                Ok(())
            });
        }
    });
    address
}

#[test]
fn more_subscribers_than_the_default_limit_each_get_every_event() {
    let server = Server::start();
    let report = report(&bench(&server, "--subscribers 50 --seconds 0.5 --json"), 0);
    let [commits, deliveries] = counts(&report, ["commits", "deliveries"]);
    assert!(commits > 0);
    assert_eq!(deliveries, commits * 50);
    assert_eq!(counts(&report, ["gaps", "repeats", "resyncs"]), [0, 0, 0]);
    assert_eq!(scratch_namespaces(&server), [""; 0]);
    assert_eq!(server.read("/changefeed/status")["head"], 0);
}

#[test]
fn batches_and_subscribers_are_spread_over_namespaces() {
    let server = Server::start();
    let flags = "--subscribers 6 --namespaces 3 --batch 2000 --seconds 0.5 --json --ns übung";
    let report = report(&bench(&server, flags), 0);
    let [commits, events, deliveries] = counts(&report, ["commits", "events", "deliveries"]);
    assert!(commits > 0);
    assert_eq!((events, deliveries), (commits * 2000, commits * 2000 * 2));
    assert_eq!(scratch_namespaces(&server), [""; 0]);
}

#[test]
fn a_fixed_rate_is_never_exceeded_and_times_every_delivery() {
    let report =
        report(&bench(&Server::start(), "--subscribers 3 --seconds 1 --rate 20 --json"), 0);
    let ([commits, deliveries], latency) =
        (counts(&report, ["commits", "deliveries"]), &report["latencyMs"]);
    assert!((1..=20).contains(&commits), "{report}");
    assert!(report["commitsPerSecond"].as_f64().unwrap() <= 20.0, "{report}");
    assert_eq!(latency["samples"], deliveries);
    assert!(latency["p50"].as_f64().unwrap() <= latency["p99"].as_f64().unwrap());
}

#[test]
fn the_readable_report_needs_no_subscribers() {
    let output = bench(&Server::start(), "--subscribers 0 --seconds 0.2");
    assert!(output.status.success(), "{}", errors(&output));
    let text = String::from_utf8(output.stdout).unwrap();
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("deliveries 0 0/s gaps 0 repeats 0 resyncs 0"), "{text}");
}

#[test]
fn a_silent_loss_is_a_gap_and_fails_the_run() {
    let server = Server::start();
    let proxy = faulty_proxy(&server, r#"{"seq":"#, r#"{"xxx":"#);
    let flags = "--subscribers 3 --batch 2 --seconds 0.3 --json";
    let output = bench_at(&server, &proxy, flags).output().unwrap();
    assert_eq!(counts(&report(&output, 1), ["gaps", "resyncs"]), [3, 0]);
    assert_fails(&output, "3 gaps");
    assert_eq!(scratch_namespaces(&server), [""; 0]);
}

#[test]
fn an_announced_loss_is_a_resync_and_no_failure() {
    let server = Server::start();
    let proxy = faulty_proxy(&server, r#""propertySet""#, r#""resync"     "#);
    let output =
        bench_at(&server, &proxy, "--subscribers 3 --seconds 0.3 --json").output().unwrap();
    let report = report(&output, 0);
    let [events, deliveries, gaps, resyncs] =
        counts(&report, ["events", "deliveries", "gaps", "resyncs"]);
    assert_eq!((deliveries, gaps, resyncs), (3 * (events - 1), 0, 3));
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_removes_its_namespaces() {
    let server = Server::start();
    let (child, _) = running_bench(&server);
    signal(child.id(), "INT");
    assert_fails(&child.wait_with_output().unwrap(), "interrupted");
    assert_eq!(scratch_namespaces(&server), [""; 0]);
}

#[test]
fn a_failed_set_up_removes_the_namespaces_made_so_far() {
    let server = Server::with("[Namespaces]\nMaxNamespaces = 3");
    assert_fails(&bench(&server, "--namespaces 10"), "MaxNamespaces");
    assert_eq!(scratch_namespaces(&server), [""; 0]);
}

#[test]
fn a_namespace_that_someone_else_drops_fails_the_run_but_not_the_clean_up() {
    let server = Server::start();
    let (child, name) = running_bench(&server);
    server.ns(&name).delete("").expect(204);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(!errors(&output).contains("left over"), "{}", errors(&output));
}

#[test]
fn a_server_that_dies_fails_the_run_and_its_leftovers_are_named() {
    let mut server = Server::start();
    let (child, name) = running_bench(&server);
    server.kill();
    assert_fails(
        &child.wait_with_output().unwrap(),
        &format!("{}*", name.strip_suffix('0').unwrap()),
    );
}

#[test]
fn the_key_comes_from_the_environment() {
    let key = "a-key-for-the-bench-command-0123456789";
    let server = Server::with(&format!("[Security]\nApiKey = {key:?}"));
    let mut command = bench_at(&server, &server.address, "--subscribers 1 --seconds 0.2 --json");
    assert_fails(&command.output().unwrap(), "Set GRAPHFEED_API_KEY");
    let output = command.env("GRAPHFEED_API_KEY", key).output().unwrap();
    assert_ne!(report(&output, 0)["deliveries"], 0);
}

#[test]
fn bad_flags_and_an_absent_server_say_what_to_do() {
    let server = Server::prepare("");
    assert_fails(&bench(&server, ""), "the server is running");
    for flag in [
        "--seconds=0",
        "--seconds=NaN",
        "--seconds=1e300",
        "--rate=0",
        "--batch=0",
        "--namespaces=0",
    ] {
        assert_fails(&bench(&server, flag), flag.split('=').next().unwrap());
    }
}

#[cfg(unix)]
#[test]
fn the_soft_open_file_limit_is_raised_and_a_low_hard_one_is_named() {
    let server = Server::start();
    let bench_with = |limit: &str| {
        let script = format!(r#"ulimit {limit} && exec "$@""#);
        let bench = bench_at(&server, &server.address, "--subscribers 100 --seconds 0.1 --json");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, "sh"]).arg(bench.get_program()).args(bench.get_args());
        shell.output().unwrap()
    };
    assert_ne!(report(&bench_with("-Sn 64"), 0)["deliveries"], 0);
    assert_fails(&bench_with("-n 64"), "the hard limit is 64");
}

#[test]
fn with_labels_and_churn_each_subscriber_gets_its_own_events_once() {
    let flags = "--subscribers 12 --labels 4 --churn 100 --seconds 1 --json";
    let report = report(&bench(&Server::start(), flags), 0);
    let [events, deliveries, reconnects] = counts(&report, ["events", "deliveries", "reconnects"]);
    assert!(events > 0 && reconnects > 0, "{report}");
    assert_eq!((deliveries, &report["resyncs"]), (events * 3, &json!(0)));
}

#[test]
fn the_resyncs_of_slow_subscribers_are_expected() {
    for labels in ["", "--labels 2"] {
        let flags = format!("--subscribers 4 --slow 50 --batch 500 --seconds 3 --json {labels}");
        let report = report(&bench(&Server::start(), &flags), 0);
        let [expected, slow] = counts(&report, ["expectedResyncs", "slowDeliveries"]);
        assert!(expected >= 2 && slow > 0, "{report}");
        assert_eq!(counts(&report, ["slowSubscribers", "resyncs", "gaps"]), [2, 0, 0]);
    }
}

#[test]
fn a_silent_loss_is_a_gap_for_a_slow_subscriber_too() {
    let server = Server::start();
    let proxy = faulty_proxy(&server, r#"{"seq":"#, r#"{"xxx":"#);
    let flags = "--subscribers 2 --slow 100 --labels 2 --batch 2 --rate 50 --seconds 0.5 --json";
    let output = bench_at(&server, &proxy, flags).output().unwrap();
    assert_eq!(counts(&report(&output, 1), ["gaps", "expectedResyncs"]), [2, 0]);
}

#[test]
fn the_audit_feed_skips_nothing_even_for_slow_subscribers() {
    let server = Server::with(crate::audit::LANES);
    let flags = "--audit --subscribers 4 --slow 25 --churn 20 --batch 20 --seconds 1 --json";
    assert_fails(&bench(&server, flags), "no home lane");
    let report = report(&bench(&server, &format!("{flags} --profile writer")), 0);
    let [events, deliveries, slow] = counts(&report, ["events", "deliveries", "slowDeliveries"]);
    assert!(events > 0);
    assert_eq!([deliveries, slow], [3 * events, events]);
    assert_eq!(server.read("/api/v1/profiles")["head"], events);
}
