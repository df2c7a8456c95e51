//! Limits how often something happens.

use std::time::{Duration, Instant};

const BURST: Duration = Duration::from_secs(1);

/// A limit of `n` a second. Each admitted call uses up an `n`th of a second, and a second's worth
/// of calls may come at once.
#[derive(Default)]
pub struct Rate {
    /// The calls so far have used up the time until this moment.
    used_until: Option<Instant>,
}

impl Rate {
    /// Counts the call and returns true, unless it would exceed the limit.
    pub fn admit(&mut self, per_second: u32, now: Instant) -> bool {
        let until = self.used_until.map_or(now, |until| until.max(now)) + BURST / per_second;
        let is_admitted = until <= now + BURST;
        if is_admitted {
            self.used_until = Some(until);
        }
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_admits_a_burst_of_one_second_and_then_the_steady_rate() {
        let (mut rate, start) = (Rate::default(), Instant::now());
        let mut admitted_at = |milliseconds| {
            let now = start + Duration::from_millis(milliseconds);
            (0..100).filter(|_| rate.admit(10, now)).count()
        };
        assert_eq!([0, 50, 100, 400, 60_000].map(&mut admitted_at), [10, 0, 1, 3, 10]);
    }
}
