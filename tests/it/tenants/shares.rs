//! No tenant can use up the memory or the connections that the others need.

use super::*;

/// A refusal in the middle of an upload may reach the client as a broken connection.
fn status_of_upload(api: &Api, method: &str, path: &str, bytes: usize) -> u16 {
    let body = format!("[{}]", " ".repeat(bytes));
    api.try_send(method, path, body).map_or(0, |reply| reply.status)
}

#[test]
fn unfinished_bodies_fill_only_their_own_tenants_share() {
    let server = Server::with(SMALL_SERVER);
    let other = server.create_ns("other", json!({}));
    let most = vec![b' '; (1 << 20) - 1];
    // One at a time, since uploads that race for the last of the share can all be refused.
    let uploads = [1, 2, 3, 4, 5, 6, 7, 8].map(|count| {
        let upload = begin(&server, "POST", "/graphelements/get", 1 << 20, &most);
        wait_until("those that fit have arrived", || charged_mib(&server) >= 4 * count.min(3));
        upload
    });

    wait_until("writes are refused", || {
        status_of_upload(&server, "PUT", "/vertices", 1 << 20) == 429
    });
    wait_until("reads are refused as passing", || {
        status_of_upload(&server, "POST", "/graphelements/get", 1 << 20) == 503
    });
    assert!(server.get("/metrics").text.contains("Too many requests"));
    assert_eq!(status_of_upload(&other, "PUT", "/vertices", 3 << 20), 200);
    drop(uploads);
    wait_until("the share is free", || {
        status_of_upload(&server, "PUT", "/vertices", 1 << 20) == 200
    });
}

#[test]
fn unread_answers_fill_only_their_own_tenants_share() {
    let server = Server::with(SMALL_SERVER);
    let other = server.create_ns("other", json!({}));
    put_large(&server, 8 << 20).expect(201);
    put_large(&other, 8 << 20).expect(201);
    let open = |_| Stream::open(&server, "/vertex/0").ok();
    let stalled = Vec::from_iter((0..200).map_while(open));
    assert!((10..50).contains(&stalled.len()), "{}", stalled.len());
    let refusal = server.get("/vertex/0").refused(503, "Server busy", "share of 16 MiB");
    assert_eq!(refusal.header("Retry-After"), Some("1"));
    other.get("/vertex/0").expect(200);
    drop(stalled);
    wait_until("the share is free", || server.get("/vertex/0").status == 200);
}

#[test]
fn old_versions_stop_new_slow_reads_but_no_write_and_give_way_when_memory_is_short() {
    let server = Server::with(SMALL_SERVER);
    (0..40).for_each(|_| drop(put_large(&server, 1 << 20).expect(201)));
    let mut stalled = begin(&server, "GET", "/graph", 0, b"");
    stalled.read_exact(&mut [0; 12]).unwrap();
    (0..30).for_each(|id| drop(server.set(id, "p", text((1 << 20) - 1))));
    server.get("/graph").refused(503, "Server busy", "old versions");
    assert_eq!(server.read("/vertex/count"), 40);

    let other = server.create_ns("other", json!({}));
    (0..30).for_each(|_| {
        // The first tenant stays in use, so its graph can't be what gives way.
        server.set(0, "in use", json!(true));
        put_large(&other, 1 << 20).expect(201);
    });
    let mut rest = Vec::new();
    let _ = stalled.read_to_end(&mut rest);
    assert!(!rest.ends_with(b"0\r\n\r\n"), "an answer that was cut short must not look whole");
    server.get("/graph").expect(200);
}

#[test]
fn long_heads_are_bounded_together_and_a_new_one_is_still_served() {
    let server = Server::with(SMALL_SERVER);
    let padding = "x".repeat(60_000);
    let unfinished = [(); 200].map(|()| {
        let mut socket = TcpStream::connect(&server.address).unwrap();
        // The server may have closed it already.
        let _ = write!(socket, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: {padding}");
        socket.set_nonblocking(true).unwrap();
        socket
    });
    let is_open = |socket: &&TcpStream| {
        socket.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    let mut open = 0;
    wait_until("most are closed", || {
        open = unfinished.iter().filter(is_open).count();
        open < 100
    });
    assert!(open > 0, "they were closed by the timeout on heads");
    server.header("X", &padding).get("/vertex/count").expect(200);
}

#[test]
fn a_queued_write_whose_client_has_left_is_dropped() {
    let server = Server::single("");
    let (before, body) = (metric(&server, "memory_bytes"), json!({ "label": "a".repeat(1000) }));
    // While another connection holds the database's write lock, the first write stays under way.
    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let send =
        || begin(&server, "PUT", "/vertex", body.to_string().len(), body.to_string().as_bytes());
    let holds = |requests: u64| metric(&server, "memory_bytes") >= before + requests * 20_000;
    let _first = send();
    wait_until("the first is under way", || holds(1));
    let abandoned = [(); 20].map(|()| send());
    wait_until("the others are queued", || holds(21));
    drop(abandoned);
    wait_until("their memory is free", || !holds(2));
    database.execute_batch("ROLLBACK").unwrap();
    server.vertex("last");
    assert_eq!(server.read("/vertex/count"), 2);
}

#[test]
fn a_credential_gets_a_limited_number_of_audit_streams() {
    let keys = ["a", "b"].map(|key| key_entry(key, "read", &[], &["*"])).concat();
    let server = Server::with(&format!("[Limits]\nAuditStreams = 3\n{keys}"));
    let mut streams = Vec::from([(); 3].map(|()| server.key("a").stream("/api/v1/feed")));
    server.key("a").get("/api/v1/feed").refused(503, "Subscriber limit reached", "AuditStreams");
    server.key("b").stream("/api/v1/feed");
    streams.pop();
    wait_until("there is room", || Stream::open(&server.key("a"), "/api/v1/feed").is_ok());
}

#[cfg(target_os = "linux")]
#[test]
fn neither_streams_nor_idle_connections_can_use_up_the_descriptors() {
    let config = "[ChangeFeed]\nMaxSubscribers = 1000";
    let server = Server::with(config);
    let other = server.create_ns("other", json!({}));
    rlimit::prlimit(server.pid() as i32, rlimit::Resource::NOFILE, Some((400, 400)), None).unwrap();
    server.reconfigure(&format!("{config}\n# The limit on open files is read again."));

    let mut streams =
        Vec::from_iter((0..400).map_while(|_| Stream::open(&server, "/changefeed").ok()));
    assert!((250..300).contains(&streams.len()), "{}", streams.len());
    server.get("/changefeed").refused(503, "Server busy", "connections");
    let _idle = [(); 300].map(|()| TcpStream::connect(&server.address).unwrap());

    let fresh = Api::at(&server.address);
    fresh.get("/healthz").expect(200);
    let mut stream = other.feed("");
    fresh.ns("other").vertex("served");
    assert_eq!(stream.event()["label"], "served");
    streams.truncate(10);
    wait_until("its writes are taken", || fresh.put("/vertex", json!({})).status == 201);
    streams.iter_mut().for_each(|stream| assert_eq!(stream.event()["seq"], 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn writers_that_wait_for_the_audit_lock_leave_connections_for_the_others() {
    let postgres = services::Postgres::start();
    let database = services::new_database(&postgres.url());
    let server = Server::prepare_single("").env(POSTGRES_URL, &database).started();
    (0..20).for_each(|name| {
        drop(server.create_ns(&name.to_string(), json!({ "auditLane": "default" })))
    });
    let mut psql = std::process::Command::new("psql");
    let psql = psql.args(["-Xq", &database]).stdin(std::process::Stdio::piped());
    let mut holder = psql.stdout(std::process::Stdio::null()).spawn().unwrap();
    writeln!(holder.stdin.as_mut().unwrap(), "BEGIN; SELECT 1 FROM logs WHERE id = 1 FOR UPDATE;")
        .unwrap();
    let count = |condition: &str| {
        services::sql(
            &database,
            &format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}"),
        )
    };
    wait_until("the lock is held", || {
        count("state = 'idle in transaction' AND query LIKE '%id = 1 FOR%'") == "1"
    });

    let _waiting = Vec::from_iter(
        (0..20).map(|name| begin(&server, "PUT", &format!("/ns/{name}/vertex"), 2, b"{}")),
    );
    wait_until("they wait for it", || count("wait_event_type = 'Lock'") == "4");
    (0..20).for_each(|_| _ = server.vertex("not audited"));
    assert_eq!(count("wait_event_type = 'Lock'"), "4");
    drop(holder.stdin.take());
    holder.wait().unwrap();
    wait_until("all have committed", || crate::audit::query(&server, "").len() == 20);
}
