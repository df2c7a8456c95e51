//! A node commits to many namespaces at once, on the heads that it knows. That must not show.

use std::thread;

use super::outages::{count, hold_logs, through};
use super::relay::Relay;
use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_write_sees_what_another_node_has_just_done() {
    let postgres = Postgres::start();
    // Without Redis, each learns of the other's writes only after a second.
    let [a, b] = Server::nodes("", &new_database(&postgres.url()));
    let (ours, theirs) = (a.create_ns("n", json!({})), b.ns("n"));
    for round in 0..20 {
        ours.vertices("v", 1);
        ours.vertices("v", 1);
        let id = theirs.vertex("v");
        // One would be refused on the old state, and the other would take the same id again.
        let next = if round % 2 == 0 { ours.edge(id, "e", id) } else { ours.vertex("v") };
        assert_eq!(next, id + 1);
    }
    assert_eq!(ours.read("/graph"), theirs.read("/graph"));

    ours.vertex("v");
    b.patch("/ns/n", json!({ "auditLane": "default" })).expect(200);
    ours.vertex("audited");
    assert_eq!(crate::audit::query(&b, "event_type=sr_ingested").len(), 1);
    b.patch("/ns/n", json!({ "auditLane": null })).expect(200);
    (0..2).for_each(|_| _ = ours.vertex("v"));
    b.patch("/ns/n", json!({ "name": "m" })).expect(200);
    ours.put("/vertex", json!({})).refused(503, "Namespace dropped", "");

    let moved = a.ns("m");
    (0..2).for_each(|_| _ = moved.vertex("v"));
    let before = b.ns("m").read("/graph");
    b.patch("/ns/m", json!({ "name": "n" })).expect(200);
    b.create_ns("m", json!({}));
    assert_eq!(moved.vertex("of the new tenant"), 0);
    assert_eq!(theirs.read("/graph"), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_locked_namespace_holds_up_no_other_and_commits_once() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let [a, b] = Server::nodes("", &database);
    a.vertex("first");
    let mut holder = hold_logs(&database, "id > 1");
    let others = Vec::from_iter((0..8).map(|name| a.create_ns(&name.to_string(), json!({}))));
    thread::scope(|scope| {
        let waiting = scope.spawn(|| a.vertex("late"));
        let waits = "FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
        wait_until("it waits for the lock", || count(&database, waits) == 1);
        thread::scope(|scope| {
            for other in &others {
                scope.spawn(|| (0..50).for_each(|id| assert_eq!(other.vertex("v"), id)));
            }
        });
        assert!(!waiting.is_finished());
        drop(holder.stdin.take());
        holder.wait().unwrap();
        assert_eq!(waiting.join().unwrap(), 1);
    });
    for name in 0..8 {
        let events = b.ns(&name.to_string()).resume_from("0").until_marker();
        assert_eq!(seqs(&events), Vec::from_iter(1..=50));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_group_that_is_stuck_holds_up_no_later_write() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let server = node("[Server]\nWorkers = 1", &database).started();
    let [stuck, other] = ["stuck", "other"].map(|name| server.create_ns(name, json!({})));
    [&stuck, &other].iter().for_each(|api| _ = api.vertex("first"));
    services::sql(
        &database,
        "CREATE TABLE go (); \
         CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
            WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN new; \
         END $$; \
         CREATE TRIGGER stall BEFORE INSERT ON records FOR EACH ROW \
            WHEN (position('slow'::bytea IN new.body) > 0) EXECUTE FUNCTION stall()",
    );
    thread::scope(|scope| {
        let waiting = scope.spawn(|| stuck.vertex("slow"));
        let stalls = "FROM pg_stat_activity WHERE wait_event = 'PgSleep' \
            AND query_start < now() - interval '0.5 seconds'";
        wait_until("its statement is stuck", || count(&database, stalls) == 1);
        assert_eq!(other.vertex("v"), 1);
        assert!(!waiting.is_finished());
        services::sql(&database, "INSERT INTO go DEFAULT VALUES");
        assert_eq!(waiting.join().unwrap(), 1);
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_write_in_doubt_is_not_run_again_once_its_record_is_gone() {
    let postgres = Postgres::start();
    let (database, relay) = (new_database(&postgres.url()), Relay::to(postgres.port));
    let a = node("", &through(&relay, &postgres, &database)).started();
    let b = node("", &database).started();
    for (name, is_dropped) in [("pruned", false), ("dropped", true)] {
        let (ours, theirs) = (a.create_ns(name, json!({})), b.ns(name));
        // With every connection used, the statement is prepared, and so is sent at once.
        (0..40).for_each(|_| _ = ours.vertex("v"));
        relay.withhold_answers();
        thread::scope(|scope| {
            let reply = scope.spawn(|| ours.put("/vertex", json!({})));
            wait_until("it has committed", || theirs.get("/vertex/40").status == 200);
            if is_dropped {
                b.delete("/ns/dropped").expect(204);
                b.create_ns(name, json!({}));
            }
            // As compaction and the janitor do in their own time.
            services::sql(&database, "DELETE FROM records");
            relay.thaw();
            relay.switch_to(postgres.port);
            reply.join().unwrap().refused(503, "Commit in doubt", "");
        });
        theirs.get(if is_dropped { "/vertex/0" } else { "/vertex/41" }).expect(404);
    }
}
