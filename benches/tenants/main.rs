//! Puts a server under one hostile load after another, and checks that a quiet tenant doesn't
//! suffer and that memory stays bounded: `cargo bench --bench tenants [-- NAME…]`. It needs Linux,
//! `prlimit`, `strace` and PostgreSQL, and exits with 1 if a scenario misses a bound.

#[path = "../features/data.rs"]
mod data;
#[path = "../../tests/it/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

mod arguments;
mod audit;
mod bodies;
mod cluster;
mod connections;
mod disk;
mod host;
mod idle;
mod memory;
mod mix;
mod noise;
mod quiet;
mod reads;
mod report;
mod request;
mod trial;
mod writes;

use std::process::ExitCode;

use report::Report;

type Scenario = (&'static str, fn() -> Report);

const SCENARIOS: &[Scenario] = &[
    ("hub-reads", || reads::HUB.alone()),
    ("unread-answers", || reads::UNREAD_ANSWERS.alone()),
    ("trickled-bodies", || writes::TRICKLED_BODIES.alone()),
    ("rare-filters", || reads::RARE_FILTERS.alone()),
    ("stalled-graphs", || reads::STALLED_GRAPHS.alone()),
    ("audit-streams", connections::audit_streams),
    ("idle-connections", connections::silent),
    ("audit-queries", || audit::QUERIES.alone()),
    ("abandoned-writes", || writes::ABANDONED.alone()),
    ("large-writes", || writes::LARGE.alone()),
    ("endless-writes", writes::endless),
    ("slow-disk-saves", disk::saves),
    ("slow-disk-appends", disk::appends),
    ("rewrites", disk::rewrites),
    ("cluster-rewrites", cluster::rewrites),
    ("cluster-audit-lock", cluster::audit_lock),
    ("cluster-listing", cluster::listing),
    ("once-busy", idle::once_busy),
    ("drop", idle::drop_graph),
    ("clear", idle::clear_graph),
    ("mix", mix::run),
    ("idle-namespaces", idle::namespaces),
    ("start", idle::start),
    ("stalled-pages", || reads::STALLED_PAGES.alone()),
    ("stalled-audit-pages", || audit::STALLED_PAGES.alone()),
    ("stalled-audit-replays", || audit::STALLED_REPLAYS.alone()),
    ("hub-copies", || reads::HUB_COPIES.alone()),
    ("loads-and-trims", || writes::LOADS_AND_TRIMS.alone()),
    ("abandoned-analytics", || writes::ABANDONED_ANALYTICS.alone()),
    ("trickled-imports", || writes::TRICKLED_IMPORTS.alone()),
    ("namespace-churn", || writes::NAMESPACE_CHURN.alone()),
];

fn main() -> ExitCode {
    let names = match arguments::chosen(&Vec::from_iter(SCENARIOS.iter().map(|(name, _)| *name))) {
        Ok(names) => names,
        Err(code) => return code,
    };
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    println!(
        "Each p99 is in ms, when quiet → under load. A ! marks a figure that is out of bounds."
    );
    let mut code = ExitCode::SUCCESS;
    for (name, run) in SCENARIOS {
        if names.contains(name) {
            let report = std::panic::catch_unwind(run)
                .unwrap_or_else(|_| Report::default().check(false, "the scenario broke off"));
            println!("{name:<22}{report}");
            if report.is_missed() {
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
