//! Memory for a graph that is being built, and isn't yet part of its namespace.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{MIB, Tenant};
use crate::problem::{Problem, QUOTA_EXCEEDED, Result};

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
    /// Its part of `Capacity::overdraft`.
    overdraft: usize,
}

impl Reservation {
    pub fn new(tenant: Arc<Tenant>, arrival: Arrival) -> Self {
        Self { tenant, arrival, graph_bytes: 0, overdraft: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.graph_bytes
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
            return Err(others_are_arriving(others));
        }
        Ok(())
    }

    fn check_room(&mut self, graph_bytes: usize) -> Result<()> {
        let (server, present) = (&self.tenant.server, self.tenant.graph_bytes());
        let (limit, more) = (server.memory_limit(), graph_bytes - self.graph_bytes);
        if self.arrival == Arrival::Checkpoint && present + graph_bytes > limit {
            let detail = format!(
                "The checkpoint takes {} MiB of memory, and the graph that it would replace takes \
                 {} MiB. MemoryMiB allows {} MiB in all. Clear the graph first, or raise that.",
                graph_bytes / MIB,
                present / MIB,
                limit / MIB
            );
            return Err(Problem::new(507, QUOTA_EXCEEDED, detail));
        }
        let own = present + self.tenant.arriving.load(Relaxed) + more;
        if server.make_room_to_keep(more) || server.has_room_for_small_graph(own) {
            return Ok(());
        }
        // What has been stored must load on a server that has little else to hold. No client can
        // stall that, as it can an import.
        let kept = server.kept.load(Relaxed);
        let of_others = kept.saturating_sub(present + self.graph_bytes);
        if self.arrival == Arrival::Import || of_others > limit / 8 {
            return Err(self.tenant.server_is_full());
        }
        let overdraft = (kept + more).saturating_sub(server.kept_limit()).min(more);
        server.overdraft.fetch_add(overdraft, Relaxed);
        self.overdraft += overdraft;
        Ok(())
    }

    fn set(&mut self, graph_bytes: usize) {
        let change =
            graph_bytes.wrapping_sub(std::mem::replace(&mut self.graph_bytes, graph_bytes));
        let importing = (self.arrival == Arrival::Import).then_some(&self.tenant.importing);
        for sum in importing.into_iter().chain([&self.tenant.arriving, &self.tenant.server.kept]) {
            // The addition wraps around, so it subtracts if the reservation has shrunk.
            sum.fetch_add(change, Relaxed);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
        self.tenant.server.overdraft.fetch_sub(self.overdraft, Relaxed);
    }
}

pub(super) fn others_are_arriving(bytes: usize) -> Problem {
    Problem::too_many_requests(format!(
        "This namespace's other imports and loads hold {} MiB of memory. Try again when they have \
         finished.",
        bytes / MIB
    ))
}
