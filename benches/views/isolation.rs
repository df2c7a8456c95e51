//! What costly views do to a writer of their namespace, and to another tenant.

use std::thread;
use std::time::{Duration, Instant};

use crate::report::{Report, milliseconds, time_bound};
use crate::stage::Stage;
use crate::support::*;
use crate::timing::{Percentiles, delivery_times};
use crate::view::View;

const QUIET_TIME: Duration = Duration::from_secs(2);
/// A load takes no further step after this time, or after this many steps.
const LOAD_TIME: Duration = Duration::from_secs(5);
const MOST_STEPS: usize = 8;

/// In the random graph, a walk of any length reaches nearly everything.
const REACHED: &str = "MATCH (a)-[r*]->(b) WHERE id(a) IN $ids RETURN r, b";
const GATED: &str = "MATCH (a:gate {open: true})-[r*]->(b) RETURN r, b";

pub fn run(stage: &Stage) {
    println!(
        "  Each view walks nearly all of a million elements. Two tenants each write 200 times a\n  \
         second, and the time is from when a write is due until its event has been read."
    );
    let server = stage.server_with(1_000_000);
    server.create_ns("other", json!({}));
    // Clones of a client share a thread, so each writer gets a client of its own.
    let writers = [
        ("its own writer", Api::at(&server.address)),
        ("another tenant", Api::at(&server.address).ns("other")),
    ];
    let beside = |load: &mut dyn FnMut()| {
        thread::scope(|scope| {
            // The writers stop when the sender is dropped, so also if the load panics.
            let (running, watcher) = tokio::sync::watch::channel(());
            let threads = writers.each_ref().map(|(_, api)| {
                let watcher = watcher.clone();
                scope.spawn(move || delivery_times(api, api, || watcher.has_changed().is_ok()))
            });
            load();
            drop(running);
            threads.map(|thread| Percentiles::of(thread.join().unwrap()))
        })
    };
    let quiet = beside(&mut || thread::sleep(QUIET_TIME));
    let trial = |what: &str, step: &mut dyn FnMut(usize)| {
        let (start, mut steps) = (Instant::now(), 0);
        let loaded = beside(&mut || {
            while steps < MOST_STEPS && start.elapsed() < LOAD_TIME {
                step(steps);
                steps += 1;
            }
        });
        let mut report = Report::default();
        for (((name, _), quiet), loaded) in writers.iter().zip(quiet).zip(loaded) {
            let [quiet, loaded] = [quiet, loaded].map(|it| Duration::from_secs_f64(it.p99 / 1e3));
            let [from, to, most] = [quiet, loaded, time_bound(quiet)].map(milliseconds);
            let figure = format!("{name}'s p99 {from}→{to} ms (at most {most})");
            report = report.check(loaded <= time_bound(quiet), figure);
        }
        let seconds = start.elapsed().as_secs_f64();
        stage.print(what, report.note(format_args!("{steps} in {seconds:.1} s")));
    };

    let gate = server.vertex("gate");
    (0..10).for_each(|target| _ = server.edge(gate, "to", target));
    let mut gated = View::open(&server, GATED, json!({}));
    trial("a view fills and empties", &mut |_| {
        for is_open in [true, false] {
            server.set(gate, "open", json!(is_open));
            gated.await_update();
        }
    });
    trial("a new view opens", &mut |step| {
        View::open(&server, REACHED, json!({ "ids": [gate, step] }));
    });
}
