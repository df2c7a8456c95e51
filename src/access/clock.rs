//! The clock by which tokens and sessions expire.

use std::time::{Duration, SystemTime};

pub fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
