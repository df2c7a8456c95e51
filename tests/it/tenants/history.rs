//! History keeps events, and not the values that they wrote.

use super::*;

const HISTORY: &str = "[ChangeFeed]\nHistoryEvents = 100000\n";
const ROUNDS: usize = 120;

/// Logs about 120 MiB.
fn rewrite_one_value(api: &Api) {
    (0..ROUNDS).for_each(|round| drop(api.set(0, "p", text((1 << 20) + round))));
}

#[test]
fn old_values_leave_the_disk_and_their_events_stay() {
    let mut server = Server::single(HISTORY);
    let mut stream = server.feed("");
    server.put("/vertex", json!({ "label": "l", "properties": { "p": "a secret" } })).expect(201);
    rewrite_one_value(&server);
    let events = stream.events(ROUNDS + 1);
    wait_until("the disk is free", || server.disk_use() < 24 << 20);

    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    let count = "SELECT COUNT(*) FROM (SELECT body FROM records UNION ALL SELECT body FROM history) \
                 WHERE instr(body, CAST('a secret' AS BLOB))";
    assert_eq!(database.query_row(count, [], |row| row.get::<_, i64>(0)).unwrap(), 0);
    server.crash_and_resume();
    assert_eq!(server.resume_from("0").until_marker(), events);
}

#[test]
fn cursors_from_before_a_skip_of_seqs_still_replay() {
    let mut server = Server::single(HISTORY);
    let start = server.vertices("kept", 2);
    services::run(server.command().args(["backup", "backup"]));
    server.kill();
    server = server.env("GRAPHFEED__Durability__Directory", "backup").started();
    server.vertices("restored", 2);
    assert_eq!(server.resume_from("3").event()["idsVoid"], true);
    server.vertex("skipped to");
    for _ in 0..2 {
        let replay = server.resume_from(&start).until_marker();
        assert_eq!(field(&replay, "label"), json!(["restored", "restored", null, "skipped to"]));
        server.crash_and_resume();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_cluster_prunes_old_values_and_a_node_that_slept_still_sends_every_event() {
    let postgres = services::Postgres::start();
    let database = services::new_database(&postgres.url());
    let [writer, sleeper] = Server::nodes("", &database);
    writer.vertex("v");
    sleeper.read("/graph");
    let mut stream = sleeper.feed("");
    sleeper.signal("STOP");
    rewrite_one_value(&writer);
    wait_until("the log is pruned", || {
        let stored = services::sql(&database, "SELECT sum(length(body)) FROM records");
        stored.parse::<usize>().unwrap() < 48 << 20
    });
    sleeper.signal("CONT");
    assert_eq!(seqs(&stream.events(ROUNDS)), Vec::from_iter(2..=ROUNDS as u64 + 1));
    assert!(sleeper.read("/graph") == writer.read("/graph"));
}
