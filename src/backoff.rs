//! Pauses between attempts.

use std::time::Duration;

/// Doubles with each failure, up to a limit. The jitter keeps a crowd of clients apart.
pub struct Backoff {
    shortest: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    pub fn new(shortest: Duration, longest: Duration) -> Self {
        Self { shortest, longest, next: shortest }
    }

    pub fn next_pause(&mut self) -> Duration {
        let pause = self.next;
        self.next = (pause * 2).min(self.longest);
        pause.mul_f32(1.0 - fastrand::f32() / 2.0)
    }

    pub fn reset(&mut self) {
        self.next = self.shortest;
    }
}
