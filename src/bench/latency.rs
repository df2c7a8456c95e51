//! Timing events from their commit to each of their subscribers.

use std::time::Instant;

use foldhash::HashMap;
use hdrhistogram::Histogram;

use super::{Latency, Pace, Plan};

/// Timing more deliveries than this would slow the load down.
const MAX_SAMPLES_PER_SECOND: f64 = 1e6;
const SHARE_WHEN_SATURATED: f64 = 1.0 / 32.0;
/// Multiplying a seq by this picks an even sample of events. Taking every nth one could always
/// hit the same place in a batch.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Picks a sample of the events, and times every delivery of those.
pub struct Stopwatch {
    threshold: u64,
    /// By channel and seq, until the commit is answered and every subscriber has the event.
    running: HashMap<(usize, u64), Timing>,
    micros: Histogram<u64>,
}

#[derive(Default)]
struct Timing {
    /// Only the reply to a commit tells which seqs it got, and deliveries can overtake that.
    started: Option<Instant>,
    unrecorded: Vec<Instant>,
    arrivals: usize,
}

impl Stopwatch {
    pub fn new(plan: &Plan) -> Self {
        let share = match plan.pace {
            Pace::Saturate => SHARE_WHEN_SATURATED,
            Pace::Rate(rate) => {
                let events = f64::from(rate.get()) * f64::from(plan.batch);
                MAX_SAMPLES_PER_SECOND / (events * plan.subscribers_of(0) as f64)
            }
            Pace::Backlog => 0.0,
        };
        Self {
            // The cast saturates, so a share above 1 times everything.
            threshold: (share * u64::MAX as f64) as u64,
            running: HashMap::default(),
            micros: Histogram::new(3).expect("three digits are a valid precision"),
        }
    }

    /// Whether this event is among those timed.
    #[inline]
    pub fn is_timed(&self, seq: u64) -> bool {
        seq.wrapping_mul(GOLDEN_RATIO) < self.threshold
    }

    /// Notes when an event, which has this many subscribers to reach, was committed.
    pub fn start(&mut self, event: (usize, u64), subscribers: usize, at: Instant) {
        self.update(event, subscribers, |timing| timing.started = Some(at));
    }

    /// Notes when an event reached one of its subscribers.
    pub fn arrive(&mut self, event: (usize, u64), subscribers: usize, at: Instant) {
        self.update(event, subscribers, |timing| {
            timing.unrecorded.push(at);
            timing.arrivals += 1;
        });
    }

    fn update(
        &mut self,
        event: (usize, u64),
        subscribers: usize,
        change: impl FnOnce(&mut Timing),
    ) {
        let timing = self.running.entry(event).or_default();
        change(timing);
        let Some(started) = timing.started else { return };
        for arrived in timing.unrecorded.drain(..) {
            let micros = arrived.saturating_duration_since(started).as_micros() as u64;
            self.micros.record(micros).expect("the histogram grows to fit");
        }
        if timing.arrivals >= subscribers {
            self.running.remove(&event);
        }
    }

    /// `None` if no delivery was timed.
    pub fn latency(&self) -> Option<Latency> {
        let millis = |quantile| self.micros.value_at_quantile(quantile) as f64 / 1e3;
        (!self.micros.is_empty()).then(|| Latency {
            samples: self.micros.len(),
            p50: millis(0.5),
            p90: millis(0.9),
            p99: millis(0.99),
            p999: millis(0.999),
            max: millis(1.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const MILLI: Duration = Duration::from_millis(1);

    #[test]
    fn deliveries_are_timed_on_both_sides_of_the_reply_to_their_commit() {
        let (mut stopwatch, start) = (Stopwatch::new(&Plan::fan_out(2)), Instant::now());
        stopwatch.arrive((0, 7), 2, start + MILLI);
        stopwatch.start((0, 7), 2, start);
        stopwatch.arrive((0, 7), 2, start + 2 * MILLI);
        let latency = stopwatch.latency().unwrap();
        assert_eq!((latency.samples, latency.p50, latency.max), (2, 1.0, 2.0));
        assert!(stopwatch.running.is_empty());
    }
}
