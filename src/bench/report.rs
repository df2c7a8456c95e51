//! What a load found.

use std::fmt;

use indicatif::HumanCount;
use serde::Serialize;

/// Counts over all connections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    /// Commits that the server acknowledged.
    pub commits: u64,
    /// The events in those commits.
    pub events: u64,
    /// Events that reached a subscriber, other than a slow one.
    pub deliveries: u64,
    /// Places in a stream, its end included, where events are missing with no resync.
    pub gaps: u64,
    /// Events that came twice, or after a later one.
    pub repeats: u64,
    /// Times that a subscriber was told of a loss, although it read as fast as it could.
    pub resyncs: u64,
    /// Times that a slow subscriber was told of a loss.
    pub expected_resyncs: u64,
    /// Events that reached a slow subscriber.
    pub slow_deliveries: u64,
    /// Times that a subscriber hung up and resumed.
    pub reconnects: u64,
}

/// What a load on views counts besides. There, an event is delivered once a subscriber has an
/// update that includes its commit, and a resync is a `reset` after the first.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ViewTally {
    /// Updates that reached a subscriber, other than its first. One may merge several commits.
    pub updates: u64,
    /// Subscribers whose copy differed in the end from what was written.
    pub wrong_copies: u64,
}

/// Milliseconds from sending a commit to a subscriber's reading its event.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Latency {
    /// Deliveries that were timed.
    pub samples: u64,
    /// The median.
    pub p50: f64,
    /// The 90th percentile.
    pub p90: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The 99.9th percentile.
    pub p999: f64,
    /// The slowest.
    pub max: f64,
}

/// The outcome of a load.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// From the first commit, or a backlog's first subscription, until the time to publish is up
    /// and the last event is delivered.
    pub seconds: f64,
    /// What happened in that time.
    #[serde(flatten)]
    pub tally: Tally,
    /// `None` unless the subscribers followed views.
    #[serde(flatten)]
    pub copies: Option<ViewTally>,
    /// Commits, over that time.
    pub commits_per_second: f64,
    /// Events, over that time.
    pub events_per_second: f64,
    /// Deliveries, over that time.
    pub deliveries_per_second: f64,
    /// `None` if no delivery was timed.
    pub latency_ms: Option<Latency>,
}

impl Report {
    pub(super) fn new(
        seconds: f64,
        tally: Tally,
        copies: Option<ViewTally>,
        latency_ms: Option<Latency>,
    ) -> Self {
        let rate = |count: u64| if seconds > 0.0 { count as f64 / seconds } else { 0.0 };
        Self {
            seconds,
            tally,
            copies,
            commits_per_second: rate(tally.commits),
            events_per_second: rate(tally.events),
            deliveries_per_second: rate(tally.deliveries),
            latency_ms,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Tally { commits, events, deliveries, gaps, repeats, resyncs, .. } = self.tally;
        let mut counts = vec![
            ("commits", commits, Some(self.commits_per_second)),
            ("events", events, Some(self.events_per_second)),
            ("deliveries", deliveries, Some(self.deliveries_per_second)),
            ("gaps", gaps, None),
            ("repeats", repeats, None),
            ("resyncs", resyncs, None),
        ];
        let Tally { slow_deliveries, expected_resyncs, reconnects, .. } = self.tally;
        if slow_deliveries + expected_resyncs > 0 {
            counts.push(("slow deliveries", slow_deliveries, None));
            counts.push(("expected resyncs", expected_resyncs, None));
        }
        counts.extend((reconnects > 0).then_some(("reconnects", reconnects, None)));
        if let Some(ViewTally { updates, wrong_copies }) = self.copies {
            counts.extend([("updates", updates, None), ("wrong copies", wrong_copies, None)]);
        }
        write!(out, "{:<16}{:>12.2}", "seconds", self.seconds)?;
        for (name, count, rate) in counts {
            write!(out, "\n{name:<16}{:>12}", grouped(count))?;
            if let Some(rate) = rate {
                write!(out, "  {}/s", grouped(rate.round() as u64))?;
            }
        }
        if let Some(Latency { p50, p90, p99, p999, max, .. }) = self.latency_ms {
            let percentiles = [("p50", p50), ("p90", p90), ("p99", p99), ("p99.9", p999)];
            for (name, millis) in percentiles.into_iter().chain([("max", max)]) {
                write!(out, "\nlatency {name:<10}{millis:>10.2}  ms")?;
            }
        }
        Ok(())
    }
}

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    HumanCount(number).to_string()
}
