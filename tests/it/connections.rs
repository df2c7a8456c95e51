//! Streams end cleanly, give their slots back, and cost little.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::support::services::run;
use crate::support::*;

#[test]
fn a_client_that_leaves_frees_its_slot_without_any_write() {
    let server = Server::with("[ChangeFeed]\nKeepAliveSeconds = 3600");
    let mut streams = Vec::from_iter((0..32).map(|_| server.feed("")));
    assert_eq!(Stream::open(&server, "/changefeed").err(), Some(503));
    streams.pop().unwrap().until_marker();
    wait_until("the slot is free", || server.subscriber_count() == 31);
    server.send("HEAD", "/changefeed", "").expect(405);
    assert_eq!(server.subscriber_count(), 31);
    server.feed("");
}

#[test]
fn a_signal_ends_streams_with_their_title_despite_a_stalled_reader() {
    for signal in ["TERM", "INT"] {
        let mut server = Server::start();
        let _stalled = server.feed("");
        let (reading, audit) = (server.feed("labels=last"), server.stream("/api/v1/feed"));
        server.vertices("v", 20_000);
        server.vertex("last");
        server.signal(signal);
        assert_eq!(seqs(&reading.ends_with("closed 503 Server shutting down")), [20_001]);
        audit.ends_with("closed 503 Server shutting down");
        assert!(server.wait_for_exit().success());
    }
}

#[test]
fn a_signal_closes_idle_connections_before_they_can_get_a_503() {
    let mut server = Server::start();
    let mut pooled = TcpStream::connect(&server.address).unwrap();
    pooled.set_read_timeout(Some(PATIENCE)).unwrap();
    pooled.write_all(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    BufReader::new(&pooled).lines().map(Result::unwrap).find(String::is_empty).unwrap();
    let stream = server.feed("");
    server.signal("TERM");
    stream.ends_with("closed 503 Server shutting down");

    // The write or the read may fail, which is how a client learns that it can try again.
    let mut answer = String::new();
    let _ = pooled.write_all(b"GET /changefeed HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let _ = pooled.read_to_string(&mut answer);
    assert_eq!(answer, "");
    assert!(server.wait_for_exit().success());
}

#[test]
fn an_answer_to_a_request_for_an_upgrade_says_that_the_connection_closes() {
    let server = Server::start();
    let asking = server.header("Connection", "Upgrade, HTTP2-Settings").header("Upgrade", "h2c");
    for reply in [asking.put("/vertex", json!({})).expect(201), asking.get("/nothing")] {
        assert_eq!(reply.header("Connection"), Some("close"));
    }
    assert_eq!(server.get("/healthz").header("Connection"), None);
}

#[test]
#[ignore = "needs a JDK"]
fn javas_default_client_writes_many_times_in_a_row() {
    let server = Server::start();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/drivers/Writes.java");
    let classes = server.directory.path();
    run(Command::new("javac").args(["-Xlint:all", "-Werror", source, "-d"]).arg(classes));
    let mut java = Command::new("java");
    let statuses =
        run(java.arg("-cp").arg(classes).args(["Writes", &server.url("/vertex"), "200"]));
    assert_eq!(Vec::from_iter(statuses.lines()), ["201"; 200]);
    assert_eq!(server.read("/vertex/count"), 200);
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_descriptors_does_not_end_the_server() {
    let server = Server::single("");
    let mut stream = server.feed("");
    server.vertex("opens the connection for writes");
    let open = std::fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count() as u64;
    rlimit::prlimit(
        server.pid() as i32,
        rlimit::Resource::NOFILE,
        Some((open + 10, open + 10)),
        None,
    )
    .unwrap();
    let mut crowd = Vec::new();
    server.after_log("Too many open files", || {
        crowd.extend((0..50).map(|_| TcpStream::connect(&server.address).unwrap()));
    });
    server.vertex("meanwhile");
    assert_eq!(stream.events(2).len(), 2);
    drop(crowd);
    assert_eq!(server.resume_from("0").until_marker().len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "takes over a minute"]
fn a_reader_that_stops_for_good_is_dropped() {
    let server = Server::start();
    let _stalled = server.feed("");
    server.vertices("v", 20_000);
    let start = std::time::Instant::now();
    while server.subscriber_count() == 1 {
        assert!(start.elapsed() < 3 * PATIENCE, "the reader still holds its slot");
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs 10,000 sockets"]
fn memory_for_each_subscriber_is_small_and_levels_off() {
    const SUBSCRIBERS: usize = 10_000;
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = Server::with("[Server]\nWorkers = 1\n[ChangeFeed]\nMaxSubscribers = 10000");
    server.vertex("warms up");
    let empty = server.resident_memory();
    let kib_each = || (server.resident_memory() - empty) as f64 / 1024.0 / SUBSCRIBERS as f64;
    let rounds = [(); 5].map(|()| {
        let mut streams = Vec::from_iter((0..SUBSCRIBERS).map(|_| server.feed("")));
        let idle = kib_each();
        let head = server.vertices("burst", 100);
        for stream in &mut streams {
            while stream.frame().id.as_ref() != Some(&head) {}
        }
        let after_burst = kib_each();
        drop(streams);
        wait_until("all have left", || server.subscriber_count() == 0);
        (idle, after_burst)
    });
    assert!(rounds[0].0 <= 2.0 && rounds[0].1 <= 2.0, "{rounds:?}");
    assert!(rounds[4].1 <= rounds[2].1 * 1.1, "{rounds:?}");
}
