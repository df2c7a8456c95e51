//! The writes that wait while a group of their namespace is on its way to disk.

use std::sync::Arc;

use dashmap::{DashMap, Entry};
use parking_lot::Mutex;

use super::write::Pending;
use crate::freeing::drop_elsewhere;
use crate::namespaces::catalog::Namespace;

/// A namespace has a queue here only while one task, which holds its [`Draining`], commits its
/// writes.
#[derive(Default)]
pub struct Queues(DashMap<Key, Mutex<Queue>, foldhash::fast::RandomState>);

/// A write whose client has left leaves its place empty.
type Queue = Vec<Option<Box<dyn Pending>>>;

/// The address of a namespace. A renamed one has a new address, and so doesn't get writes that were
/// sent to the old name.
type Key = usize;

/// The duty to commit a namespace's queued writes. If it is dropped early, because its task panics
/// or its worker stops, those writes fail and the next one starts a new queue.
pub struct Draining {
    pub namespace: Arc<Namespace>,
    /// It is taken when the queue has run empty.
    queues: Option<Arc<Queues>>,
}

/// A write's place in its queue. Dropping this takes the write out, if it has been abandoned.
pub struct Place<'a> {
    queues: &'a Queues,
    key: Key,
    /// It is taken once the write has been answered.
    pub index: Option<usize>,
}

impl Queues {
    /// Also returns the duty to drain the queue, if no task has it yet.
    pub fn push<'a>(
        self: &'a Arc<Self>,
        namespace: &Arc<Namespace>,
        write: Box<dyn Pending>,
    ) -> (Place<'a>, Option<Draining>) {
        let entry = self.0.entry(key(namespace));
        let draining = matches!(entry, Entry::Vacant(_))
            .then(|| Draining { namespace: namespace.clone(), queues: Some(self.clone()) });
        let mut queue = entry.or_default();
        let index = Some(queue.get_mut().len());
        queue.get_mut().push(Some(write));
        (Place { queues: self, key: key(namespace), index }, draining)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let abandoned = self.index.and_then(|index| {
            let mut queue = self.queues.0.get_mut(&self.key)?;
            // If its group has been taken, the place may be another write's by now.
            queue.get_mut().get_mut(index)?.take_if(|write| write.is_abandoned())
        });
        abandoned.into_iter().for_each(drop_elsewhere);
    }
}

impl Draining {
    pub fn queued(&self) -> usize {
        let queue = self.queues.as_ref().and_then(|queues| queues.0.get(&key(&self.namespace)));
        queue.map_or(0, |queue| queue.lock().len())
    }

    /// All that is queued. If there is nothing, the duty ends.
    pub fn take_queued(&mut self) -> Option<Vec<Box<dyn Pending>>> {
        if let Entry::Occupied(mut queue) = self.queues.as_ref()?.0.entry(key(&self.namespace)) {
            let writes =
                Vec::from_iter(std::mem::take(queue.get_mut().get_mut()).into_iter().flatten());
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
