//! Memory for what is derived from a graph. It counts towards `GraphMiB`, but no write is refused
//! for it: when the graph grows, indexes give way first, and then views.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{MIB, Tenant};
use crate::problem::{Problem, Result};

pub const VIEW_TOO_LARGE: &str = "View too large";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Index,
    View,
}

/// Bytes that count as the tenant's derived memory until this is dropped.
pub struct Holding {
    tenant: Arc<Tenant>,
    purpose: Purpose,
    bytes: usize,
}

impl Holding {
    pub fn new(tenant: Arc<Tenant>, purpose: Purpose) -> Self {
        Self { tenant, purpose, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it could have this size without making anything give way.
    pub fn fits(&self, bytes: usize) -> bool {
        let (tenant, more) = (&self.tenant, bytes.saturating_sub(self.bytes));
        tenant.held_for(self.purpose) + more <= tenant.room_for(self.purpose)
            && tenant.server.has_room_for_derived(more, tenant.derived_bytes())
    }

    /// Follows a view's size. Views that nobody reads may have to give way for it, so for a moment all
    /// of the tenant's views may take twice their room. The caller must hold no namespace's lock.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let (tenant, more) = (&self.tenant, bytes.saturating_sub(self.bytes));
        if more > 0 {
            let (room, held) = (tenant.room_for(Purpose::View), tenant.held_for(Purpose::View));
            if bytes > room {
                return Err(tenant.view_too_large());
            }
            if held + more > 2 * room {
                return Err(Problem::busy(
                    "The namespace's other views fill what GraphMiB allows.",
                ));
            }
            if !tenant.server.make_room_for_derived(more, held) {
                return Err(tenant.server_is_full());
            }
        }
        self.set(bytes);
        Ok(())
    }

    pub fn set(&mut self, bytes: usize) {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        for sum in [self.tenant.derived(self.purpose), &self.tenant.server.derived] {
            // The sums wrap around, so adding this also subtracts.
            sum.fetch_add(change, Relaxed);
        }
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl Tenant {
    /// Whether some of what it holds for this purpose must go.
    pub fn must_give_way(&self, purpose: Purpose) -> bool {
        self.is_over_quota_for(purpose)
            || !self.server.has_room_for_derived(0, self.derived_bytes())
    }

    pub fn is_over_quota_for(&self, purpose: Purpose) -> bool {
        self.held_for(purpose) > self.room_for(purpose)
    }

    pub fn view_too_large(&self) -> Problem {
        let detail = format!(
            "With this view, the namespace's graph and views would take more than the {} MiB that \
             GraphMiB allows. Select less, or ask for a larger quota.",
            self.quota().graph_bytes / MIB
        );
        Problem::new(422, VIEW_TOO_LARGE, detail)
    }

    /// Indexes get what the graph and the views leave, but always enough for one of every element, or
    /// each `merge` would have to build its own. A full graph also leaves room for small views.
    pub fn room_for(&self, purpose: Purpose) -> usize {
        let quota = self.quota().graph_bytes;
        let left = quota.saturating_sub(self.graph_bytes());
        match purpose {
            Purpose::Index => left.saturating_sub(self.held_for(Purpose::View)).max(quota / 7),
            Purpose::View => left.max(quota / 16),
        }
    }

    fn held_for(&self, purpose: Purpose) -> usize {
        self.derived(purpose).load(Relaxed)
    }

    fn derived_bytes(&self) -> usize {
        self.held_for(Purpose::Index) + self.held_for(Purpose::View)
    }

    fn derived(&self, purpose: Purpose) -> &AtomicUsize {
        &self.derived[purpose as usize]
    }
}
