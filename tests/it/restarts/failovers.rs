//! A cluster notices by itself that its database was replaced.

use crate::audit::append;
use crate::support::services::{Postgres, new_database, run, sql};
use crate::support::*;

fn node(database: &str) -> Server {
    Server::prepare_single("").env(POSTGRES_URL, database).started()
}

/// Where clients stood before the database was replaced.
struct Cursors {
    kept: String,
    lost: String,
    lost_audit_seq: u64,
}

/// Writes, lets `copy` make its copy, and writes more.
fn write_around<T>(server: &Server, copy: impl FnOnce() -> T) -> (Cursors, T) {
    let kept = server.vertices("kept", 2);
    append(server, 2);
    let copy = copy();
    let (lost, lost_audit_seq) = (server.vertices("lost", 2), seq(&append(server, 1)[0]));
    (Cursors { kept, lost, lost_audit_seq }, copy)
}

#[track_caller]
fn assert_loss_is_announced(server: &Server, cursors: &Cursors) {
    wait_until("it serves the copy", || server.get("/vertex/count").text == "2");
    server.vertices("new", 5);
    let appended = append(server, 3);

    assert_eq!(seqs(&server.resume_from(&cursors.kept).until_marker()), [3, 4, 5, 6, 7]);
    for lost in [cursors.lost.clone(), seq_of_cursor(&cursors.lost).to_string()] {
        assert_eq!(server.resume_from(&lost).event()["idsVoid"], true, "{lost}");
    }
    let mut audit = server.stream(&format!("/api/v1/feed?since_seq={}", cursors.lost_audit_seq));
    assert_eq!(seqs(&audit.until_marker()), seqs(appended.as_array().unwrap()));
}

/// Serves `copy` at the address of `primary`.
fn replace(primary: &Postgres, copy: &mut Postgres, is_standby: bool) {
    primary.stop("immediate");
    copy.port = primary.port;
    copy.resume("");
    if is_standby {
        copy.promote();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_promoted_standby_or_a_base_backup_that_lacks_commits_is_noticed() {
    for (is_standby, nodes_keep_running) in
        [(true, true), (true, false), (false, true), (false, false)]
    {
        let primary = Postgres::start();
        let database = new_database(&primary.url());
        let mut nodes = [node(&database), node(&database)];
        let flags: &[&str] = if is_standby { &["-R"] } else { &[] };
        let (cursors, mut copy) = write_around(&nodes[0], || primary.base_backup(flags));
        nodes[0].create_ns("lost", json!({}));
        let streams =
            [nodes[1].ns("lost").feed(""), nodes[1].feed(""), nodes[1].stream("/api/v1/feed")];
        if !nodes_keep_running {
            nodes.iter_mut().for_each(Server::kill);
        }
        replace(&primary, &mut copy, is_standby);
        if nodes_keep_running {
            streams
                .into_iter()
                .for_each(|open| drop(open.ends_with("closed 503 Change feed faulted")));
        } else {
            nodes.iter_mut().for_each(Server::resume);
        }
        assert_loss_is_announced(&nodes[0], &cursors);
        wait_until("the other node agrees", || {
            nodes[1].get("/graph").text == nodes[0].get("/graph").text
        });
        assert_eq!(nodes[1].cursor(), nodes[0].cursor());
        nodes[1].get("/ns/lost/graph").expect(404);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_that_never_saw_the_lost_commits_notices_a_base_backup_too() {
    let primary = Postgres::start();
    let database = new_database(&primary.url());
    let (mut writer, sleeper) = (node(&database), node(&database));
    let (cursors, mut copy) = write_around(&writer, || {
        let copy = primary.base_backup(&[]);
        sleeper.signal("STOP");
        copy
    });
    writer.kill();
    replace(&primary, &mut copy, false);
    sleeper.after_log("the database is open again", || sleeper.signal("CONT"));
    assert_loss_is_announced(&sleeper, &cursors);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_crash_of_one_backend_is_not_taken_for_a_restore() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let first = node(&database);
    let cursor = first.vertices("v", 1);
    let backend = "SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'graphfeed'";
    first.after_log("a connection to PostgreSQL broke", || {
        run(std::process::Command::new("kill").args(["-KILL", &sql(&database, backend)]));
    });
    wait_until("it is ready again", || first.get("/readyz").status == 200);
    assert_eq!(node(&database).cursor(), cursor);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_made_from_a_template_is_noticed() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let original = node(&database);
    let name = database.rsplit('/').next().unwrap();
    let (cursors, ()) = write_around(&original, || {
        original.signal("STOP");
        let run = |statement: String| sql(&postgres.url(), &statement);
        run(format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        ));
        run(format!("CREATE DATABASE copy TEMPLATE {name}"));
        original.signal("CONT");
        wait_until("it has connected again", || {
            original.put("/vertices", json!([])).status == 200
                && original.get("/readyz").status == 200
        });
    });
    assert_loss_is_announced(&node(&format!("{}/copy", postgres.url())), &cursors);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_writes_nothing_to_a_dump_that_was_restored_under_it() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let mut server = node(&database);
    let (cursors, _) = write_around(&server, || {
        run(postgres.tool("pg_dump").args(["-Fc", "-f", "dump", &database]))
    });
    run(postgres.tool("pg_restore").args(["--clean", "-d", &database, "dump"]));

    // An append would take a seq that clients have seen, and open streams would skip it.
    for reply in [
        server.post("/api/v1/audit", json!([{ "event_type": "e" }])),
        server.put("/vertex", json!({})),
        server.get("/readyz"),
    ] {
        reply.refused(503, "Storage unavailable", "restart this node");
    }
    server.crash_and_resume();
    assert_loss_is_announced(&server, &cursors);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_failover_or_an_upgrade_that_loses_nothing_loses_no_cursor() {
    let primary = Postgres::start();
    let server = node(&new_database(&primary.url()));
    let assert_resumes_after = |replace_database: &mut dyn FnMut()| {
        let (cursor, audit_seq) = (server.vertices("seen", 1), seq(&append(&server, 1)[0]));
        let missed = (server.vertices("missed", 1), append(&server, 1));
        server.after_log("the database is open again", replace_database);
        wait_until("it is ready", || server.get("/readyz").status == 200);
        let new = (server.vertices("new", 1), append(&server, 1));

        let head = seq_of_cursor(&cursor);
        for since in [&cursor, &head.to_string()] {
            assert_eq!(seqs(&server.resume_from(since).until_marker())[..], [head + 1, head + 2]);
        }
        let replay = server.stream(&format!("/api/v1/feed?since_seq={audit_seq}")).until_marker();
        assert_eq!(seqs(&replay), [seq(&missed.1[0]), seq(&new.1[0])]);
    };

    let mut promoted = None;
    assert_resumes_after(&mut || {
        replace(&primary, promoted.insert(primary.base_backup(&["-R"])), true)
    });

    let (old, mut upgraded) = (promoted.unwrap(), Postgres::start());
    upgraded.stop("fast");
    let cursor = server.cursor();
    server.vertices("missed", 2);
    server.after_log("the database is open again", || {
        old.stop("fast");
        let binaries = run(std::process::Command::new("pg_config").arg("--bindir"));
        let ports = [free_port(), free_port()].map(|port| port.to_string());
        let mut upgrade = upgraded.tool("pg_upgrade");
        upgrade.args(["-N", "-U", "postgres", "-b", &binaries, "-p", &ports[0], "-P", &ports[1]]);
        run(upgrade.args(["-D", "data", "-d"]).arg(old.path("data")));
        upgraded.port = old.port;
        upgraded.resume("");
    });
    wait_until("it is ready", || server.get("/readyz").status == 200);
    server.vertex("new");
    assert_eq!(
        field(&server.resume_from(&cursor).until_marker(), "label"),
        json!(["missed", "missed", "new"])
    );
}
