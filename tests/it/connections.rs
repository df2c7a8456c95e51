//! Streams end cleanly, give their slots back, and cost little.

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
        crowd.extend((0..50).map(|_| std::net::TcpStream::connect(&server.address).unwrap()));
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
    assert!(rounds[0].0 <= 13.0 && rounds[0].1 <= 17.0, "{rounds:?}");
    assert!(rounds[4].1 <= rounds[2].1 * 1.1, "{rounds:?}");
}
