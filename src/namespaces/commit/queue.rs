//! The writes that wait while a group of their namespace is on its way to disk.

use std::sync::Arc;

use dashmap::{DashMap, Entry};
use parking_lot::Mutex;

use super::write::Pending;
use crate::namespaces::catalog::Namespace;

/// A namespace has a queue here only while one task, which holds its [`Draining`], commits its writes.
#[derive(Default)]
pub struct Queues(DashMap<Key, Mutex<Vec<Box<dyn Pending>>>, foldhash::fast::RandomState>);

/// The address of a namespace. A renamed one has a new address, and so doesn't get writes that were
/// sent to the old name.
type Key = usize;

/// The duty to commit a namespace's queued writes. If it is dropped early, because its task panics or
/// its worker stops, those writes fail and the next one starts a new queue.
pub struct Draining {
    pub namespace: Arc<Namespace>,
    /// It is taken when the queue has run empty.
    queues: Option<Arc<Queues>>,
}

impl Queues {
    /// Returns the duty to drain the queue, if no task has it yet.
    pub fn push(
        self: &Arc<Self>,
        namespace: &Arc<Namespace>,
        write: Box<dyn Pending>,
    ) -> Option<Draining> {
        match self.0.entry(key(namespace)) {
            Entry::Occupied(mut queue) => {
                queue.get_mut().get_mut().push(write);
                None
            }
            Entry::Vacant(place) => {
                place.insert(vec![write].into());
                Some(Draining { namespace: namespace.clone(), queues: Some(self.clone()) })
            }
        }
    }
}

impl Draining {
    /// All that is queued. If there is nothing, the duty ends.
    pub fn next_group(&mut self) -> Option<Vec<Box<dyn Pending>>> {
        if let Entry::Occupied(mut queue) = self.queues.as_ref()?.0.entry(key(&self.namespace)) {
            let writes = std::mem::take(queue.get_mut().get_mut());
            if !writes.is_empty() {
                return Some(writes);
            }
            queue.remove();
        }
        self.queues = None;
        None
    }
}

impl Drop for Draining {
    fn drop(&mut self) {
        self.queues.iter().for_each(|queues| drop(queues.0.remove(&key(&self.namespace))));
    }
}

fn key(namespace: &Arc<Namespace>) -> Key {
    Arc::as_ptr(namespace).addr()
}
