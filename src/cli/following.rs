//! What the commands that follow a stream have in common.

use std::fmt::Display;
use std::time::Duration;

use super::{signals, terminal};

/// Updates that have arrived together share a write.
pub const MOST_PER_WRITE: usize = 8192;

/// Resolves at a signal to stop, or when the program that reads our output has quit.
pub fn stop() -> std::io::Result<impl Future<Output = ()>> {
    let stop = signals::stop_or_hangup()?;
    Ok(async move {
        tokio::select! {
            () = stop => {}
            () = terminal::reader_gone() => {}
        }
    })
}

pub fn report_interruption(cause: &impl Display, pause: Duration) {
    eprintln!("graphfeed: {} (next try in {pause:.1?})", terminal::escape(&cause.to_string()));
}
