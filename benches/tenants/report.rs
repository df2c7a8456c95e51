//! A scenario's line of figures, and the bounds that they must keep.

use std::fmt::{self, Display};
use std::time::Duration;

pub const MIB: usize = 1 << 20;
/// How much memory a load may add, beyond the graphs themselves.
pub const GROWTH_BOUND: usize = 512 * MIB;

/// How long something may take under load, given how long it takes without.
pub fn time_bound(when_quiet: Duration) -> Duration {
    (when_quiet * 10).max(Duration::from_millis(50))
}

pub fn milliseconds(time: Duration) -> String {
    format!("{:.1}", time.as_secs_f64() * 1e3)
}

#[derive(Default)]
pub struct Report {
    /// Each figure, and whether it is within its bound.
    figures: Vec<(String, bool)>,
}

impl Report {
    pub fn check(mut self, holds: bool, figure: impl Display) -> Self {
        self.figures.push((figure.to_string(), holds));
        self
    }

    /// Adds a figure that has no bound.
    pub fn note(self, figure: impl Display) -> Self {
        self.check(true, figure)
    }

    /// Keeps the figures so far, but lifts their bounds.
    pub fn unbounded(mut self) -> Self {
        self.figures.iter_mut().for_each(|(_, holds)| *holds = true);
        self
    }

    pub fn is_missed(&self) -> bool {
        self.figures.iter().any(|(_, holds)| !holds)
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.is_missed() { "MISS" } else { "ok  " })?;
        for (figure, holds) in &self.figures {
            write!(formatter, " | {}{figure}", if *holds { "" } else { "!" })?;
        }
        Ok(())
    }
}
