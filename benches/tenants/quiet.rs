//! The quiet tenant's paced requests, and the probes of health and readiness.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use crate::bodies;
use crate::host::{Host, QUIET};
use crate::report::{Report, milliseconds, time_bound};
use crate::request::Request;
use crate::support::*;

/// A probe or a new connection that takes longer has failed.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);
const PROBE_PACE: Duration = Duration::from_millis(100);
const LARGE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum Task {
    /// Creates a vertex, and waits for its event.
    Write,
    Read,
    /// Reads on a new connection.
    Connect,
    Append,
    LargeWrite,
    Import,
}

pub const USUAL: &[Task] = &[Task::Write, Task::Read, Task::Connect, Task::Append];
pub const WITH_LARGE_WRITES: &[Task] =
    &[Task::Write, Task::Read, Task::Connect, Task::Append, Task::LargeWrite];
pub const WITH_IMPORTS: &[Task] =
    &[Task::Write, Task::Read, Task::Connect, Task::Append, Task::LargeWrite, Task::Import];

type Step = Box<dyn FnMut() -> Result<(), String> + Send>;

impl Task {
    fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Read => "read",
            Self::Connect => "connect",
            Self::Append => "append",
            Self::LargeWrite => "large",
            Self::Import => "import",
        }
    }

    fn pace(self, usual: Duration) -> Duration {
        match self {
            Self::Write | Self::Read | Self::Append => usual,
            Self::Connect => usual * 5,
            Self::LargeWrite | Self::Import => usual * 20,
        }
    }

    fn step(self, host: &Host) -> Step {
        let key = format!("{QUIET}-write");
        let audit = host.client().key(&key);
        let (graph, mut round) = (audit.ns(QUIET), 0);
        // This opens the connection that the task keeps.
        graph.get("/vertex/0").expect(200);
        match self {
            Self::Write => {
                let mut stream = graph.feed("labels=small");
                Box::new(move || write_and_wait(&graph, &mut stream))
            }
            Self::Read => Box::new(move || call(&graph, "GET", "/vertex/0", "").map(drop)),
            Self::Connect => {
                Box::new(move || get_afresh(&graph.address, &format!("/ns/{QUIET}/vertex/0"), &key))
            }
            Self::Append => Box::new(move || {
                call(&audit, "POST", "/api/v1/audit", &bodies::audit_events(1, 0)).map(drop)
            }),
            Self::LargeWrite => {
                let path = format!("/graphelement/{}/p", graph.vertex("large"));
                Box::new(move || {
                    round += 1;
                    call(&graph, "PUT", &path, &bodies::value(round, LARGE_BYTES)).map(drop)
                })
            }
            Self::Import => {
                let file = bodies::vertex_lines(1, LARGE_BYTES);
                Box::new(move || call(&graph, "POST", "/bulk/import", &file).map(drop))
            }
        }
    }
}

fn call(api: &Api, method: &str, path: &str, body: &str) -> Result<Reply, String> {
    let reply = api.try_send(method, path, body).map_err(|_| "no answer")?;
    if reply.status < 300 { Ok(reply) } else { Err(reply.status.to_string()) }
}

fn write_and_wait(graph: &Api, stream: &mut Stream) -> Result<(), String> {
    let id = call(graph, "PUT", "/vertex", r#"{"label":"small"}"#)?.json()["id"].clone();
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match stream.try_frame().ok_or("the stream ended")?.json() {
            Some(event) if event["kind"] == "resync" => return Err("a resync".into()),
            Some(event) if event["id"] == id => return Ok(()),
            _ => {}
        }
    }
    Err("no event".into())
}

fn get_afresh(address: &str, path: &str, key: &str) -> Result<(), String> {
    let status = Request::connect(address, PROBE_PATIENCE).and_then(|mut request| {
        request.send_head(&format!("GET {path}"), key, 0)?;
        request.finish()
    });
    match status {
        Ok(200) => Ok(()),
        Ok(status) => Err(status.to_string()),
        Err(_) => Err("no answer".into()),
    }
}

/// One probe on a connection that stays open, and one on new connections.
fn probes(host: &Host, path: &'static str) -> [Step; 2] {
    let (api, address) = (host.client(), host.server.address.clone());
    api.get("/healthz").expect(200);
    let kept = move || {
        let start = Instant::now();
        call(&api, "GET", path, "")?;
        if start.elapsed() < PROBE_PATIENCE { Ok(()) } else { Err("late".into()) }
    };
    [Box::new(kept), Box::new(move || get_afresh(&address, path, ""))]
}

/// When a round was due, and how long it took from then. A round that is late because an earlier
/// one was slow thus counts as slow too.
struct Round {
    due: Instant,
    time: Duration,
    error: Option<String>,
}

fn repeat(mut step: Step, pace: Duration, end: &OnceLock<Instant>) -> Vec<Round> {
    let start = Instant::now();
    let round = |due: Instant| {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        // Rounds that are still owed at the end count with the time that they have waited.
        let error = if end.get().is_some() { None } else { step().err() };
        Round { due, time: due.elapsed(), error }
    };
    let times = (0..).map(|number| start + pace * number);
    times.take_while(|due| end.get().is_none_or(|end| due < end)).map(round).collect()
}

fn p99<'a>(rounds: impl Iterator<Item = &'a Round>) -> Duration {
    let mut times = Vec::from_iter(rounds.map(|round| round.time));
    times.sort();
    times.get(times.len() * 99 / 100).copied().unwrap_or_default()
}

/// Ends the rounds, even if the load panics.
struct End<'a>(&'a OnceLock<Instant>);

impl Drop for End<'_> {
    fn drop(&mut self) {
        self.0.get_or_init(Instant::now);
    }
}

/// Runs the tasks and the probes, at first alone and then beside the load.
pub fn observe(host: &Host, tasks: &[Task], pace: Duration, load: impl FnOnce()) -> Report {
    let end = &OnceLock::new();
    let steps = Vec::from_iter(tasks.iter().map(|task| (task.step(host), task.pace(pace))));
    let probes = ["/healthz", "/readyz"].map(|path| probes(host, path));
    let probes = probes.into_iter().flatten().map(|step| (step, PROBE_PACE));
    let (load_start, mut rounds) = thread::scope(|scope| {
        let ending = End(end);
        let threads = steps.into_iter().chain(probes);
        let threads = Vec::from_iter(
            threads.map(|(step, pace)| scope.spawn(move || repeat(step, pace, end))),
        );
        thread::sleep((pace * 40).max(Duration::from_millis(1500)));
        let load_start = Instant::now();
        load();
        // Work that the load left behind counts too.
        thread::sleep(Duration::from_millis(300));
        drop(ending);
        (load_start, Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap())))
    });

    let probes = rounds.split_off(tasks.len());
    let mut report =
        add_errors(Report::default(), "errors", tasks.iter().map(|task| task.name()), &rounds);
    for (task, rounds) in tasks.iter().zip(&rounds) {
        let quiet = p99(rounds.iter().filter(|round| round.due + round.time < load_start));
        let loaded = p99(rounds.iter().filter(|round| round.due + round.time >= load_start));
        let figure = format!("{} {}→{}", task.name(), milliseconds(quiet), milliseconds(loaded));
        report = report.check(loaded <= time_bound(quiet), figure);
    }
    let names = ["/healthz", "/healthz afresh", "/readyz", "/readyz afresh"];
    add_errors(report, "failed probes", names.into_iter(), &probes)
}

/// Counts the errors, and names the first one of each task.
fn add_errors<'a>(
    report: Report,
    what: &str,
    names: impl Iterator<Item = &'a str>,
    rounds: &[Vec<Round>],
) -> Report {
    let count = rounds.iter().flatten().filter(|round| round.error.is_some()).count();
    let firsts = Vec::from_iter(names.zip(rounds).filter_map(|(name, rounds)| {
        Some(format!("{name}: {}", rounds.iter().find_map(|round| round.error.as_ref())?))
    }));
    let causes = if count == 0 { String::new() } else { format!(" ({})", firsts.join(", ")) };
    report.check(count == 0, format_args!("{count} {what}{causes}"))
}
