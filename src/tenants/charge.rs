//! Memory in flight: what the server holds for one request, from its body to its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{MIB, Tenant};
use crate::problem::{Problem, Result};

/// A tenant that holds less than this is served even when others have filled the server.
const LITTLE: usize = MIB;

/// Decides the status of a refusal. Consumers of feeds take any 4xx as final, so a read gets a 503.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Write,
}

/// Bytes that count towards a tenant's share until this is dropped.
pub struct Charge {
    tenant: Arc<Tenant>,
    intent: Intent,
    is_in_share: bool,
    bytes: usize,
}

impl Intent {
    pub(super) fn refusal(self, detail: String) -> Problem {
        match self {
            Self::Read => Problem::busy(detail),
            Self::Write => Problem::too_many_requests(detail),
        }
    }
}

impl Charge {
    pub fn new(tenant: Arc<Tenant>, intent: Intent) -> Self {
        Self { tenant, intent, is_in_share: true, bytes: 0 }
    }

    /// For the commit under way, which only the server's free memory limits. A tenant has one at a
    /// time, and the writes that wait behind it may fill the share.
    pub fn for_commit(tenant: Arc<Tenant>) -> Self {
        Self { tenant, intent: Intent::Write, is_in_share: false, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether [`Charge::grow`] would succeed now.
    pub fn check(&self, more: usize) -> Result<()> {
        let (held, share) = (self.tenant.in_flight.load(Relaxed), self.tenant.share_for_requests());
        // On a small server, one request may be larger than the whole share. It is allowed if the
        // tenant's other requests hold little.
        let is_nearly_alone = || held - self.bytes <= share / 4;
        if self.is_in_share && held + more > share && !is_nearly_alone() {
            return Err(self.intent.refusal(format!(
                "This tenant's requests, queued writes and unread answers fill its share of {} MiB \
                 of memory. Try again when some have finished.",
                self.tenant.server.share() / MIB
            )));
        }
        let has_room = self.tenant.server.make_room_in_flight(more, held + more < LITTLE);
        has_room.then_some(()).ok_or_else(|| self.tenant.server_is_full())
    }

    /// Refuses if the tenant's share, or the server, has no room for that many more bytes.
    pub fn grow(&mut self, more: usize) -> Result<()> {
        self.check(more).map(|()| self.set(self.bytes + more))
    }

    /// Sets the charge without checking the share, for memory that is in use already. If that puts
    /// the tenant over its share, its next requests are refused.
    pub fn set(&mut self, bytes: usize) {
        let old = std::mem::replace(&mut self.bytes, bytes);
        if old != bytes {
            let share = self.is_in_share.then_some(&self.tenant.in_flight);
            for sum in share.into_iter().chain([&self.tenant.server.in_flight]) {
                // The addition wraps around, so it subtracts if the charge has shrunk.
                sum.fetch_add(bytes.wrapping_sub(old), Relaxed);
            }
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}
