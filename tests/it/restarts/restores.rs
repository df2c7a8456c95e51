//! A restored backup never gives a number to two events without saying so.

use std::fs;
use std::process::Command;

use super::HISTORY;
use crate::audit::append;
use crate::support::services::run;
use crate::support::*;

/// Replaces the stopped server's data with a copy of the directory `backup`.
fn restore(server: &Server) {
    fs::remove_dir_all(server.path("data")).unwrap();
    run(Command::new("cp").arg("-r").args([server.path("backup"), server.path("data")]));
}

#[test]
fn a_bare_seq_from_before_a_restore_gets_a_resync_and_later_ones_work() {
    for config in ["", HISTORY] {
        let mut server = Server::single(config);
        server.vertices("in the backup", 5);
        run(server.command().args(["backup", "backup"]));
        server.vertices("lost", 10);
        server.create_ns("made%20later", json!({})).vertices("lost", 10);
        server.kill();
        restore(&server);
        server.resume();

        for (api, kept) in [(server.clone(), 5), (server.create_ns("made%20later", json!({})), 0)] {
            let whole = api.vertices("after the restore", 15);
            let mut bystander = api.resume_from(&whole);
            assert_eq!(api.resume_from(&kept.to_string()).until_marker().len(), 15);

            let resync = api.resume_from("10").event();
            assert_eq!(
                (&resync["reason"], &resync["idsVoid"]),
                (&json!("seekOutOfRange"), &json!(true))
            );
            assert_eq!(bystander.event()["kind"], "resync", "the seqs skip, and that is announced");
            api.vertices("next", 2);
            let replay = api.resume_from(&seq(&resync).to_string()).until_marker();
            assert_eq!(
                (field(&replay, "label"), bystander.events(2)),
                (json!(["next", "next"]), replay)
            );
            assert_eq!(api.read("/changefeed/events?since=10")["events"][0]["idsVoid"], true);
        }
        let (head, graph) = (seq_of_cursor(&server.cursor()), server.read("/graph"));
        server.crash_and_resume();
        assert_eq!((seq_of_cursor(&server.cursor()), server.read("/graph")), (head, graph));
        assert_eq!(server.resume_from("10").event()["idsVoid"], true);
    }
}

#[test]
fn an_append_that_is_retried_after_a_restore_is_stored_once() {
    let mut server = Server::single("");
    let event = json!([{ "event_type": "e", "log_id": format!("log_{:032x}", 1) }]);
    let receipt = server.post("/api/v1/audit", event.clone()).expect(201).json();
    run(server.command().args(["backup", "backup"]));
    server.kill();
    restore(&server);
    server.resume();
    assert_eq!(server.post("/api/v1/audit", event).expect(201).json(), receipt);
}

#[test]
fn filters_find_the_events_from_just_before_the_seqs_jumped() {
    let mut server = Server::single("");
    append(&server, 300);
    run(server.command().args(["backup", "backup"]));
    server.kill();
    restore(&server);
    server.resume();
    append(&server, 300);
    assert_eq!(crate::audit::query(&server, "event_type=e").len(), 600);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs faketime"]
fn a_second_restore_with_the_clock_set_back_reuses_no_audit_seq() {
    let library = run(Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]));
    // The clock is behind the backup, or ahead of it, and it shows the same time at each restore.
    for time in ["2020-01-01 00:00:00", "2090-01-01 00:00:00"] {
        let mut server = Server::single("");
        append(&server, 1);
        run(server.command().args(["backup", "backup"]));
        let clock =
            [("LD_PRELOAD", &*library), ("FAKETIME", time), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")];
        server.environment.extend(clock.map(|(name, value)| (name.into(), value.into())));
        let [first, second] = [(); 2].map(|()| {
            server.kill();
            restore(&server);
            server.resume();
            seq(&append(&server, 1)[0])
        });
        assert_ne!(first, second);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_backup_that_was_cut_short_is_not_served() {
    let mut server = Server::single("");
    server.vertices("v", 50_000);
    // The kernel ends the backup with a signal once its file reaches this limit.
    let mut backup = Command::new("sh");
    backup.args(["-c", "ulimit -c 0; ulimit -f 100; exec \"$0\" backup backup"]).arg(binary());
    assert_eq!(backup.current_dir(server.path("")).status().unwrap().code(), None);
    server.kill();

    let mut restored = Server::prepare_single("")
        .env("GRAPHFEED__Durability__Directory", server.path("backup").to_str().unwrap());
    assert!(restored.try_resume().unwrap_err().contains("a backup that was never finished"));
    run(server.command().args(["backup", "backup"]));
    restored.resume();
    assert_eq!(restored.read("/vertex/count"), 50_000);
}

#[test]
fn a_restore_revives_no_session() {
    let mut server = Server::single("[Security]\nApiKey = \"k\"");
    let session = server.header("Cookie", &crate::access::cookie_of(&server.key("k")));
    run(server.command().args(["backup", "backup"]));
    session.delete("/session").expect(204);
    server.kill();
    restore(&server);
    server.resume();
    session.get("/graph").expect(401);
}
