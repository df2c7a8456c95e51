//! Lets many callers share the work of getting up to date.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Mutex;

pub struct Refresh<E> {
    started: AtomicU64,
    /// The latest run to finish, and its outcome.
    finished: Mutex<(u64, Result<(), E>)>,
}

impl<E> Default for Refresh<E> {
    fn default() -> Self {
        Self { started: AtomicU64::new(0), finished: Mutex::new((0, Ok(()))) }
    }
}

impl<E: Clone> Refresh<E> {
    /// The outcome of a run that started after this call did. `work` is only awaited if no other
    /// caller's will do.
    pub async fn run(&self, work: impl Future<Output = Result<(), E>>) -> Result<(), E> {
        let too_early = self.started.load(Ordering::SeqCst);
        let mut finished = self.finished.lock().await;
        if finished.0 <= too_early {
            let run = self.started.fetch_add(1, Ordering::SeqCst) + 1;
            *finished = (run, work.await);
        }
        finished.1.clone()
    }
}
