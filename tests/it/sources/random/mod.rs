//! Random transactions amid crashes and DDL. After each round, the graph must equal the tables.
//!
//! A seed fixes each party's choices, but not how their threads interleave. GRAPHFEED_SEED and
//! GRAPHFEED_SECONDS set a run.

mod statements;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::*;

const SOURCE: Source = Source::of(&["account", "tag", "shelf", "item", "visit", "ledger"])
    .with_edges(&["tagging"])
    .hiding(&["account.secret"]);

#[derive(Clone, Copy, Debug)]
enum Disturbance {
    None,
    Truncate,
    AlterColumns,
    AlterPartitions,
    DropSlot,
    KillServer,
    KillServerWhileItCopies,
    KillDatabase,
    KillBoth,
}

impl Disturbance {
    const ALL: [Self; 9] = [
        Self::None,
        Self::Truncate,
        Self::AlterColumns,
        Self::AlterPartitions,
        Self::DropSlot,
        Self::KillServer,
        Self::KillServerWhileItCopies,
        Self::KillDatabase,
        Self::KillBoth,
    ];

    fn cause(self, server: &mut Server, database: &Database, rng: &mut Rng) {
        let mut commit = |start: fn(&mut Rng) -> String| {
            let start = start(rng);
            wait_until(&start, || {
                let transaction = statements::transaction(rng, &start);
                try_transaction(&database.session(), &transaction)
                    && transaction.ends_with("COMMIT")
            });
        };
        match self {
            Self::None => {}
            Self::Truncate => commit(statements::truncate),
            Self::AlterColumns => commit(statements::alter_columns),
            Self::AlterPartitions => commit(statements::alter_partitions),
            Self::DropSlot => database.drop_slots(),
            Self::KillServer => server.crash_and_resume(),
            Self::KillServerWhileItCopies => {
                server.after_log("copying the tables", || database.drop_slots());
                server.crash_and_resume();
            }
            Self::KillDatabase => kill_and_recover(database),
            Self::KillBoth => {
                database.postgres.stop("immediate");
                server.crash_and_resume();
                database.postgres.resume("");
            }
        }
    }
}

/// When one of its processes is killed, PostgreSQL ends them all, and recovers from its WAL.
fn kill_and_recover(database: &Database) {
    let victim = database.session();
    let (witness, pid) = (database.session(), victim.sql("SELECT pg_backend_pid()"));
    signal(pid.parse().unwrap(), "KILL");
    wait_until("the database has crashed", || witness.try_sql("SELECT 1").is_err());
    wait_until("the database has recovered", || database.try_session().is_ok());
}

/// It may break a constraint, meet a deadlock or lose its connection. Anything else is a mistake.
fn try_transaction(session: &Session, transaction: &str) -> bool {
    let Err(error) = session.try_sql(transaction) else { return true };
    let is_expected = error.code().is_none_or(|it| ["23", "40", "57"].contains(&&it.code()[..2]));
    assert!(is_expected, "{transaction}: {error:?}");
    false
}

fn write_while(goes_on: impl Fn() -> bool, database: &Database, done: &AtomicUsize, mut rng: Rng) {
    let mut session = None;
    wait_until("the round ends", || {
        // A burst for each poll leaves the server time to keep up.
        for _ in 0..4 {
            session = session.take().or_else(|| database.try_session().ok());
            session = session
                .take()
                .filter(|session| try_transaction(session, &statements::transaction(&mut rng, "")));
            done.fetch_add(session.is_some().into(), Relaxed);
        }
        !goes_on()
    });
}

/// Two writers work before, during and after the disturbances.
fn round(mirror: &mut Mirror, disturbances: &[Disturbance], rng: &mut Rng) {
    let Mirror { server, database, .. } = mirror;
    let (database, done, writers) = (&*database, &AtomicUsize::new(0), [rng.fork(), rng.fork()]);
    let mut rng = rng.fork();
    let let_them_write = |rng: &mut Rng| {
        let goal = done.load(Relaxed) + rng.usize(5..40);
        wait_until("the writers go on", || done.load(Relaxed) >= goal);
    };
    std::thread::scope(|scope| {
        let disturber = scope.spawn(|| {
            for disturbance in disturbances {
                let_them_write(&mut rng);
                disturbance.cause(server, database, &mut rng);
            }
            let_them_write(&mut rng);
        });
        let goes_on = || !disturber.is_finished();
        std::thread::scope(|scope| {
            for rng in writers {
                scope.spawn(move || write_while(goes_on, database, done, rng));
            }
        });
    });
}

/// The feed since the empty graph creates each element once, and leads to today's graph.
fn check_feed(mirror: &Mirror, start: &str) {
    let (mut ids, mut ledger_rows) = (BTreeSet::new(), 0);
    for event in events_since(mirror, start, "") {
        let (kind, id) = (event["kind"].as_str().unwrap(), event["id"].as_i64());
        let fits = match kind {
            "vertexCreated" | "edgeCreated" => ids.insert(id),
            "vertexRemoved" | "edgeRemoved" => ids.remove(&id),
            "propertySet" | "propertyRemoved" => ids.contains(&id),
            _ => false,
        };
        assert!(fits, "{event} doesn't follow from the events before it");
        if event["label"] == "ledger" {
            // A fresh copy would mend a row that came twice, but only by removing it.
            assert_eq!(kind, "vertexCreated", "{event}");
            ledger_rows += 1;
        }
    }
    assert_eq!(ledger_rows.to_string(), mirror.database.sql("SELECT count(*) FROM ledger"));
    let graph = mirror.read("/graph");
    let elements = ["vertices", "edges"].iter().flat_map(|list| graph[list].as_array().unwrap());
    assert_eq!(ids, elements.map(|element| element["id"].as_i64()).collect());
    println!("{ledger_rows} transactions were each applied once");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_graph_comes_to_equal_the_tables_and_no_change_is_applied_twice() {
    let variable = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let seed = variable("GRAPHFEED_SEED").unwrap_or_else(|| fastrand::u64(..));
    let length = Duration::from_secs(variable("GRAPHFEED_SECONDS").unwrap_or(8));
    println!("GRAPHFEED_SEED={seed}");
    let mut rng = Rng::with_seed(seed);

    let mut mirror = Mirror::prepare(include_str!("schema.sql"), SOURCE, HISTORY).started();
    let (cursor, start) = (mirror.cursor(), Instant::now());
    // Each comes alone first, so that no fresh copy for another covers up what it did.
    let mut alone = Disturbance::ALL.to_vec();
    rng.shuffle(&mut alone);
    while !alone.is_empty() || start.elapsed() < length {
        let disturbances = match alone.pop() {
            Some(disturbance) => vec![disturbance],
            None => (0..rng.u8(1..4)).filter_map(|_| rng.choice(Disturbance::ALL)).collect(),
        };
        println!("{:.1?}: {disturbances:?}", start.elapsed());
        round(&mut mirror, &disturbances, &mut rng);
        mirror.settle();
    }
    check_feed(&mirror, &cursor);
}
