//! Frees large values on threads of their own, since a large graph takes a good part of a second.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use tokio::runtime::Runtime;

use crate::threads::pool;

pub fn drop_elsewhere(value: impl Send + 'static) {
    static FREEING: LazyLock<Runtime> = LazyLock::new(|| pool("freeing", 1));
    FREEING.spawn_blocking(move || drop(value));
}

/// Returns freed memory to the system now, and not some seconds later as the allocator would.
pub fn give_back_freed_memory() {
    mimalloc::collect(true);
}

/// Holds a value that [`drop_elsewhere`] frees, wherever its owner ends.
pub struct DroppedElsewhere<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> DroppedElsewhere<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn into_inner(mut self) -> T {
        self.0.take().expect("it is only taken at the end")
    }
}

impl<T: Send + 'static> Deref for DroppedElsewhere<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is only taken at the end")
    }
}

impl<T: Send + 'static> DerefMut for DroppedElsewhere<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is only taken at the end")
    }
}

impl<T: Send + 'static> Drop for DroppedElsewhere<T> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(drop_elsewhere);
    }
}
