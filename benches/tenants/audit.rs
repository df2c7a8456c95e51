//! Loads on the audit log.

use crate::bodies;
use crate::host::Tenant;
use crate::noise::{SPELL, flood, together};
use crate::trial::Load;

/// Two hundred clients scan a log of two million events for a type that none has.
pub const QUERIES: Load = Load::new(
    |tenant| together(4, |_| append(tenant, 1000, &bodies::audit_events(500, 0))),
    |noise| flood(200, 10_000, SPELL, |_| _ = noise.call("GET /api/v1/audit?event_type=rare", "")),
);

pub const STALLED_PAGES: Load = Load::new(append_large_events, |noise| {
    noise.stall(1000, "GET /api/v1/audit?since_seq=0&limit=10000", "");
});

pub const STALLED_REPLAYS: Load = Load::new(append_large_events, |noise| {
    noise.stall(1000, "GET /api/v1/feed?since_seq=0", "");
});

fn append_large_events(tenant: &Tenant) {
    append(tenant, 10, &bodies::audit_events(100, 60_000));
}

fn append(tenant: &Tenant, times: usize, events: &str) {
    for _ in 0..times {
        tenant.audit.send("POST", "/api/v1/audit", events).expect(201);
    }
}
