//! `graphfeed bench`: loads a server and checks what it delivers.

use std::io::Write;
use std::num::NonZeroU32;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::value_parser;
use serde::Serialize;

use super::remote::Remote;
use super::signals;
use crate::bench::{
    Account, AuditTarget, Endpoint, GraphTarget, Load, Pace, Plan, Refusal, Report, Tally, Target,
    Teams, Until,
};

const USUAL_SUBSCRIBERS: usize = 100;
const MAX_SECONDS: f64 = 7.0 * 24.0 * 3600.0;

/// The options of `graphfeed bench`.
#[derive(clap::Args)]
#[command(mut_arg("ns", |ns| ns.help("Start the scratch namespaces' names with this [default: bench]")))]
pub struct Args {
    #[command(flatten)]
    remote: Remote,

    /// Streams to open, spread over the namespaces [default: 100, or one for each view or label if that is more]
    #[arg(long, value_name = "N")]
    subscribers: Option<usize>,

    /// Follow views, and not the feed: this many different ones in each namespace
    #[arg(long, value_name = "V", value_parser = value_parser!(u32).range(1..=1_000_000))]
    views: Option<u32>,

    /// Filter: spread the events over this many labels, and have each subscriber ask for one
    #[arg(long, value_name = "L", conflicts_with = "views", value_parser = value_parser!(u32).range(1..=100_000))]
    labels: Option<u32>,

    /// The percentage of subscribers that read only 64 KiB a second
    #[arg(long, value_name = "PERCENT", conflicts_with = "views", value_parser = value_parser!(u32).range(0..=100))]
    slow: Option<u32>,

    /// Reconnections a second, each of which resumes from its last id
    #[arg(long, value_name = "C", conflicts_with = "views")]
    churn: Option<NonZeroU32>,

    /// Load the audit feed. The events stay in the profile's home lane
    #[arg(long, conflicts_with_all = ["views", "namespaces", "ns"])]
    audit: bool,

    /// The audit profile [default: the server's]
    #[arg(long, visible_alias = "agent-profile", requires = "audit")]
    profile: Option<String>,

    /// How long to publish
    #[arg(long, value_name = "S", default_value = "5", value_parser = parse_seconds)]
    seconds: Duration,

    /// Commits a second [default: as many as are delivered]
    #[arg(long, value_name = "R")]
    rate: Option<NonZeroU32>,

    /// Events in each commit
    #[arg(long, value_name = "B", default_value_t = 1, value_parser = value_parser!(u32).range(1..=100_000))]
    batch: u32,

    /// Scratch namespaces to spread the load over
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    namespaces: u32,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    fn plan(&self) -> Plan {
        let (streams, selections) = (self.namespaces as usize, self.views.or(self.labels));
        let labels = selections.unwrap_or(1) as usize;
        let one_each = selections.map_or(0, |_| streams * labels);
        let subscribers = self.subscribers.unwrap_or(USUAL_SUBSCRIBERS.max(one_each));
        Plan {
            subscribers,
            slow: subscribers.saturating_mul(self.slow.unwrap_or(0) as usize).div_ceil(100),
            churn: self.churn,
            streams,
            labels,
            batch: self.batch,
            pace: self.rate.map_or(Pace::Saturate, Pace::Rate),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonReport {
    subscribers: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    views: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<u32>,
    slow_subscribers: usize,
    churn: Option<NonZeroU32>,
    audit: bool,
    namespaces: u32,
    batch: u32,
    rate: Option<NonZeroU32>,
    #[serde(flatten)]
    report: Report,
}

/// Runs the load and prints its report. Fails if a stream had a gap or a repeat, or a copy of a
/// view is wrong.
pub async fn run(args: Args) -> Result<()> {
    let endpoint = Endpoint::new(&args.remote.url, Remote::key().as_deref())?;
    if args.audit {
        let target = Rc::new(AuditTarget::new(endpoint, args.profile.as_deref()));
        let report = drive(|| (), &args, Load::prepare(target, args.plan())).await;
        return conclude(&args, report.map_err(|error| advise(error, &args))?);
    }
    let target = Rc::new(GraphTarget::new(endpoint, args.remote.ns.as_deref().unwrap_or("bench")));
    let outcome = measure(&target, &args).await.map_err(|error| advise(error, &args));
    let cleaned = target.clean_up().await;
    let outcome = outcome.and_then(|report| conclude(&args, report));
    match (outcome, cleaned) {
        (Err(error), Err(leftover)) => Err(anyhow!("{error:#}\nAlso, {leftover}")),
        (outcome, cleaned) => outcome.and(cleaned),
    }
}

async fn measure(target: &Rc<GraphTarget>, args: &Args) -> Result<Report> {
    let plan = args.plan();
    if args.views.is_none() {
        return drive(|| target.cancel(), args, Load::prepare(target.clone(), plan)).await;
    }
    ensure!(
        plan.subscribers >= plan.channels(),
        "{} views need as many subscribers; raise --subscribers, or leave it out",
        plan.channels()
    );
    let teams = Teams { count: plan.labels, size: Teams::USUAL_SIZE.max(plan.batch as usize) };
    drive(|| target.cancel(), args, Load::prepare_views(target.clone(), plan, teams)).await
}

/// `cancel` makes `preparing` end early.
async fn drive<T: Target, A: Account>(
    cancel: impl FnOnce(),
    args: &Args,
    preparing: impl Future<Output = Result<Load<T, A>>>,
) -> Result<Report> {
    let mut stop = pin!(signals::stop_or_hangup()?);
    let interrupted = || anyhow!("interrupted before the end of the run");

    let mut preparing = pin!(preparing);
    let mut load = tokio::select! {
        load = &mut preparing => load?,
        () = &mut stop => {
            cancel();
            let _ = preparing.await;
            return Err(interrupted());
        }
    };
    let running = async {
        eprintln!("Connecting {} subscribers", args.plan().subscribers);
        load.subscribe().await?;
        eprintln!("Publishing for {:?}", args.seconds);
        load.publish(Until::Elapsed(args.seconds)).await?;
        load.finish().await
    };
    tokio::select! {
        report = running => report,
        () = stop => Err(interrupted()),
    }
}

fn conclude(args: &Args, report: Report) -> Result<()> {
    let &Args { views, labels, churn, audit, namespaces, batch, rate, .. } = args;
    let Plan { subscribers, slow: slow_subscribers, .. } = args.plan();
    let text = match args.json {
        true => serde_json::to_string(&JsonReport {
            subscribers,
            views,
            labels,
            slow_subscribers,
            churn,
            audit,
            namespaces,
            batch,
            rate,
            report,
        })?,
        false => report.to_string(),
    };
    // A closed pipe counts as success, so a gap must be reported before this write's error.
    let printed = writeln!(std::io::stdout(), "{text}");

    let Tally { commits, gaps, repeats, resyncs, .. } = report.tally;
    if args.plan().pace.is_missed_by(commits, args.seconds) {
        eprintln!("The server took commits more slowly than they were due; try a lower --rate.");
    }
    if resyncs > 0 {
        eprintln!("Subscribers fell behind and were told to resync; try a lower --rate.");
    }
    ensure!(
        gaps == 0 && repeats == 0,
        "the streams had {gaps} gaps and {repeats} repeats; check the server's log, and any proxy"
    );
    let wrong = report.copies.map_or(0, |copies| copies.wrong_copies);
    ensure!(
        wrong == 0,
        "{wrong} copies of views ended up wrong; check the server's log, and any proxy"
    );
    Ok(printed?)
}

fn advise(error: anyhow::Error, args: &Args) -> anyhow::Error {
    let advice = match error.downcast_ref::<Refusal>().map(|refusal| refusal.status) {
        Some(401) => "Set GRAPHFEED_API_KEY to a key that the server accepts.",
        Some(403) if args.audit => "The key needs write access, and the profile in its scope.",
        Some(403) => "Scratch namespaces need a key with admin access to every namespace.",
        Some(404 | 405) => "Check that --url is the address of a graphfeed server.",
        _ => return error,
    };
    anyhow!("{error:#}\n{advice}")
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) if seconds > 0.0 && seconds <= MAX_SECONDS => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err(format!("give a number above 0 and at most {MAX_SECONDS}")),
    }
}
