//! Work that leaves its request's task: so that it delays no other tenant, or so that a disconnect
//! can't cancel it.

use std::ops::{Deref, DerefMut};

use tokio::runtime::Handle;

use crate::problem::{Problem, Result};

/// Runs `work` on the blocking pool.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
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
    actix_web::rt::spawn(work).await.map_err(interrupted)?
}

/// Frees a value on the blocking pool: a large graph takes a good part of a second.
pub fn drop_elsewhere(value: impl Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn_blocking(move || drop(value));
    }
}

/// Holds a value that [`drop_elsewhere`] frees, wherever its owner ends.
pub struct DroppedElsewhere<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> DroppedElsewhere<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send + 'static> Deref for DroppedElsewhere<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is only taken on drop")
    }
}

impl<T: Send + 'static> DerefMut for DroppedElsewhere<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is only taken on drop")
    }
}

impl<T: Send + 'static> Drop for DroppedElsewhere<T> {
    fn drop(&mut self) {
        drop_elsewhere(self.0.take());
    }
}
