//! Many namespaces, many connections, and what one tenant does to another.

use std::thread;
use std::time::Duration;

use crate::graph::cli;
use crate::support::*;
use crate::timing::delivery_times;
use crate::{Download, bench, data, report, report_bench, report_latency, timed};

const VOLATILE: &str = "[Durability]\nVolatile = true\n";

pub fn many_namespaces() {
    for count in [1000, 10_000] {
        let mut server = Server::single("");
        timed("create a namespace and write to it", count, || {
            (1..count).for_each(|name| {
                drop(server.create_ns(&name.to_string(), json!({})).vertices("v", 1))
            });
        });
        server.kill();
        timed("start", count, || server.resume());
        report("memory after the start", format_args!("{} MiB", server.resident_memory() >> 20));
        timed("GET /ns", count, || server.get("/ns").expect(200));
        timed("graphfeed ns list", count, || cli(&server, &["ns", "list"]));
        timed("graphfeed tail --all, an event of each", count, || {
            cli(&server, &["tail", "--all", "--count", &(count - 1).to_string()])
        });
    }
    for count in [100, 1000] {
        let flags = format!("--namespaces {count} --subscribers {count}");
        report_bench(
            &format!("{count} busy namespaces, durable"),
            &bench(&Server::single(""), "", &flags),
        );
    }
}

pub fn requests() {
    let secret = "a secret of more than thirty-two bytes";
    let claims = json!({ "exp": u32::MAX, "access": "admin", "namespaces": ["*"] });
    let key = jsonwebtoken::EncodingKey::from_secret(secret.as_bytes()).unwrap();
    let token = jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap();
    let keys = String::from_iter(
        (0..1000).map(|key| key_entry(&format!("key{key}"), "admin", &["*"], &[])),
    );
    for (what, security, credential) in [
        ("no credential", String::new(), ""),
        ("one of 1,000 keys", keys, "key7"),
        ("an HS256 token", format!("[Security]\nJwtSecret = {secret:?}"), &token),
    ] {
        let server = Server::single(&format!("{VOLATILE}[Server]\nWorkers = 1\n{security}"));
        report_bench(
            &format!("one subscriber, {what}"),
            &bench(&server, credential, "--subscribers 1"),
        );
    }
    for (workers, subscribers) in [(1, 32), (2, 32), (1, 1000), (2, 1000)] {
        let server = Server::single(&format!("{VOLATILE}[Server]\nWorkers = {workers}"));
        report_bench(
            &format!("{subscribers} subscribers, Workers = {workers}"),
            &bench(&server, "", &format!("--subscribers {subscribers}")),
        );
    }
}

pub fn storm() {
    for count in [1000, 10_000] {
        let server = Server::single("[ChangeFeed]\nMaxSubscribers = 10000");
        server.vertices("v", 100);
        let _open = timed("clients reconnect at once, each 100 events behind", count, || {
            let mut streams =
                Vec::from_iter((0..count).map(|_| Download::start(&server, "/changefeed?since=0")));
            streams.iter_mut().for_each(|stream| stream.count("\ndata: ", 100));
            streams
        });
    }
}

pub fn isolation() {
    let server = Server::single("");
    let _others = Vec::from_iter(
        (0..1000).map(|name| server.create_ns(&name.to_string(), json!({})).feed("")),
    );
    // Clones of a client share a thread, which a large upload would keep from the quiet tenant.
    let other_client = Api::new(server.address.rsplit(':').next().unwrap().parse().unwrap());
    let (quiet, noisy, file) = (server.ns("1"), other_client.ns("0"), data::file(1_000_000));
    let audited = other_client.create_ns("audited", json!({ "auditLane": "default" }));
    let during = |what: &str, noise: &(dyn Fn() + Sync)| {
        thread::scope(|scope| {
            let noise = scope.spawn(noise);
            report_latency(what, delivery_times(&quiet, &quiet, || !noise.is_finished()));
        });
    };
    during("1,000 namespaces subscribed, all quiet", &|| thread::sleep(Duration::from_secs(2)));
    during("another imports a million elements", &|| {
        drop(noisy.send("POST", "/bulk/import", file.clone()).expect(200))
    });
    during("another exports, trims, saves and clears them", &|| {
        noisy.get("/bulk/export").expect(200);
        noisy.act("/trim");
        noisy.send("PUT", "/save", "").expect(200);
        noisy.act("/tabularasa");
    });
    during("another floods single writes to 32 subscribers", &|| {
        drop(bench(&server, "", "--subscribers 32"))
    });
    during("another floods batches to 1,000 subscribers", &|| {
        drop(bench(&server, "", "--subscribers 1000 --batch 1000"))
    });
    during("another writes audited batches of 100,000", &|| {
        (0..3).for_each(|_| drop(audited.vertices("v", 100_000)))
    });
}
