//! Several nodes on one PostgreSQL and one Redis behave as one server.

mod connecting;
mod failures;
mod grouping;
mod moving;
mod outages;
mod relay;
mod requirements;
mod sharing;

use crate::support::services::{Postgres, Redis, new_database};
use crate::support::*;

struct Cluster {
    nodes: [Server; 3],
    database: String,
    postgres: Postgres,
    redis: Redis,
}

impl Cluster {
    fn start(config: &str) -> Self {
        let (postgres, redis) = (Postgres::start(), Redis::start());
        let database = new_database(&postgres.url());
        let mut nodes = [(); 3]
            .map(|()| node(config, &database).env("GRAPHFEED__Cluster__RedisUrl", &redis.url()));
        // Together, on an empty database.
        std::thread::scope(|scope| {
            nodes.iter_mut().for_each(|node| drop(scope.spawn(|| node.resume())))
        });
        wait_until("all have Redis", || {
            nodes.iter().all(|node| node.log().contains("connected to Redis"))
        });
        Self { nodes, database, postgres, redis }
    }
}

/// A node that is yet to be started, with no Redis. Its home, where libpq's files are, is its own.
fn node(config: &str, database: &str) -> Server {
    let server = Server::prepare_single(config).env(POSTGRES_URL, database);
    let home = server.directory.path().display().to_string();
    server.env("HOME", &home)
}

/// Checks that the node doesn't start, and that it names the cause. Returns all that it printed.
#[track_caller]
fn refusal(mut node: Server, cause: &str) -> String {
    let log = node.try_resume().expect_err("it must not start");
    assert!(log.contains(cause), "{log} lacks {cause:?}");
    log
}
