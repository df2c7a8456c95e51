//! Compares graphfeed with Durable Streams and Nchan: `cargo bench --bench compare`.
//!
//! Each workload gets fresh servers, which run one at a time. Where a rate is measured, they take
//! turns of half a second. A server and the load share all cores, or have one each. Linux only.

mod measure;
mod peer;
mod process;
mod server;
mod table;
mod turn;
mod workload;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use futures_util::future::join_all;
use tokio::sync::Mutex;
use tokio::task::LocalSet;

use crate::measure::measure;
use crate::process::Cores;
use crate::server::Kind;
use crate::table::Table;
use crate::workload::{WORKLOADS, Workload};

/// Compares graphfeed with other servers.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench compare --")]
struct Args {
    /// Run only the workloads with this name, or else with this in their name
    workloads: Vec<String>,

    /// The servers to run
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "graphfeed,one-worker,durable-streams,nchan"
    )]
    servers: Vec<Kind>,

    /// How long to load each server in each workload
    // Durable Streams ends a subscription after a minute, and the others' turns count towards that.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..=12))]
    seconds: u64,

    /// Passed by `cargo bench`, but not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let args = Args::parse();
    let tasks = LocalSet::new();
    tokio::select! {
        // Listens first, so that a server is stopped and its files removed on the way out.
        biased;
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        outcome = tasks.run_until(compare(args)) => outcome,
    }
}

async fn compare(args: Args) -> Result<()> {
    let workloads = select(&args.workloads)?;
    let all_cores = Cores::all()?;
    let pinned = all_cores.one_each()?;
    // The servers inherit the limit.
    rlimit::increase_nofile_limit(u64::MAX)?;

    let mut kinds = args.servers;
    kinds.retain(|kind| kind.program().inspect_err(|missing| println!("{missing}")).is_ok());
    ensure!(!kinds.is_empty(), "there is no server to run");
    println!(
        "Pinned servers on core {} with the load on core {}, {} s each",
        pinned.server, pinned.load, args.seconds
    );

    let length = Duration::from_secs(args.seconds);
    let mut table = Table::start();
    for workload in workloads {
        let cores = if workload.is_pinned { &pinned } else { &all_cores };
        process::pin_self(&cores.load)?;
        let turns = Mutex::new(());
        let trials = kinds.iter().filter(|kind| kind.takes_part_in(workload)).map(async |&kind| {
            (kind, measure(kind, workload, &cores.server, length, &turns).await)
        });
        table.print(workload, &join_all(trials).await);
    }
    table.finish()
}

fn select(filters: &[String]) -> Result<Vec<&'static Workload>> {
    let mut selected = Vec::new();
    for filter in filters {
        let before = selected.len();
        match WORKLOADS.iter().find(|workload| workload.name == filter) {
            Some(workload) => selected.push(workload),
            None => selected.extend(WORKLOADS.iter().filter(|each| each.name.contains(filter))),
        }
        let names = WORKLOADS.iter().map(|workload| workload.name).collect::<Vec<_>>().join(", ");
        ensure!(selected.len() > before, "no workload matches {filter:?}; choose from {names}");
    }
    Ok(if filters.is_empty() { WORKLOADS.iter().collect() } else { selected })
}
