//! Times single requests, and sums the times up.

use std::time::{Duration, Instant};
use std::{fmt, thread};

use crate::support::*;

/// In milliseconds.
#[derive(Clone, Copy)]
pub struct Percentiles {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
    samples: usize,
}

impl Percentiles {
    pub fn of(mut milliseconds: Vec<f64>) -> Self {
        milliseconds.sort_by(f64::total_cmp);
        let samples = milliseconds.len();
        let [p50, p99, max] =
            [0.5, 0.99, 1.0].map(|share| milliseconds[((samples - 1) as f64 * share) as usize]);
        Self { p50, p99, max, samples }
    }
}

impl fmt::Display for Percentiles {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { p50, p99, max, samples } = self;
        write!(out, "p50 {p50:.2} ms, p99 {p99:.2} ms, max {max:.2} ms ({samples} samples)")
    }
}

/// From when each write is due, at 200 a second, until its event has been read. A write that is
/// late because an earlier one was slow counts as slow too.
pub fn delivery_times(writer: &Api, reader: &Api, goes_on: impl Fn() -> bool) -> Vec<f64> {
    let (mut stream, start) = (reader.feed(""), Instant::now());
    let time = |round: u32| {
        let due = start + Duration::from_millis(5) * round;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        writer.vertex("probe");
        stream.event();
        due.elapsed().as_secs_f64() * 1e3
    };
    (0..).take_while(|_| goes_on()).map(time).collect()
}
