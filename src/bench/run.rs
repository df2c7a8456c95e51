//! Starting a load's connections and watching over them.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::connection::SILENCE_LIMIT;
use super::latency::Stopwatch;
use super::ledger::Ledger;
use super::publisher::{Schedule, publish};
use super::shared::{Shared, State};
use super::subscriber::subscribe;
use super::{Plan, Report, Tally, Target, Until};

/// Few enough to fit any server's listen backlog.
const OPENING_AT_ONCE: usize = 100;
/// For the standard streams, the runtime and set-up calls.
const SPARE_FILES: usize = 32;
const CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// A load on one server. Dropping it closes its connections.
///
/// Call [`subscribe`](Self::subscribe) and [`publish`](Self::publish), then
/// [`finish`](Self::finish). The first two may come in either order, and the clock starts with
/// the later one.
pub struct Load<T: Target> {
    shared: Rc<Shared<T>>,
    connections: JoinSet<Result<()>>,
    started: Instant,
    /// Rates are computed over at least this long, because at a low rate the last delivery comes
    /// well before the time is up.
    min_length: Duration,
}

impl<T: Target> Load<T> {
    /// Creates the plan's channels on the server.
    pub async fn prepare(target: Rc<T>, plan: Plan) -> Result<Self> {
        ensure!(plan.channels() > 0 && plan.batch > 0, "the plan has nothing to publish");
        allow_open_files(&plan)?;
        let channels = target.create(&plan).await?;
        let ledgers = channels.iter().enumerate().map(|(index, channel)| {
            Ledger::new(target.numbering(channel), plan.subscribers_of(index))
        });
        let state = RefCell::new(State {
            ledgers: ledgers.collect(),
            tally: Tally::default(),
            stopwatch: Stopwatch::new(&plan),
            subscribed: 0,
            publishing: 0,
            last_progress: Instant::now(),
        });
        let opening = Semaphore::new(OPENING_AT_ONCE);
        let window = plan.window().map(|events| Semaphore::new(events as usize));
        let shared = Rc::new(Shared { target, plan, channels, state, opening, window });
        Ok(Self {
            shared,
            connections: JoinSet::new(),
            started: Instant::now(),
            min_length: Duration::ZERO,
        })
    }

    /// Opens the subscriptions, and returns once the server has answered them all.
    pub async fn subscribe(&mut self) -> Result<()> {
        self.started = Instant::now();
        let plan = self.shared.plan;
        for index in 0..plan.subscribers {
            self.connections.spawn_local(subscribe(self.shared.clone(), index % plan.channels()));
        }
        ensure!(
            self.watch_until(|state| state.subscribed == plan.subscribers).await?,
            "the server answered only {} of {} subscribers; raise its open-file limit",
            self.shared.state.borrow().subscribed,
            plan.subscribers
        );
        Ok(())
    }

    /// Sends commits, and returns once the server has answered the last one.
    pub async fn publish(&mut self, until: Until) -> Result<()> {
        self.started = Instant::now();
        let plan = self.shared.plan;
        if let Until::Elapsed(length) = until {
            self.min_length = length;
        }
        let schedule = Rc::new(Schedule::starting_now(plan.pace, until));
        self.shared.state.borrow_mut().publishing = plan.publishers();
        for _ in 0..plan.publishers() {
            self.connections.spawn_local(publish(self.shared.clone(), schedule.clone()));
        }
        self.watch_until(|state| state.publishing == 0 || schedule.is_over_at(Instant::now()))
            .await?;
        // Lost events never leave the window, and publishers mustn't wait for them forever.
        self.shared.window.iter().for_each(Semaphore::close);
        ensure!(
            self.watch_until(|state| state.publishing == 0).await?,
            "the server left a commit unanswered for {SILENCE_LIMIT:?}; check its log"
        );
        Ok(())
    }

    /// Waits for the outstanding deliveries. A stream that stops short has a gap.
    pub async fn finish(&mut self) -> Result<Report> {
        let behind = |state: &State| state.ledgers.iter().map(Ledger::behind).sum::<usize>();
        self.watch_until(|state| behind(state) == 0).await?;
        let state = self.shared.state.borrow();
        let tally = Tally { gaps: state.tally.gaps + behind(&state) as u64, ..state.tally };
        let length = state.last_progress.saturating_duration_since(self.started);
        let seconds = length.max(self.min_length).as_secs_f64();
        Ok(Report::new(seconds, tally, state.stopwatch.latency()))
    }

    /// Returns true once `is_done` holds, and false if the load has stopped making progress. Fails
    /// as soon as any connection does.
    async fn watch_until(&mut self, is_done: impl Fn(&State) -> bool) -> Result<bool> {
        let (mut progress, mut last_change) = (None, Instant::now());
        loop {
            while let Some(outcome) = self.connections.try_join_next() {
                outcome??;
            }
            let latest = match &*self.shared.state.borrow() {
                state if is_done(state) => return Ok(true),
                state => Some((state.subscribed, state.last_progress)),
            };
            if latest != progress {
                (progress, last_change) = (latest, Instant::now());
            } else if last_change.elapsed() > SILENCE_LIMIT {
                return Ok(false);
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }
}

fn allow_open_files(plan: &Plan) -> Result<()> {
    let needed = plan.subscribers.saturating_add(plan.publishers() + SPARE_FILES) as u64;
    let allowed = rlimit::increase_nofile_limit(needed)?;
    ensure!(
        allowed >= needed,
        "{} subscribers need {needed} open files, but the hard limit is {allowed}; \
         raise it (ulimit -Hn), or use fewer subscribers",
        plan.subscribers
    );
    Ok(())
}
