//! A noisy tenant's client, which takes any refusal and counts what became of its requests.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::report::Report;
use crate::request::Request;
use crate::support::Api;

/// How long a flood goes on, and how long stalled requests are kept open.
pub const SPELL: Duration = Duration::from_secs(3);
/// How long a request may make no progress before it is given up.
const PATIENCE: Duration = Duration::from_secs(15);
/// The pause after a refusal, without which the load would take the cores that the server needs.
const BACKOFF: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Success,
    Refused(u16),
    Broken,
    Unanswered,
    Unexpected(u16),
}

impl Outcome {
    fn of(status: io::Result<u16>) -> Self {
        match status.map_err(|error| error.kind()) {
            Ok(200..300) => Self::Success,
            Ok(status @ (429 | 503 | 507)) => Self::Refused(status),
            Ok(status) => Self::Unexpected(status),
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => Self::Unanswered,
            Err(_) => Self::Broken,
        }
    }
}

/// Its clones share one count.
#[derive(Clone)]
pub struct Noise {
    tenant: String,
    address: String,
    key: String,
    outcomes: Arc<Mutex<BTreeMap<Outcome, usize>>>,
}

impl Noise {
    /// With the tenant's read key.
    pub fn new(address: &str, tenant: &str) -> Self {
        let (address, key) = (address.into(), format!("{tenant}-read"));
        Self { tenant: tenant.into(), address, key, outcomes: Arc::default() }
    }

    pub fn of_tenant(&self, tenant: &str) -> Self {
        Self { outcomes: self.outcomes.clone(), ..Self::new(&self.address, tenant) }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub fn writer(&self) -> Self {
        self.with_key(&format!("{}-write", self.tenant))
    }

    pub fn admin(&self) -> Self {
        self.with_key(&format!("{}-admin", self.tenant))
    }

    /// A client of the tenant's namespace, for requests that aren't part of the load.
    pub fn api(&self) -> Api {
        Api::at(&self.address).key(&self.key).ns(&self.tenant)
    }

    /// Opens a connection, and sends nothing.
    pub fn connect(&self) -> Pending<'_> {
        Pending { noise: self, request: Request::connect(&self.address, PATIENCE), outcome: None }
    }

    /// Sends only the head. A `~` in the route stands for the tenant's `/ns/{name}`.
    pub fn announce(&self, route: &str, body_bytes: usize) -> Pending<'_> {
        let (mut pending, prefix) = (self.connect(), format!("/ns/{}", self.tenant));
        if let Ok(request) = &mut pending.request {
            let _ = request.send_head(&route.replace('~', &prefix), &self.key, body_bytes);
        }
        pending
    }

    /// Sends a request, and reads nothing.
    pub fn send(&self, route: &str, body: &str) -> Pending<'_> {
        let mut pending = self.announce(route, body.len());
        pending.send(body);
        pending
    }

    /// Sends a request, and reads its answer.
    pub fn call(&self, route: &str, body: &str) -> Outcome {
        self.send(route, body).finish()
    }

    /// Repeats a request while the server says to try later. Returns whether it succeeded.
    pub fn insist(&self, route: &str, body: &str) -> bool {
        let mut outcomes = within(PATIENCE, usize::MAX).map(|_| self.call(route, body));
        let last = outcomes.find(|outcome| !matches!(outcome, Outcome::Refused(429 | 503)));
        last == Some(Outcome::Success)
    }

    /// Sends the request many times, reads no answer, and hangs up after a while.
    pub fn stall(&self, count: usize, route: &str, body: &str) {
        let _open = Vec::from_iter(for_a_spell(count).map(|_| self.send(route, body)));
        thread::sleep(SPELL);
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.outcomes.lock().get(&outcome).copied().unwrap_or(0)
    }

    pub fn add_to(&self, mut report: Report) -> Report {
        let mut counts = vec![format!("noisy {} ok", self.count(Outcome::Success))];
        let mut unexpected = Vec::new();
        for (outcome, count) in self.outcomes.lock().iter() {
            match outcome {
                Outcome::Success => {}
                Outcome::Refused(status) => counts.push(format!("{count} refused with {status}")),
                Outcome::Broken => counts.push(format!("{count} cut off")),
                Outcome::Unanswered => counts.push(format!("{count} left unanswered")),
                Outcome::Unexpected(status) => unexpected.push(format!("{count} got {status}")),
            }
        }
        report = report.note(counts.join(", "));
        unexpected.into_iter().fold(report, |report, figure| report.check(false, figure))
    }
}

/// A request under way. Dropping it hangs up, and counts whatever answer has come.
pub struct Pending<'a> {
    noise: &'a Noise,
    request: io::Result<Request>,
    outcome: Option<Outcome>,
}

impl Pending<'_> {
    /// Returns whether the server took it.
    pub fn send(&mut self, text: &str) -> bool {
        self.request.as_mut().is_ok_and(|request| request.send(text).is_ok())
    }

    /// Waits until the answer begins, and reads none of it.
    pub fn answered(self) -> Self {
        let _ = self.request.as_ref().map(Request::status);
        self
    }

    pub fn finish(self) -> Outcome {
        self.finish_with(Request::finish)
    }

    pub fn finish_with(mut self, read: impl FnOnce(&mut Request) -> io::Result<u16>) -> Outcome {
        let outcome = self.outcome_of(read);
        self.outcome = Some(outcome);
        drop(self);
        if outcome != Outcome::Success {
            thread::sleep(BACKOFF);
        }
        outcome
    }

    fn outcome_of(&mut self, read: impl FnOnce(&mut Request) -> io::Result<u16>) -> Outcome {
        Outcome::of(self.request.as_mut().map_err(|error| error.kind().into()).and_then(read))
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let outcome =
            self.outcome.unwrap_or_else(|| self.outcome_of(|request| request.status_so_far()));
        *self.noise.outcomes.lock().entry(outcome).or_default() += 1;
    }
}

/// Counts up to `count`, but ends early once `time` has passed.
pub fn within(time: Duration, count: usize) -> impl Iterator<Item = usize> {
    let start = Instant::now();
    (0..count).take_while(move |_| start.elapsed() < time)
}

pub fn for_a_spell(count: usize) -> impl Iterator<Item = usize> {
    within(SPELL, count)
}

/// Runs the work on this many threads at once, and gives each its number.
pub fn together(threads: usize, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for number in 0..threads {
            let work = &work;
            scope.spawn(move || work(number));
        }
    });
}

/// Shares out `count` numbered rounds among the threads, and begins none after `time`.
pub fn flood(threads: usize, count: usize, time: Duration, round: impl Fn(usize) + Sync) {
    let (next, start) = (AtomicUsize::new(0), Instant::now());
    together(threads, |_| {
        let rounds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        rounds.take_while(|number| *number < count && start.elapsed() < time).for_each(&round);
    });
}
