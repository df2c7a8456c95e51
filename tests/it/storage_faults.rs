//! Storage that fails or can't be trusted gives a clear error, and nothing is lost over it.

use std::fs;
use std::process::Command;

use crate::support::*;

#[cfg(target_os = "linux")]
#[test]
fn failing_writes_emit_nothing_turn_readiness_red_and_heal() {
    let mut server = Server::single("");
    let tenant = server.create_ns("tenant", json!({ "auditLane": "default" }));
    let (mut stream, mut audit) = (tenant.feed(""), server.stream("/api/v1/feed"));
    let limit_files_to = |bytes| {
        let limits = Some((bytes, rlimit::INFINITY));
        rlimit::prlimit(server.pid() as i32, rlimit::Resource::FSIZE, limits, None).unwrap();
    };
    let write = |size| {
        tenant.put(
            "/vertices",
            json!(vec![json!({ "properties": { "p": "x".repeat(30_000) } }); size]),
        )
    };

    limit_files_to(1 << 20);
    // This one fails after some of its records were staged.
    write(100).refused(503, "Storage unavailable", "I/O");
    let stored = (0..100).take_while(|_| write(1).status == 200).count();
    limit_files_to(0);
    assert!(write(1).refused(503, "Storage unavailable", "I/O").header("Retry-After").is_some());
    server.put("/ns/another", json!({})).refused(503, "Storage unavailable", "");
    server.post("/api/v1/audit", json!([{ "event_type": "e" }])).refused(
        503,
        "Storage unavailable",
        "",
    );
    server.get("/readyz").refused(503, "Storage unavailable", "");
    server.get("/healthz").expect(200);
    server.get("/ns/another").expect(404);
    assert_eq!(tenant.read("/vertex/count"), stored);

    limit_files_to(rlimit::INFINITY);
    wait_until("it is ready again", || server.get("/readyz").status == 200);
    tenant.vertex("healed");
    assert_eq!(field(&stream.events(stored + 1), "id"), Value::from_iter(0..=stored));
    assert_eq!(audit.events(stored + 1)[stored]["details"]["label"], "healed");
    let graph = tenant.read("/graph");
    server.crash_and_resume();
    assert_eq!(tenant.read("/graph"), graph);
}

/// A small file system as a server's data directory.
struct SmallDisk(std::path::PathBuf);

impl SmallDisk {
    fn mount(server: &Server, size: &str) -> Self {
        let disk = Self(server.path("data"));
        fs::create_dir(&disk.0).unwrap();
        let options = ["-t", "tmpfs", "-o", &format!("size={size}"), "none"];
        services::run(Command::new("mount").args(options).arg(&disk.0));
        disk
    }

    /// Takes every free byte.
    fn fill(&self) {
        let mut ballast =
            fs::File::options().create(true).append(true).open(self.0.join("ballast")).unwrap();
        std::io::copy(&mut std::io::repeat(1), &mut ballast).unwrap_err();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to mount a file system"]
fn a_full_disk_at_the_start_serves_reads_and_lets_data_be_dropped() {
    let large = json!(vec![json!({ "properties": { "p": "x".repeat(50_000) } }); 20]);
    for (size, stop) in [("16m", Server::stop as fn(&mut Server)), ("200m", Server::kill)] {
        let mut server = Server::prepare_single("");
        let disk = SmallDisk::mount(&server, size);
        server.resume();
        let [tenant, probe] = ["tenant", "probe"].map(|name| server.create_ns(name, json!({})));
        for api in [&tenant, &server, &tenant, &server] {
            api.put("/vertices", large.clone()).expect(200);
        }
        for (freed, method, path) in
            [(&tenant, "DELETE", ""), (&server.clone(), "POST", "/tabularasa")]
        {
            stop(&mut server);
            disk.fill();
            server.resume();
            disk.fill();
            assert_eq!(freed.read("/vertex/count"), 40);
            server.put("/vertices", json!(vec![large[0].clone(); 200])).refused(
                507,
                "Storage full",
                "",
            );
            server.get("/readyz").refused(503, "Storage full", "");

            freed.send(method, path, "").expect(204);
            wait_until("writes work again", || {
                probe.put("/vertex", json!({})).status == 201 && server.get("/readyz").status == 200
            });
        }
    }
}

/// The erasure's own event is the 256th, at which SQLite's indexes must have all earlier ones.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to mount a file system"]
fn a_full_disk_lets_a_lane_be_erased_wherever_the_log_ends() {
    let mut server = Server::prepare_single(crate::audit::LANES);
    let disk = SmallDisk::mount(&server, "32m");
    server.resume();
    let long = || String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(1024));
    let event =
        |lane| json!({ "lane": lane, "event_type": long(), "sr_id": long(), "target_id": long() });
    server.post("/api/v1/audit", json!([event("sales")])).expect(201);
    for _ in 0..254 {
        server.post("/api/v1/audit", json!([event("lane_aaaa11111")])).expect(201);
    }
    server.stop();
    server.resume();
    disk.fill();
    assert_eq!(server.delete("/api/v1/audit?lane=sales").expect(200).json()["erased"], 1);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs strace, and the right to attach it"]
fn a_write_whose_fsync_failed_is_gone_for_good_or_called_in_doubt() {
    for (failing, title) in [("1", "Storage unavailable"), ("1+", "Commit in doubt")] {
        let mut server = Server::single("");
        server.vertex("kept");
        let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
        let is_writer = |thread: &fs::DirEntry| {
            fs::read_to_string(thread.path().join("comm"))
                .is_ok_and(|name| name.starts_with("sqlite-writer"))
        };
        let writer = threads.into_iter().find(is_writer).unwrap();
        let mut strace = Command::new("strace")
            .args([
                "-qq",
                "-o",
                "/dev/null",
                "-e",
                &format!("inject=fsync,fdatasync:error=EIO:when={failing}"),
                "-p",
            ])
            .arg(writer.file_name())
            .spawn()
            .unwrap();
        wait_until("strace is attached", || {
            !fs::read_to_string(writer.path().join("status")).unwrap().contains("TracerPid:\t0")
        });
        server.put("/vertex", json!({})).refused(503, title, "I/O");
        assert_eq!(server.read("/vertex/count"), 1);
        server.crash_and_resume();
        strace.wait().unwrap();
        assert!(server.read("/vertex/count") == 1 || title == "Commit in doubt");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to mount a file system"]
fn a_full_disk_says_so_and_heals_when_room_is_made() {
    let mut server = Server::prepare_single("");
    let disk = SmallDisk::mount(&server, "16m");
    server.resume();
    fs::write(disk.0.join("ballast"), vec![0; 13 << 20]).unwrap();

    let write = || server.put("/vertex", json!({ "properties": { "p": "x".repeat(50_000) } }));
    let stored = (0..1000).take_while(|_| write().status == 201).count();
    write().refused(507, "Storage full", "full");
    server.get("/readyz").refused(503, "Storage full", "full");
    assert_eq!(seq_of_cursor(&server.cursor()), stored as u64);

    fs::remove_file(disk.0.join("ballast")).unwrap();
    wait_until("it is ready again", || server.get("/readyz").status == 200);
    write().expect(201);
    server.crash_and_resume();
    assert_eq!(server.read("/vertex/count"), stored + 1);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to mount a file system"]
fn a_full_disk_is_not_caused_by_the_write_ahead_log_alone() {
    let mut server = Server::prepare_single("");
    let disk = SmallDisk::mount(&server, "16m");
    server.resume();
    fs::write(disk.0.join("ballast"), vec![0; 13 << 20]).unwrap();
    let id = server.vertex("v");
    // Each adds a few pages to the log, and next to nothing to the data.
    (0..400).for_each(|value| drop(server.set(id, "p", json!(value))));
}

#[test]
fn a_damaged_database_stops_the_start_and_is_left_as_it_is() {
    let mut server = Server::single("");
    server.vertices("a label to find in the file", 5000);
    server.stop();
    let path = server.path("data/graphfeed.db");
    let whole = fs::read(&path).unwrap();
    let mut one_bit = whole.clone();
    one_bit[whole.windows(7).rposition(|bytes| bytes == b"a label").unwrap()] ^= 1;

    for damaged in [Vec::new(), b"not a database".repeat(1000), whole[..whole.len() / 2].to_vec()] {
        fs::write(&path, &damaged).unwrap();
        let refusal = server.try_resume().unwrap_err();
        assert!(refusal.contains("damaged") && refusal.contains("data"), "{refusal}");
        assert!(fs::read(&path).unwrap() == damaged);
    }
    // A start reads no graph, so damage within one stops only that namespace.
    fs::write(&path, one_bit).unwrap();
    server.resume();
    for reply in [server.get("/graph"), server.put("/vertex", json!({}))] {
        reply.refused(500, "Storage damaged", "checksum");
    }
    server.create_ns("other", json!({})).vertex("works");
    server.stop();

    fs::write(&path, whole).unwrap();
    server.resume();
    assert_eq!(server.read("/graph")["vertices"].as_array().unwrap().len(), 5000);
}

#[test]
fn a_second_server_on_one_directory_is_refused() {
    let first = Server::single("");
    let directory = first.path("data");
    let refusal = Server::prepare_single("")
        .env("GRAPHFEED__Durability__Directory", directory.to_str().unwrap())
        .try_resume();
    assert!(refusal.unwrap_err().contains("in use by another graphfeed"));
    first.vertex("still works");
}

#[test]
fn data_of_a_newer_version_is_refused() {
    let mut server = Server::single("");
    server.stop();
    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    database.execute("UPDATE meta SET value = '99' WHERE key = 'format'", []).unwrap();
    drop(database);
    assert!(server.try_resume().unwrap_err().contains("format version 99, from a newer graphfeed"));
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn a_full_disk_is_never_the_work_of_the_audit_log_or_of_checkpoints() {
    let server = Server::prepare_single("");
    let _disk = SmallDisk::mount(&server, "64m");
    let mut server = server.started();
    let audited = server.create_ns("audited", json!({ "auditLane": "default" }));
    let events = json!(vec![json!({ "event_type": "e", "details": "x".repeat(50_000) }); 4]);
    let append = || server.post("/api/v1/audit", events.clone());
    let refusal = std::iter::repeat_with(append).take(1000).find(|reply| reply.status != 201);
    refusal.unwrap().refused(507, "Storage full", "audit events");

    let batch = || audited.put("/vertices", json!(vec![json!({}); 200]));
    let refusal = std::iter::repeat_with(batch).take(1000).find(|reply| reply.status != 200);
    refusal.unwrap().refused(507, "Storage full", "audited writes");
    audited.delete("/graphelement/0").expect(204);
    server.send("PUT", "/save", "").refused(507, "Storage full", "checkpoints");

    server.crash_and_resume();
    server.vertices("there is room for these", 10_000);
    server.get("/readyz").expect(200);
}
