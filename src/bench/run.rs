//! Starting a load's connections and watching over them.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::account::{Account, Score};
use super::connection::SILENCE_LIMIT;
use super::event_account::EventAccount;
use super::latency::Stopwatch;
use super::publisher::{Schedule, publish};
use super::shared::{Shared, State};
use super::subscriber::subscribe;
use super::views::ViewAccount;
use super::{GraphTarget, Plan, Report, Tally, Target, Teams, Until};

/// Few enough to fit any server's listen backlog.
const OPENING_AT_ONCE: usize = 100;
/// For the standard streams, the runtime and set-up calls.
const SPARE_FILES: usize = 32;
const CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// A load on one server. Dropping it closes its connections.
///
/// Call [`subscribe`](Self::subscribe) and [`publish`](Self::publish), then
/// [`finish`](Self::finish). The first two may come in either order, and the clock starts with
/// the later one. To go on, call the last two again. The tally then keeps counting.
pub struct Load<T: Target, A = EventAccount> {
    shared: Rc<Shared<T, A>>,
    connections: JoinSet<Result<()>>,
    started: Instant,
    /// Rates are computed over at least this long, because at a low rate the last delivery comes
    /// well before the time is up.
    min_length: Duration,
}

impl<T: Target> Load<T> {
    /// Creates the plan's channels on the server.
    pub async fn prepare(target: Rc<T>, plan: Plan) -> Result<Self> {
        check(&plan)?;
        let channels = target.create(&plan).await?;
        let account = EventAccount::new(&plan, channels.iter().map(|it| target.numbering(it)));
        Ok(Self::new(target, plan, channels, account))
    }
}

impl Load<GraphTarget, ViewAccount> {
    /// Creates the teams in each of the plan's namespaces. Each channel is the view of one team.
    pub async fn prepare_views(target: Rc<GraphTarget>, plan: Plan, teams: Teams) -> Result<Self> {
        check(&plan)?;
        ensure!(
            teams.count >= plan.labels && teams.size >= plan.batch as usize,
            "the teams are too few or too small for the plan"
        );
        let channels = target.create_namespaces(&plan, Some(teams)).await?;
        let account = ViewAccount::new(&plan, &channels);
        Ok(Self::new(target, plan, channels, account))
    }
}

impl<T: Target, A: Account> Load<T, A> {
    fn new(target: Rc<T>, plan: Plan, channels: Vec<T::Channel>, account: A) -> Self {
        let state = RefCell::new(State {
            account,
            score: Score { tally: Tally::default(), stopwatch: Stopwatch::new(&plan) },
            subscribed: 0,
            publishing: 0,
            last_progress: Instant::now(),
        });
        let opening = Semaphore::new(OPENING_AT_ONCE);
        let window = RefCell::default();
        let shared = Rc::new(Shared { target, plan, channels, state, opening, window });
        Self {
            shared,
            connections: JoinSet::new(),
            started: Instant::now(),
            min_length: Duration::ZERO,
        }
    }

    /// Opens the subscriptions, and returns once the server has answered them all.
    pub async fn subscribe(&mut self) -> Result<()> {
        self.started = Instant::now();
        let plan = self.shared.plan;
        for index in 0..plan.subscribers {
            self.connections.spawn_local(subscribe(self.shared.clone(), index));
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
        let window = plan.window().map(|events| Rc::new(Semaphore::new(events as usize)));
        self.shared.window.replace(window.clone());
        let schedule = Rc::new(Schedule::starting_now(plan.pace, until));
        self.shared.state.borrow_mut().publishing = plan.publishers();
        let shared = self.shared.clone();
        let publishers = (0..plan.publishers()).map(|_| publish(shared.clone(), schedule.clone()));
        let watching = async {
            self.watch_until(|state| state.publishing == 0 || schedule.is_over_at(Instant::now()))
                .await?;
            // Lost events never leave the window, and publishers mustn't wait for them forever.
            window.iter().for_each(|window| window.close());
            ensure!(
                self.watch_until(|state| state.publishing == 0).await?,
                "the server left a commit unanswered for {SILENCE_LIMIT:?}; check its log"
            );
            Ok(())
        };
        // As tasks, the publishers would queue behind every subscriber that has something to read.
        let publishing = FuturesUnordered::from_iter(publishers).try_collect::<()>();
        tokio::try_join!(publishing, watching).map(drop)
    }

    /// Waits for the outstanding deliveries. A stream that stops short has a gap.
    pub async fn finish(&mut self) -> Result<Report> {
        self.watch_until(|state| state.account.behind() == 0).await?;
        let state = self.shared.state.borrow();
        let Score { tally, stopwatch } = &state.score;
        let gaps = tally.gaps + state.account.behind() as u64 + state.account.late_gaps();
        let tally = Tally { gaps, ..*tally };
        let length = state.last_progress.saturating_duration_since(self.started);
        let seconds = length.max(self.min_length).as_secs_f64();
        Ok(Report::new(seconds, tally, state.account.check_copies(), stopwatch.latency()))
    }

    /// Returns true once `is_done` holds, and false if the load has stopped making progress. Fails
    /// as soon as any connection does.
    async fn watch_until(&mut self, is_done: impl Fn(&State<A>) -> bool) -> Result<bool> {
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

fn check(plan: &Plan) -> Result<()> {
    ensure!(plan.channels() > 0 && plan.batch > 0, "the plan has nothing to publish");
    allow_open_files(plan)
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
