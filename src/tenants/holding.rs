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
        tenant.derived_bytes(self.purpose) + more <= tenant.room_for_derived()
            && tenant.server.has_room_for_derived(more, tenant.derived_bytes(Purpose::Index))
    }

    /// Follows a view's size. Views that nobody reads may have to give way for it, so for a moment all
    /// of the tenant's views may take twice their room. The caller must hold no namespace's lock.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let (tenant, more) = (&self.tenant, bytes.saturating_sub(self.bytes));
        if more > 0 {
            let (room, held) = (tenant.room_for_derived(), tenant.derived_bytes(Purpose::View));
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
            || !self.server.has_room_for_derived(0, self.derived_bytes(Purpose::Index))
    }

    pub fn is_over_quota_for(&self, purpose: Purpose) -> bool {
        self.derived_bytes(purpose) > self.room_for_derived()
    }

    pub fn view_too_large(&self) -> Problem {
        let detail = format!(
            "With this view, the namespace's graph and views would take more than the {} MiB that \
             GraphMiB allows. Select less, or ask for a larger quota.",
            self.quota().graph_bytes / MIB
        );
        Problem::new(422, VIEW_TOO_LARGE, detail)
    }

    /// Indexes only get what views leave, so for them this includes the views.
    fn derived_bytes(&self, purpose: Purpose) -> usize {
        let indexes =
            if purpose == Purpose::Index { self.derived(purpose).load(Relaxed) } else { 0 };
        self.derived(Purpose::View).load(Relaxed) + indexes
    }

    /// A graph that fills its quota still leaves room for small queries.
    pub fn room_for_derived(&self) -> usize {
        let quota = self.quota().graph_bytes;
        quota.saturating_sub(self.graph_bytes()).max(quota / 16)
    }

    fn derived(&self, purpose: Purpose) -> &AtomicUsize {
        &self.derived[purpose as usize]
    }
}
