//! Three nodes, PostgreSQL and Redis, all on this machine.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::services::{Postgres, Redis, new_database};
use crate::support::*;
use crate::timing::delivery_times;
use crate::{bench, data, report, report_bench, report_latency, timed};

pub fn run() {
    let (postgres, redis) = (Postgres::start(), Redis::start());
    let database = new_database(&postgres.url());
    let node = || {
        Server::prepare_single("")
            .env(POSTGRES_URL, &database)
            .env("GRAPHFEED__Cluster__RedisUrl", &redis.url())
    };
    let nodes = [(); 3].map(|()| node().started());
    wait_until("all have Redis", || {
        nodes.iter().all(|node| node.log().contains("connected to Redis"))
    });

    let start = Instant::now();
    let times = delivery_times(&nodes[0], &nodes[1], || start.elapsed() < Duration::from_secs(10));
    report_latency("write on one node, event on another, 200 commits/s", times);
    report_bench("one namespace, written on one node", &bench(&nodes[0], "", "--subscribers 32"));
    report_bench(
        "100 namespaces, written on one node",
        &bench(&nodes[0], "", "--subscribers 100 --namespaces 100"),
    );

    let start = Instant::now();
    let write = |node: &Server| {
        std::iter::repeat_with(|| node.vertex("v"))
            .take_while(|_| start.elapsed().as_secs() < 3)
            .count()
    };
    let commits: usize = thread::scope(|scope| {
        let writers = Vec::from_iter(
            nodes.iter().cycle().take(15).map(|node| scope.spawn(move || write(node))),
        );
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    report("one namespace, written on all three", format_args!("{} commits/s", commits / 3));
    timed("reads, one at a time", 5000, || {
        (0..5000).for_each(|_| drop(nodes[0].get("/vertex/0").expect(200)))
    });

    let file = data::file(1_000_000);
    timed("import on one node, until another has it", 1_000_000, || {
        nodes[0].send("POST", "/bulk/import", file).expect(200);
        nodes[1].get("/edge/count").expect(200);
    });
    let events = json!(vec![json!({ "event_type": "e" }); 500]);
    timed("audit append, 500 at a time", 100_000, || {
        (0..200).for_each(|_| drop(nodes[0].post("/api/v1/audit", events.clone()).expect(201)))
    });
    timed("audit replay", 100_000, || {
        crate::Download::start(&nodes[1], "/api/v1/feed?since_seq=0").count("\ndata: ", 100_000)
    });
}
