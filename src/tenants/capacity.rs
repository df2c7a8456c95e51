//! What the whole server has, and how much of it all tenants together hold.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::activity::WarningRate;
use super::{MIB, machine};
use crate::config::Limits;

/// A tenant's share of memory in flight on a large server. It fits two of the largest bodies.
const LARGEST_SHARE: usize = 288 * MIB;
/// After an attempt to free memory has freed too little, the next attempt waits this long.
const RECLAIM_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Capacity {
    memory_limit: AtomicUsize,
    connection_limit: AtomicUsize,
    /// Memory that outlasts requests: graphs, buffered events, and old versions of graphs.
    pub(super) kept: AtomicUsize,
    /// The part of `kept` by which loads under way have passed its limit.
    pub(super) overdraft: AtomicUsize,
    /// Memory that requests hold.
    pub(super) in_flight: AtomicUsize,
    /// Memory of indexes and views. They give way, so graphs and requests take no account of it.
    pub(super) derived: AtomicUsize,
    /// Requests and streams that are being served.
    pub(super) connections: AtomicUsize,
    pub(super) warnings: WarningRate,
    reclaim: OnceLock<Box<dyn Fn(usize) + Send + Sync>>,
    /// When an attempt to free memory last freed too little. It is locked during an attempt, so
    /// that only one runs at a time.
    last_shortfall: Mutex<Option<Instant>>,
}

impl Capacity {
    pub fn configure(&self, limits: &Limits) {
        let memory = match limits.memory_mib {
            0 => machine::memory_bytes() / 4 * 3,
            mib => mib as usize * MIB,
        };
        self.memory_limit.store(memory, Relaxed);
        self.connection_limit.store(machine::connection_limit(memory), Relaxed);
    }

    /// `reclaim` is called when memory is short, with the number of bytes to free if it can.
    pub fn on_shortage(&self, reclaim: impl Fn(usize) + Send + Sync + 'static) {
        let _ = self.reclaim.set(Box::new(reclaim));
    }

    pub fn memory_limit(&self) -> usize {
        self.memory_limit.load(Relaxed)
    }

    /// What may outlast requests. The last eighth of the memory stays free for them.
    pub(super) fn kept_limit(&self) -> usize {
        self.memory_limit() / 8 * 7
    }

    /// A tenant that holds no more than this may go a little past [`Capacity::kept_limit`].
    fn small_tenant_bytes(&self) -> usize {
        self.memory_limit() / 256
    }

    pub fn connection_limit(&self) -> usize {
        self.connection_limit.load(Relaxed)
    }

    /// Requests and streams that are being served.
    pub fn connections(&self) -> usize {
        self.connections.load(Relaxed)
    }

    /// All that tenants are charged for.
    pub fn charged_bytes(&self) -> usize {
        self.used_bytes() + self.derived.load(Relaxed)
    }

    /// Whether indexes and views may take this much more, for a tenant whose own take `held`. Those
    /// of a tenant that holds little get some of the memory that is otherwise kept for requests.
    pub(super) fn has_room_for_derived(&self, more: usize, held: usize) -> bool {
        let (limit, charged) = (self.memory_limit(), self.charged_bytes() + more);
        // A stored graph may be larger than today's limit, and must still be readable.
        let excess = self.kept.load(Relaxed).saturating_sub(self.kept_limit());
        charged <= self.kept_limit()
            || (held + more <= self.small_tenant_bytes() && charged <= limit + excess)
    }

    /// As [`Capacity::has_room_for_derived`], if need be by making unused namespaces leave memory.
    pub(super) fn make_room_for_derived(&self, more: usize, held: usize) -> bool {
        self.has_room_for_derived(more, held)
            || self.make_room_to_keep(more + self.derived.load(Relaxed))
    }

    fn used_bytes(&self) -> usize {
        self.kept.load(Relaxed) + self.in_flight.load(Relaxed)
    }

    /// The most memory in flight that one tenant gets.
    pub fn share(&self) -> usize {
        LARGEST_SHARE.min(self.memory_limit() / 6)
    }

    /// How much of a tenant's share its feed's events may take. Old versions of its graph may take
    /// as much again.
    pub fn allowance(&self) -> usize {
        self.share() / 4
    }

    /// What the buffers of all feeds may take before the least active ones are freed early.
    pub fn buffers_limit(&self) -> usize {
        (self.share() / 2).max(self.memory_limit() / 96)
    }

    /// Whether a small graph may still load or grow after large ones have filled the server. It
    /// may use a little of the memory that otherwise stays free for requests.
    pub(super) fn has_room_for_small_graph(&self, graph_bytes: usize) -> bool {
        let limit = self.memory_limit();
        let kept = self.kept.load(Relaxed).saturating_sub(self.overdraft.load(Relaxed));
        graph_bytes <= self.small_tenant_bytes() && kept <= limit / 32 * 29
    }

    /// Whether the kept memory can grow by `bytes`. If need be, this first makes unused namespaces
    /// leave memory.
    ///
    /// The caller must hold no namespace's lock, because freeing memory takes those locks.
    pub fn make_room_to_keep(&self, bytes: usize) -> bool {
        let limit = self.memory_limit();
        let fits = || self.used_bytes() + bytes <= self.kept_limit();
        if fits() {
            return true;
        }
        let mut last_shortfall = self.last_shortfall.lock();
        let is_futile = last_shortfall.is_some_and(|time| time.elapsed() < RECLAIM_PAUSE);
        if let Some(reclaim) = self.reclaim.get().filter(|_| !is_futile && !fits()) {
            // Free more than is needed now, so that the next write needn't do this again.
            reclaim((self.used_bytes() + bytes).saturating_sub(limit / 4 * 3));
            *last_shortfall = (!fits()).then(Instant::now);
        }
        fits()
    }

    /// Whether requests may hold this much more. The last sixteenth of the memory is only for
    /// tenants that hold little, so that those are served however busy the others are.
    pub(super) fn make_room_in_flight(&self, bytes: usize, holds_little: bool) -> bool {
        let limit = self.memory_limit();
        let spared = if holds_little { 0 } else { limit / 16 };
        let fits = || {
            // A stored graph may be larger than today's limit, and must still be readable.
            let kept = self.kept.load(Relaxed).min(self.kept_limit());
            kept + self.in_flight.load(Relaxed) + bytes + spared <= limit
        };
        fits() || self.make_room_to_keep(bytes) || fits()
    }
}
