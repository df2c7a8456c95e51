//! Storage that fails or can't be trusted gives a clear error, and nothing is lost over it.

use std::fs;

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

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to mount a file system"]
fn a_full_disk_says_so_and_heals_when_room_is_made() {
    struct Mounted(std::path::PathBuf);

    impl Drop for Mounted {
        fn drop(&mut self) {
            let _ = std::process::Command::new("umount").arg("--lazy").arg(&self.0).status();
        }
    }

    let mut server = Server::prepare_single("");
    let disk = Mounted(server.path("data"));
    fs::create_dir(&disk.0).unwrap();
    let mount = std::process::Command::new("mount")
        .args(["-t", "tmpfs", "-o", "size=16m", "none"])
        .arg(&disk.0)
        .status();
    assert!(mount.unwrap().success());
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

#[test]
fn a_damaged_database_stops_the_start_and_is_left_as_it_is() {
    let mut server = Server::single("");
    server.vertices("a label to find in the file", 5000);
    server.stop();
    let path = server.path("data/graphfeed.db");
    let whole = fs::read(&path).unwrap();
    let mut one_bit = whole.clone();
    one_bit[whole.windows(7).rposition(|bytes| bytes == b"a label").unwrap()] ^= 1;

    for damaged in
        [Vec::new(), b"not a database".repeat(1000), whole[..whole.len() / 2].to_vec(), one_bit]
    {
        fs::write(&path, &damaged).unwrap();
        let refusal = server.try_resume().unwrap_err();
        assert!(refusal.contains("damaged") && refusal.contains("data"), "{refusal}");
        assert!(fs::read(&path).unwrap() == damaged);
    }
    fs::write(&path, whole).unwrap();
    server.resume();
    assert_eq!(server.read("/vertex/count"), 5000);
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
