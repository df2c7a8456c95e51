//! PostgreSQL is there and takes no writes. Nothing hangs, `/readyz` says so, and all recovers.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread;

use super::relay::Relay;
use super::*;
use crate::support::services::sql;

const WAITING_FOR_THE_STANDBY: &str = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

/// A URL with a deadline that spares the tests most of their waiting.
fn impatient(database: &str) -> String {
    format!("{database}?options=-c%20statement_timeout%3D3s")
}

pub fn through(relay: &Relay, postgres: &Postgres, database: &str) -> String {
    database.replace(&format!(":{}/", postgres.port), &format!(":{}/", relay.port))
}

pub fn count(database: &str, rows: &str) -> usize {
    sql(database, &format!("SELECT count(*) {rows}")).parse().unwrap()
}

fn write(api: &Api, label: &str) -> Reply {
    api.put("/vertex", json!({ "label": label }))
}

#[track_caller]
fn wait_until_unready(node: &Api, cause: &str) {
    wait_until(cause, || node.get("/readyz").expect(503).text.contains(cause));
}

#[track_caller]
fn wait_until_ready(node: &Api) {
    wait_until("it is ready", || node.get("/readyz").status == 200);
}

/// Returns a running standby, for which every commit waits.
fn synchronous_standby(primary: &Postgres) -> Postgres {
    let standby = primary.base_backup(&["-R"]);
    standby.resume("");
    primary.set("synchronous_standby_names", "*");
    let is_synchronous = "FROM pg_stat_replication WHERE sync_state = 'sync'";
    wait_until("it is synchronous", || {
        count(&format!("{}/postgres", primary.url()), is_synchronous) == 1
    });
    standby
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_node_is_unready_while_its_address_names_a_standby() {
    let postgres = Postgres::start();
    let (database, relay) = (new_database(&postgres.url()), Relay::to(postgres.port));
    let node = node("", &through(&relay, &postgres, &database)).started();
    // It follows nobody, so it lacks the vertex.
    let standby = postgres.base_backup(&[]);
    std::fs::write(standby.path("data/standby.signal"), "").unwrap();
    standby.resume("");
    let mut stream = node.feed("");
    node.vertex("before");

    relay.switch_to(standby.port);
    wait_until("it has met the standby", || {
        write(&node, "refused").expect(503).text.contains("read-only")
    });
    wait_until_unready(&node, "read-only standby");
    node.get("/graph").expect(503);

    relay.switch_to(postgres.port);
    wait_until_ready(&node);
    node.vertex("after");
    assert_eq!(field(&stream.events(2), "label"), json!(["before", "after"]));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn open_connections_are_closed_when_their_server_turns_read_only() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let node = node("", &database).started();
    node.vertex("before");
    let now = sql(&database, "SELECT now()");
    let earlier = format!(
        "FROM pg_stat_activity WHERE application_name = 'graphfeed' AND backend_start < '{now}'"
    );
    assert!(count(&database, &earlier) > 0);

    postgres.set("default_transaction_read_only", "on");
    wait_until_unready(&node, "read-only");
    write(&node, "refused").refused(503, "Storage unavailable", "read-only");
    wait_until("they are closed", || count(&database, &earlier) == 0);

    postgres.set("default_transaction_read_only", "off");
    wait_until_ready(&node);
    assert_eq!(node.vertex("after"), 1);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn writes_end_and_nodes_are_unready_while_the_synchronous_standby_is_down() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let standby = synchronous_standby(&postgres);
    let (writer, idle) = (node("", &impatient(&database)).started(), node("", &database).started());
    let tenants = ["a", "b", "c"].map(|name| writer.create_ns(name, json!({})));
    let mut stream = idle.feed("");
    idle.get("/readyz").expect(200);

    standby.stop("fast");
    idle.get("/readyz").refused(503, "Storage unavailable", "synchronous standby");
    write(&writer, "in doubt").refused(503, "Commit in doubt", "synchronous standby");
    assert!([&writer, &idle].iter().all(|node| node.log().contains("synchronous standby")));

    // Nothing joins the commits that wait, and none of those has been made visible.
    let waiting = count(&database, WAITING_FOR_THE_STANDBY);
    for tenant in &tenants {
        write(tenant, "refused").refused(503, "Storage unavailable", "synchronous standby");
        [&writer, &idle].iter().for_each(|node| drop(node.get("/readyz").expect(503)));
    }
    assert_eq!(count(&database, WAITING_FOR_THE_STANDBY), waiting);
    assert_eq!(idle.read("/graph")["vertices"], json!([]));

    standby.resume("");
    [&writer, &idle].iter().for_each(|node| wait_until_ready(node));
    wait_until("it writes", || write(&writer, "after").status == 201);
    assert_eq!(field(&stream.events(2), "label"), json!(["in doubt", "after"]));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_commit_whose_wait_for_the_standby_is_cut_short_is_no_success() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let standby = synchronous_standby(&postgres);
    let node = node("", &database).started();
    standby.stop("fast");
    for (end, path) in [("cancel", "/ns/a"), ("terminate", "/ns/b")] {
        thread::scope(|scope| {
            let reply = scope.spawn(|| node.put(path, json!({})));
            let end_wait = format!("SELECT pg_{end}_backend(pid) {WAITING_FOR_THE_STANDBY}");
            wait_until("the commit waits", || !sql(&database, &end_wait).is_empty());
            reply.join().unwrap().refused(503, "Commit in doubt", "");
        });
    }
    // The node finds this write in the log, but the standby doesn't have it.
    thread::scope(|scope| {
        let reply = scope.spawn(|| write(&node, "in doubt"));
        let end_wait = format!("SELECT pg_cancel_backend(pid) {WAITING_FOR_THE_STANDBY}");
        wait_until("it answers", || {
            sql(&database, &end_wait);
            reply.is_finished()
        });
        reply.join().unwrap().refused(503, "Commit in doubt", "");
    });
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn no_request_hangs_on_a_frozen_server() {
    let postgres = Postgres::start();
    let (database, relay) = (new_database(&postgres.url()), Relay::to(postgres.port));
    let node = node("", &impatient(&through(&relay, &postgres, &database))).started();
    node.vertex("before");
    crate::audit::append(&node, 1);

    relay.freeze();
    thread::scope(|scope| {
        scope.spawn(|| node.get("/readyz").expect(503));
        scope.spawn(|| node.get("/graph").refused(503, "Storage unavailable", "no answer"));
        scope.spawn(|| write(&node, "refused").refused(503, "Storage unavailable", "no answer"));
        scope.spawn(|| node.post("/api/v1/audit", json!([{ "event_type": "lost" }])).expect(503));
    });

    relay.thaw();
    wait_until_ready(&node);
    wait_until("it writes", || write(&node, "after").status == 201);
    assert_eq!(
        field(node.read("/graph")["vertices"].as_array().unwrap(), "label"),
        json!(["before", "after"])
    );
}

/// Holds these logs' row locks, as other nodes would during long imports, until its input is closed.
pub fn hold_logs(database: &str, condition: &str) -> Child {
    let mut command = Command::new("psql");
    command.args(["-Xq", database]).stdin(Stdio::piped()).stdout(Stdio::null());
    let holder = command.spawn().unwrap();
    writeln!(
        holder.stdin.as_ref().unwrap(),
        "BEGIN; SELECT id AS held FROM logs WHERE {condition} FOR UPDATE;"
    )
    .unwrap();
    let holds =
        "FROM pg_stat_activity WHERE state = 'idle in transaction' AND query LIKE '% held %'";
    wait_until("it holds the locks", || count(database, holds) == 1);
    holder
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_long_wait_for_a_lock_ends_in_a_503_and_leaves_the_node_ready() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let node = node("", &database).started();
    let mut holder = hold_logs(&database, "TRUE");
    thread::scope(|scope| {
        let graph = scope.spawn(|| write(&node, "refused"));
        // They take all the connections that commits have.
        let appends = [(); 4]
            .map(|()| scope.spawn(|| node.post("/api/v1/audit", json!([{ "event_type": "e" }]))));
        wait_until("all are answered", || {
            node.get("/readyz").expect(200);
            appends.iter().chain([&graph]).all(|request| request.is_finished())
        });
        for request in appends.into_iter().chain([graph]) {
            let reply = request.join().unwrap().refused(503, "Storage unavailable", "lock");
            assert!(reply.header("Retry-After").is_some());
        }
    });
    node.get("/readyz").expect(200);
    holder.wait().unwrap();
    assert_eq!(node.vertex("after"), 0);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn many_questions_about_readiness_share_their_trial_writes() {
    const QUESTIONS: u64 = 64;
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let node = node("", &database).started();
    let next_write =
        || sql(&database, "SELECT pg_snapshot_xmax(pg_current_snapshot())").parse::<u64>().unwrap();
    let before = next_write();
    let start = std::sync::Barrier::new(QUESTIONS as usize);
    thread::scope(|scope| {
        for _ in 0..QUESTIONS {
            scope.spawn(|| {
                start.wait();
                node.get("/readyz").expect(200)
            });
        }
    });
    let writes = next_write() - before;
    assert!((1..QUESTIONS / 2).contains(&writes), "{writes}");
}
