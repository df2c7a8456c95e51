//! Pools of threads for work that blocks.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

/// A thread that ends gives its allocator's spare memory back.
const IDLE: Duration = Duration::from_secs(2);

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Only its `spawn_blocking` is used. Threads start as they are needed, and jobs queue past the
/// limit.
pub fn pool(name: &str, threads_for_each_core: usize) -> Runtime {
    Builder::new_current_thread()
        .thread_name(name)
        .max_blocking_threads(threads_for_each_core * cores())
        .thread_keep_alive(IDLE)
        .on_thread_start(lower_priority)
        .build()
        .expect("a runtime with no driver can be built")
}

/// A small write passes through several threads, and on busy cores each would wait behind a long job.
fn lower_priority() {
    // Elsewhere, this would apply to the whole process. If it fails, the thread only stays as it is.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

/// The value of a job or a task. If that panicked, so does the caller.
pub async fn outcome<T>(job: JoinHandle<T>) -> T {
    match job.await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
