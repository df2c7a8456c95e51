//! Changes and deliveries a second, under the load of `graphfeed bench`.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use graphfeed::bench::{self, Account, Endpoint, GraphTarget, Load, Plan, Teams, Until, grouped};
use tokio::task::LocalSet;

use crate::peer::Drasi;
use crate::process::CpuUse;
use crate::report::Report;
use crate::stage::{Stage, Storage};

const LENGTH: Duration = Duration::from_secs(3);
const FEWEST_TEAMS: usize = 100;
/// A number of views, and how many times Drasi's rate is the bound there.
const LEADS: [(usize, f64); 2] = [(1, 3.0), (100, 50.0)];
const MANY_VIEWS: usize = 10_000;

pub fn teams(stage: &Stage) {
    println!(
        "  Each view is a team of ten, with one subscriber. Each change is a request of its own,\n  \
         and counts once that subscriber has an update that includes it. An update that merges two\n  \
         changes of one person has only the later score. Drasi reports every change, but runs\n  \
         inside its driver, with no socket and no disk."
    );
    let drasi = Drasi::find();
    let peer_rates = LEADS.map(|(views, _)| {
        let rate = drasi.as_ref()?.changes_per_second(stage, views, LENGTH);
        let report = Report::default().note(per_second(rate, "changes"));
        stage.print(&format!("Drasi, {}", count_views(views)), report);
        Some(rate)
    });
    for storage in [Storage::Volatile, Storage::Durable] {
        let row = |views: usize, bound: Option<(f64, Option<f64>, &str)>| {
            let plan = Plan { labels: views, ..Plan::fan_out(views) };
            let teams = Teams { count: views.max(FEWEST_TEAMS), size: Teams::USUAL_SIZE };
            let run = measure(stage, storage, |target| Load::prepare_views(target, plan, teams));
            let rate = run.outcome.events_per_second;
            let mut report = Report::default().note(per_second(rate, "changes"));
            if let Some((other, least, whose)) = bound {
                report = match least {
                    Some(least) => at_least(report, rate / other, least, whose),
                    None => report.note(format_args!("{:.2}x {whose}", rate / other)),
                };
            }
            stage.print(&format!("{storage:?}, {}", count_views(views)), run.add_to(report));
            rate
        };
        let [_, with_100] = std::array::from_fn(|index| {
            let (views, least) = LEADS[index];
            // Drasi stores nothing, so only a server that doesn't either is held to the bound.
            let least = matches!(storage, Storage::Volatile).then_some(least);
            row(views, peer_rates[index].map(|rate| (rate, least, "Drasi's")))
        });
        row(MANY_VIEWS, Some((with_100, Some(0.5), "the rate with 100")));
    }
}

pub fn fan_out(stage: &Stage) {
    println!(
        "  A delivery is one change at one subscriber, so an update that merges ten changes counts\n  \
         as ten. The view has more people than there can be undelivered changes, so merging\n  \
         drops none: each delivery is an element that the subscriber has read."
    );
    let plan = Plan::fan_out(1000);
    let deliveries = |run: &Run| {
        Report::default().note(per_second(run.outcome.deliveries_per_second, "deliveries"))
    };
    let feed = measure(stage, Storage::Volatile, |target| Load::prepare(target, plan));
    stage.print("1,000 subscribers of the graph feed", feed.add_to(deliveries(&feed)));

    let teams = Teams { count: 1, size: plan.elements_per_channel() };
    let view = measure(stage, Storage::Volatile, |target| Load::prepare_views(target, plan, teams));
    let ratio = view.outcome.deliveries_per_second / feed.outcome.deliveries_per_second;
    let report = at_least(deliveries(&view), ratio, 0.5, "the feed's");
    stage.print("1,000 subscribers of one view", view.add_to(report));
}

struct Run {
    outcome: bench::Report,
    cpu: CpuUse,
}

/// Runs the load against a fresh server.
fn measure<A: Account, Preparing: Future<Output = Result<Load<GraphTarget, A>>>>(
    stage: &Stage,
    storage: Storage,
    prepare: impl FnOnce(Rc<GraphTarget>) -> Preparing,
) -> Run {
    let (server, mut cpu) = (stage.server(storage), CpuUse::default());
    let run = async {
        let endpoint = Endpoint::new(&server.url("").parse()?, None)?;
        let mut load = prepare(Rc::new(GraphTarget::new(endpoint, "bench"))).await?;
        load.subscribe().await?;
        let delivery = async {
            load.publish(Until::Elapsed(LENGTH)).await?;
            load.finish().await
        };
        cpu.during(server.pid(), delivery).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    Run { outcome: LocalSet::new().block_on(&runtime, run).unwrap(), cpu }
}

impl Run {
    fn add_to(&self, mut report: Report) -> Report {
        let bench::Report { tally, copies, .. } = self.outcome;
        let mut faults = tally.gaps + tally.repeats + tally.resyncs;
        if let Some(copies) = copies {
            let merged = tally.deliveries as f64 / copies.updates as f64;
            report = report.note(format_args!("{merged:.1} changes an update"));
            faults += copies.wrong_copies;
        }
        let (server, load) = (self.cpu.server_percent(), self.cpu.load_percent());
        report
            .note(format_args!("CPU {server:.0}%, load's {load:.0}%"))
            .check(faults == 0, format_args!("{faults} faults"))
    }
}

fn at_least(report: Report, ratio: f64, least: f64, whose: &str) -> Report {
    report.check(ratio >= least, format_args!("{ratio:.2}x {whose} (at least {least}x)"))
}

fn per_second(rate: f64, what: &str) -> String {
    format!("{} {what}/s", grouped(rate.round() as u64))
}

fn count_views(views: usize) -> String {
    format!("{} view{}", grouped(views as u64), if views == 1 { "" } else { "s" })
}
