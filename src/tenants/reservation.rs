//! Memory for a graph that is being built, and isn't yet part of its namespace.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{MIB, Tenant};
use crate::problem::{Problem, Result};

/// Where the graph comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// An import, which is added to the namespace's graph.
    Import,
    /// A checkpoint, which replaces the namespace's graph.
    Checkpoint,
    /// The namespace's own stored graph. It always opens, whatever the quota is.
    Recovery,
}

pub struct Reservation {
    tenant: Arc<Tenant>,
    arrival: Arrival,
    graph_bytes: usize,
}

impl Reservation {
    pub fn new(tenant: Arc<Tenant>, arrival: Arrival) -> Self {
        Self { tenant, arrival, graph_bytes: 0 }
    }

    /// Call this as the graph grows. It fails once the graph exceeds the quota or the free memory.
    pub fn resize(&mut self, graph_bytes: usize) -> Result<()> {
        if graph_bytes > self.graph_bytes {
            self.check_quota(graph_bytes)?;
            self.check_room(graph_bytes)?;
        }
        self.set(graph_bytes);
        Ok(())
    }

    fn check_quota(&self, graph_bytes: usize) -> Result<()> {
        let (quota, present) = (self.tenant.quota(), self.tenant.graph_bytes());
        let allowed = match self.arrival {
            Arrival::Recovery => return Ok(()),
            Arrival::Import => quota.graph_bytes.saturating_sub(present),
            Arrival::Checkpoint => quota.graph_bytes.max(present),
        };
        if graph_bytes > allowed {
            return Err(quota.graph_exceeded());
        }
        // All of a tenant's imports and loads must fit in the quota together. Uploads that never
        // finish must not hold much memory, so once they exceed the share together, only one that
        // is at least as large as all the others may go on.
        let others = self.tenant.arriving.load(Relaxed) - self.graph_bytes;
        let share = self.tenant.server.share();
        if others + graph_bytes > allowed || (others + graph_bytes > share && others > graph_bytes)
        {
            return Err(Problem::too_many_requests(format!(
                "This namespace's other imports and loads hold {} MiB of memory. Try again when \
                 they have finished.",
                others / MIB
            )));
        }
        Ok(())
    }

    fn check_room(&self, graph_bytes: usize) -> Result<()> {
        let (server, held) = (&self.tenant.server, self.peak_bytes(self.graph_bytes));
        let is_alone = || server.kept.load(Relaxed) - held <= server.memory_limit() / 8;
        let has_room = server.make_room_to_keep(self.peak_bytes(graph_bytes) - held)
            || (self.arrival == Arrival::Recovery && is_alone());
        has_room.then_some(()).ok_or_else(|| self.tenant.server_is_full())
    }

    /// While an import or a load commits, its mutations and records are in memory beside the graph,
    /// so it needs twice the graph's size.
    fn peak_bytes(&self, graph_bytes: usize) -> usize {
        if self.arrival == Arrival::Recovery { graph_bytes } else { 2 * graph_bytes }
    }

    fn set(&mut self, graph_bytes: usize) {
        let old = std::mem::replace(&mut self.graph_bytes, graph_bytes);
        let peak = self.peak_bytes(graph_bytes).wrapping_sub(self.peak_bytes(old));
        // The additions wrap around, so they subtract if the reservation has shrunk.
        self.tenant.arriving.fetch_add(graph_bytes.wrapping_sub(old), Relaxed);
        self.tenant.server.kept.fetch_add(peak, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}
