//! Loads on a node of a cluster, with a PostgreSQL of its own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::host::{Host, NOISY, OPERATOR, SPARE_NAMES};
use crate::noise::{SPELL, flood, within};
use crate::quiet::Task;
use crate::report::{Report, milliseconds, time_bound};
use crate::support::services::{Postgres, new_database, sql};
use crate::support::*;
use crate::trial::Trial;
use crate::{bodies, disk};

fn with_node(scenario: impl FnOnce(&mut Host, &str) -> Report) -> Report {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    scenario(&mut Host::start(|server| server.env(POSTGRES_URL, &database)), &database)
}

pub fn rewrites() -> Report {
    // PostgreSQL's files shrink only after a vacuum, so this counts the rows that are still live.
    let live_bytes = "SELECT COALESCE(SUM(octet_length(body)), 0) FROM records";
    with_node(|host, database| {
        disk::rewrites_on(host, |_| sql(database, live_bytes).parse().unwrap())
    })
}

/// Twenty audited namespaces wait for the audit log's lock, which a frozen node holds.
pub fn audit_lock() -> Report {
    // This outlasts a node's wait for a lock or for a connection.
    const FROZEN: Duration = Duration::from_secs(12);
    with_node(|host, database| {
        for name in 0..SPARE_NAMES {
            host.operator().create_ns(&format!("{NOISY}-{name}"), json!({ "auditLane": NOISY }));
        }
        // No append can succeed without the lock, so the quiet tenant makes none.
        let trial = Trial { tasks: &[Task::Write, Task::Read, Task::Connect], ..Trial::USUAL };
        trial.run(host, |_, noise| {
            let mut holder = hold_audit_lock(database);
            let write = |name| _ = noise.writer().call(&format!("PUT ~-{name}/vertex"), "{}");
            thread::scope(|scope| {
                for name in 0..SPARE_NAMES {
                    scope.spawn(move || within(FROZEN, 1000).for_each(|_| write(name)));
                }
                thread::sleep(FROZEN);
                // This closes its input, which ends the session.
                holder.wait().unwrap();
            });
        })
    })
}

/// To the other nodes, this session is a node that froze in a commit.
fn hold_audit_lock(database: &str) -> Child {
    let mut command = Command::new("psql");
    command.args(["-XAtq", database]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut holder = command.spawn().unwrap();
    let script = "BEGIN; SELECT id FROM logs WHERE id = 1 FOR UPDATE;";
    writeln!(holder.stdin.as_ref().unwrap(), "{script}").unwrap();
    let locked = BufReader::new(holder.stdout.as_mut().unwrap()).lines().next();
    assert_eq!(locked.unwrap().unwrap(), "1");
    holder
}

/// A tenant lists its namespaces, after other tenants have written much through another node.
pub fn listing() -> Report {
    with_node(|host, database| {
        let other_node = Server::prepare_single(&key_entry(OPERATOR, "admin", &["*"], &[]));
        let other_node = other_node.env(POSTGRES_URL, database).started();
        let others =
            Vec::from_iter((0..20).map(|name| {
                other_node.key(OPERATOR).create_ns(&format!("other-{name}"), json!({}))
            }));
        let (lister, file) = (host.tenant(NOISY).audit, bodies::hub(150_000));
        let list = || {
            let start = Instant::now();
            lister.get("/ns").expect(200);
            start.elapsed()
        };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        let write_elsewhere = || {
            before.extend(others.iter().map(|_| list()));
            for other in &others {
                other.send("POST", "/bulk/import", file.as_str()).expect(200);
                after.push(list());
            }
        };
        let report = Trial::USUAL.run_after(host, write_elsewhere, |_, noise| {
            flood(8, 10_000, SPELL, |_| _ = noise.call("GET /ns", ""));
        });
        let [before, after] = [before, after].map(median);
        let figure = format!("median listing {}→{}", milliseconds(before), milliseconds(after));
        report.check(after <= time_bound(before), figure)
    })
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
