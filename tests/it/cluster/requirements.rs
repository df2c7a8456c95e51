//! A service that is set up wrongly stops the start, with a fix that works as it is printed.

use super::*;
use crate::support::services::sql;

/// The rest of the line, from `start` on.
fn fix<'a>(log: &'a str, start: &str) -> &'a str {
    log[log.find(start).unwrap()..].lines().next().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_user_without_rights_is_told_the_grant() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    // The first may not make the tables, and the second may not use them.
    for (user, grant) in [("first-user", "GRANT USAGE, CREATE"), ("second", "GRANT SELECT")] {
        sql(&database, &format!("CREATE ROLE {user:?} LOGIN"));
        let address = database.replace("postgres@", &format!("{user}@"));
        sql(&database, fix(&refusal(node("", &address), grant), grant));
        node("", &address).started().vertex("v");
    }

    // The first release made one table less.
    sql(&database, "DROP TABLE uninterrupted");
    let (address, grant) = (database.replace("postgres@", "second@"), "GRANT USAGE, CREATE");
    sql(&database, fix(&refusal(node("", &address), grant), grant));
    node("", &address).started().vertex("v");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_database_that_cannot_hold_all_text_is_refused() {
    let postgres = Postgres::start();
    let address = |name: &str| format!("{}/{name}", postgres.url());
    for (name, encoding) in [("latin", "LATIN1"), ("bytes", "SQL_ASCII")] {
        let create =
            format!("CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0");
        sql(&address("postgres"), &create);
    }
    let log = refusal(node("", &address("latin")), "has the encoding LATIN1");
    sql(&address("postgres"), fix(&log, "CREATE DATABASE"));
    for name in ["new_name", "bytes"] {
        let node = node("", &address(name)).started();
        node.post("/api/v1/audit", json!([{ "event_type": "東京" }])).expect(201);
        assert_eq!(crate::audit::query(&node, "")[0]["event_type"], "東京");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_redis_user_without_rights_is_told_the_acl_line() {
    let (postgres, mut redis) = (Postgres::start(), Redis::start());
    let (database, url) = (new_database(&postgres.url()), redis.url());
    let with = |login: &str, path: &str| {
        let url = url.replace("//", &format!("//{login}")) + path;
        node("", &database).env("GRAPHFEED__Cluster__RedisUrl", &url)
    };
    for (rights, path) in [
        ("+@all", ""),
        ("allchannels +publish", ""),
        ("allchannels +subscribe", ""),
        ("allchannels +@pubsub", "/1"),
    ] {
        redis.command(&format!("ACL SETUSER feed reset resetchannels on >sesame {rights}"));
        let log = refusal(with("feed:sesame@", path), "ACL SETUSER feed");
        assert!(!log.contains("sesame"), "{log}");
        // The line is enough for a user who has no other right.
        redis.command("ACL SETUSER feed resetchannels -@all");
        redis.command(fix(&log, "ACL SETUSER"));
        let node = with("feed:sesame@", path).started();
        wait_until("it has Redis", || node.log().contains("connected to Redis"));
    }
    refusal(with("feed:wrong@", ""), "doesn't let the user feed in");
    redis.command("ACL SETUSER default off");
    refusal(with("", ""), "doesn't let the user default in");

    redis.kill();
    with("feed:sesame@", "").started().vertex("v");
}
