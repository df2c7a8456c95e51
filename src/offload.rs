//! Work that leaves its request's task: so that it delays no other tenant, or so that a disconnect
//! can't cancel it. It stays the work of the current tenant.

use std::sync::LazyLock;

use tokio::runtime::Runtime;

use crate::problem::{Problem, Result};
use crate::tenants::{Turn, carry_ticket, take_turn};
use crate::threads::{outcome, pool};

/// A tenant gets as many threads as there are cores. So with this many, a job finds a free thread
/// even while three other tenants run long ones.
const THREADS_FOR_EACH_CORE: usize = 4;

/// Runs `work` on a thread for heavy work, when it is the tenant's turn. If the caller is dropped
/// before then, the work is too.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    offload_in(Turn::HeavyWork, work).await
}

/// As [`offload`], for work that waits for another kind of turn.
pub async fn offload_in<T: Send + 'static>(
    turn: Turn,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    static HEAVY: LazyLock<Runtime> = LazyLock::new(|| pool("heavy", THREADS_FOR_EACH_CORE));
    let turn = take_turn(turn).await;
    outcome(HEAVY.spawn_blocking(move || {
        let _turn = turn;
        work()
    }))
    .await
}

/// As [`offload`], but small work runs in place, which saves two thread switches.
pub async fn offload_if<T: Send + 'static>(
    is_large: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if is_large { offload(work).await } else { work() }
}

/// Runs `work` to its end in a task of its own, even if the caller is dropped. `what` names it in
/// the problem for a task that panics or is stopped.
pub async fn uncancelled<T: 'static>(
    what: &str,
    work: impl Future<Output = Result<T>> + 'static,
) -> Result<T> {
    let interrupted = |_| Problem::internal(format!("The {what} was interrupted."));
    actix_web::rt::spawn(carry_ticket(work)).await.map_err(interrupted)?
}

/// Runs `work` in a task of its own, which ends if the caller is dropped. A stream isn't polled
/// while its client takes no bytes. If it did the work itself, it could hold a turn or a database
/// connection for all that time.
pub async fn unstalled<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let task = tokio::spawn(carry_ticket(work));
    let _abort = tokio_util::task::AbortOnDrop::new(task.abort_handle());
    outcome(task).await
}
