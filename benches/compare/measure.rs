//! Running one workload against one server.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use graphfeed::bench::{GraphTarget, Load, Plan, Report, Tally, Target, Until};
use tokio::sync::Mutex;

use crate::peer::{DURABLE_STREAMS, NCHAN, Peer};
use crate::process::{CpuUse, resident_kib};
use crate::server::{Kind, Server};
use crate::turn::Turn;
use crate::workload::{Goal, Workload};

/// Lets a server finish with its new connections, or free what it no longer needs.
const SETTLING_TIME: Duration = Duration::from_millis(500);
const TURN_LENGTH: Duration = Duration::from_millis(500);

pub struct Measurement {
    pub figures: Vec<Figure>,
    pub cpu: CpuUse,
    /// The server didn't take commits at the fixed rate, so its latency grows with the run.
    pub fell_behind: bool,
}

pub struct Figure {
    pub value: f64,
    pub unit: &'static str,
}

/// Fails if any subscriber missed an event.
pub async fn measure(
    kind: Kind,
    workload: &Workload,
    cores: &str,
    length: Duration,
    turns: &Mutex<()>,
) -> Result<Measurement> {
    let turn = Turn::take(turns).await;
    let server = Server::start(kind, workload, cores).await?;
    let (endpoint, goal) = (server.endpoint()?, workload.goal);
    let trial = Trial { server, plan: workload.plan, length, cpu: CpuUse::default() };
    match kind {
        Kind::Graphfeed | Kind::OneWorker => {
            trial.run(GraphTarget::new(endpoint, "bench"), goal, turn).await
        }
        Kind::DurableStreams => trial.run(Peer::new(endpoint, DURABLE_STREAMS), goal, turn).await,
        Kind::Nchan => trial.run(Peer::new(endpoint, NCHAN), goal, turn).await,
    }
}

struct Trial {
    server: Server,
    plan: Plan,
    length: Duration,
    cpu: CpuUse,
}

impl Trial {
    async fn run(mut self, target: impl Target, goal: Goal, turn: Turn<'_>) -> Result<Measurement> {
        let (target, mut fell_behind) = (Rc::new(target), false);
        let figures = match goal {
            Goal::Deliveries => {
                let (tally, seconds) = self.saturate(target, turn).await?;
                vec![(tally.deliveries as f64 / seconds, "deliveries/s")]
            }
            Goal::Commits => {
                let (tally, seconds) = self.saturate(target, turn).await?;
                vec![(tally.commits as f64 / seconds, "commits/s")]
            }
            Goal::Cpu => {
                let (tally, _) = self.saturate(target, turn).await?;
                vec![(self.cpu.server_seconds() * 1e9 / tally.deliveries as f64, "ns each")]
            }
            Goal::Latency => {
                let mut load = self.subscribed(target).await?;
                let report = self.deliver(&mut load, Until::Elapsed(self.length)).await?;
                fell_behind = self.plan.pace.is_missed_by(report.tally.commits, self.length);
                let latency = report.latency_ms.context("nothing was timed")?;
                vec![(latency.p50, "ms p50"), (latency.p99, "ms p99")]
            }
            Goal::Replay { events } => vec![(self.replay(target, events).await?, "deliveries/s")],
            Goal::Memory { burst } => {
                let (idle, after_burst) = self.memory(target, burst).await?;
                vec![(idle, "KiB idle"), (after_burst, "KiB after")]
            }
        };
        let figures = figures.into_iter().map(|(value, unit)| Figure { value, unit }).collect();
        Ok(Measurement { figures, cpu: self.cpu, fell_behind })
    }

    async fn subscribed<T: Target>(&self, target: Rc<T>) -> Result<Load<T>> {
        let mut load = Load::prepare(target, self.plan).await?;
        load.subscribe().await?;
        tokio::time::sleep(SETTLING_TIME).await;
        Ok(load)
    }

    /// What happened in all of this server's turns, and their seconds.
    async fn saturate(
        &mut self,
        target: Rc<impl Target>,
        mut turn: Turn<'_>,
    ) -> Result<(Tally, f64)> {
        let mut load = self.subscribed(target).await?;
        let (mut tally, mut seconds) = (Tally::default(), 0.0);
        for _ in 0..self.length.as_millis() / TURN_LENGTH.as_millis() {
            turn = turn.pass(&self.server).await?;
            let report = self.deliver(&mut load, Until::Elapsed(TURN_LENGTH)).await?;
            (tally, seconds) = (report.tally, seconds + report.seconds);
        }
        // Closing the connections takes time, which must not be in another server's last turn.
        let _turn = turn.pass(&self.server).await?;
        Ok((tally, seconds))
    }

    /// One replay is over too soon to time well, so they go on in fresh streams.
    async fn replay(&mut self, target: Rc<impl Target>, events: u64) -> Result<f64> {
        let (start, mut deliveries, mut seconds) = (Instant::now(), 0, 0.0);
        while start.elapsed() < self.length {
            let mut load = Load::prepare(target.clone(), self.plan).await?;
            load.publish(Until::Commits(events)).await?;
            let replay = async {
                load.subscribe().await?;
                lossless(load.finish().await?)
            };
            let report = self.cpu.during(self.server.pid(), replay).await?;
            deliveries += report.tally.deliveries;
            seconds += report.seconds;
        }
        Ok(deliveries as f64 / seconds)
    }

    /// The growth of resident memory for each subscriber, when idle and after the burst.
    async fn memory(&mut self, target: Rc<impl Target>, burst: u64) -> Result<(f64, f64)> {
        let mut load = Load::prepare(target, self.plan).await?;
        let empty = self.settled_kib().await?;
        load.subscribe().await?;
        let idle = self.settled_kib().await?;
        self.deliver(&mut load, Until::Commits(burst)).await?;
        let after_burst = self.settled_kib().await?;
        let each = |kib: f64| (kib - empty) / self.plan.subscribers as f64;
        Ok((each(idle), each(after_burst)))
    }

    async fn deliver(&mut self, load: &mut Load<impl Target>, until: Until) -> Result<Report> {
        let delivery = async {
            load.publish(until).await?;
            lossless(load.finish().await?)
        };
        self.cpu.during(self.server.pid(), delivery).await
    }

    async fn settled_kib(&self) -> Result<f64> {
        tokio::time::sleep(SETTLING_TIME).await;
        resident_kib(self.server.pid())
    }
}

/// A resync is no fault, but a server that skips events can't be compared with one that doesn't.
fn lossless(report: Report) -> Result<Report> {
    let Tally { gaps, repeats, resyncs, .. } = report.tally;
    ensure!(gaps + repeats + resyncs == 0, "{gaps} gaps, {repeats} repeats, {resyncs} resyncs");
    Ok(report)
}
