//! Measures live views, and prints each figure with its bound:
//! `cargo bench --bench views [-- GROUP…]`. It exits with 1 if a figure misses its bound.
//!
//! Each server runs on one core, and the load on another. Linux only. For the comparison with Drasi,
//! `DRASI_PYTHON` must name a Python that has PyPI's `drasi-lib`.

#[path = "../tenants/arguments.rs"]
mod arguments;
#[path = "../features/data.rs"]
mod data;
#[path = "../features/download.rs"]
mod download;
#[path = "../compare/process.rs"]
#[allow(dead_code, reason = "the comparison uses the rest")]
mod process;
#[path = "../tenants/report.rs"]
#[allow(dead_code, reason = "the tenants' benchmark uses the rest")]
mod report;
#[path = "../../tests/it/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;
#[path = "../features/timing.rs"]
mod timing;

mod costs;
mod isolation;
mod peer;
mod rates;
mod stage;
mod view;

use std::process::ExitCode;

use report::Report;
use stage::Stage;

type Group = (&'static str, fn(&Stage));

const GROUPS: [Group; 7] = [
    ("teams", rates::teams),
    ("fanout", rates::fan_out),
    ("opening", costs::opening),
    ("writes", costs::property_writes),
    ("hub", costs::hub),
    ("isolation", isolation::run),
    ("query", costs::queries),
];

fn main() -> ExitCode {
    let names = match arguments::chosen(&GROUPS.map(|(name, _)| name)) {
        Ok(names) => names,
        Err(code) => return code,
    };
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let stage = Stage::take();
    println!("A ! marks a figure that is out of bounds.");
    for (name, run) in GROUPS.iter().filter(|(name, _)| names.contains(name)) {
        println!("\n{name}");
        if std::panic::catch_unwind(|| run(&stage)).is_err() {
            stage.print(name, Report::default().check(false, "the group broke off"));
        }
    }
    if stage.has_missed() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
