//! A namespace's indexes. Each is built on first use, and no commit waits for it: whoever uses an
//! index first brings it to their version of the graph.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{PropertyIndex, Shape};
use crate::freeing::drop_elsewhere;
use crate::graph::Graph;
use crate::limits;
use crate::tenants::{Holding, Purpose, Tenant};

const UNUSED_FOR: Duration = Duration::from_secs(600);
/// This much of a graph is indexed in well under a millisecond.
const BRIEF_BYTES: usize = 128 << 10;

pub struct Indexes {
    tenant: Arc<Tenant>,
    kept: Mutex<HashMap<Shape, Kept>>,
    is_catching_up: AtomicBool,
}

struct Kept {
    index: PropertyIndex,
    used: Instant,
    _holding: Holding,
}

impl Indexes {
    pub fn new(tenant: Arc<Tenant>) -> Self {
        Self { tenant, kept: Mutex::default(), is_catching_up: false.into() }
    }

    /// The index for this version of the graph. It takes long if the index must be built.
    pub fn get(&self, shape: &Shape, graph: &Graph) -> PropertyIndex {
        let known = self.kept.lock().get_mut(shape).map(|kept| {
            kept.used = Instant::now();
            kept.index.clone()
        });
        let index = match known {
            Some(index) if index.graph().is_same_version(graph) => return index,
            Some(mut index) => {
                index.move_to(graph);
                index
            }
            None => PropertyIndex::build(shape.clone(), graph),
        };
        self.keep(shape, index.clone(), Instant::now());
        index
    }

    /// As [`Indexes::get`], but `None` if that could hold up a worker.
    pub fn get_briefly(&self, shape: &Shape, graph: &Graph) -> Option<PropertyIndex> {
        let distance =
            self.kept.lock().get(shape).map(|kept| kept.index.graph().distance_to(graph));
        (distance.unwrap_or(graph.bytes()) <= BRIEF_BYTES).then(|| self.get(shape, graph))
    }

    pub fn has(&self, shape: &Shape) -> bool {
        self.kept.lock().contains_key(shape)
    }

    pub fn shapes(&self) -> Vec<Shape> {
        self.kept.lock().keys().cloned().collect()
    }

    pub fn clear(&self) {
        let kept = std::mem::take(&mut *self.kept.lock());
        if !kept.is_empty() {
            drop_elsewhere(kept);
        }
    }

    /// Frees the indexes that are unused or that have no room. If the others keep an old version of
    /// the graph alive, it returns the job that brings them to this one.
    pub fn tend(self: &Arc<Self>, graph: Option<&Graph>) -> Option<impl FnOnce() + use<>> {
        if self.kept.lock().is_empty() {
            return None;
        }
        let Some(graph) = graph.filter(|_| !self.tenant.must_give_way(Purpose::Index)) else {
            self.clear();
            return None;
        };
        let mut kept = self.kept.lock();
        kept.extract_if(|_, kept| kept.used.elapsed() > UNUSED_FOR).for_each(drop_elsewhere);
        let is_due = kept.values().any(|kept| !kept.index.graph().is_same_version(graph));
        (is_due && !self.is_catching_up.swap(true, Ordering::AcqRel)).then(|| {
            let (indexes, graph) = (self.clone(), graph.clone());
            move || indexes.catch_up(&graph)
        })
    }

    fn catch_up(&self, graph: &Graph) {
        for shape in self.shapes() {
            let known = self.kept.lock().get(&shape).map(|kept| (kept.index.clone(), kept.used));
            if let Some((mut index, used)) = known {
                index.move_to(graph);
                self.keep(&shape, index, used);
            }
        }
        self.is_catching_up.store(false, Ordering::Release);
    }

    /// Those that have been unused for longest make room. An index that has none even so isn't kept,
    /// and is built again for its next use.
    fn keep(&self, shape: &Shape, index: PropertyIndex, used: Instant) {
        let mut holding = Holding::new(self.tenant.clone(), Purpose::Index);
        let mut kept = self.kept.lock();
        let mut freed = Vec::from_iter(kept.remove(shape).map(|old| old.index));
        let fits =
            |kept: &HashMap<_, _>| kept.len() < limits::INDEXES && holding.fits(index.bytes());
        let could_fit = index.bytes() <= self.tenant.room_for(Purpose::Index);
        if could_fit {
            freed.extend(evict_until(&mut kept, fits));
        }
        if could_fit && fits(&kept) {
            holding.set(index.bytes());
            kept.insert(shape.clone(), Kept { index: index.clone(), used, _holding: holding });
        }
        drop(kept);
        if freed.len() > 1
            || freed.iter().any(|old| old.graph().distance_to(index.graph()) > BRIEF_BYTES)
        {
            drop_elsewhere(freed);
        }
    }
}

/// Removes those that have been unused for longest, until there is room or none is left.
fn evict_until(
    kept: &mut HashMap<Shape, Kept>,
    has_room: impl Fn(&HashMap<Shape, Kept>) -> bool,
) -> Vec<PropertyIndex> {
    let mut evicted = Vec::new();
    while !has_room(kept) {
        let Some((oldest, _)) = kept.iter().min_by_key(|(_, other)| other.used) else { break };
        let oldest = oldest.clone();
        evicted.extend(kept.remove(&oldest).map(|old| old.index));
    }
    evicted
}
