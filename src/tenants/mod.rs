//! Keeps tenants from hurting each other. A tenant is a namespace, or on other routes a credential.
//!
//! Each request gets a [`Ticket`] of its tenant before its handler runs. The ticket is the
//! *current* one for all that the request does. A task that the request spawns keeps it through
//! [`carry_ticket`]. The few places where the server takes memory or does long work for a client
//! all use the current ticket:
//!
//! - Reading a body and sending an answer [`Charge`] the tenant's share of memory. Past its share,
//!   a tenant's requests are refused.
//! - Heavy work, queries and commits first wait for one of the tenant's own [`Turn`]s. So the
//!   queues that all tenants share never hold more than a few jobs of any one.
//!
//! A new route is therefore covered as soon as it is in the route table.
//!
//! Memory is counted in two sums. Memory *in flight* is what requests hold until they are answered,
//! and a tenant's *share* limits it. *Kept* memory outlasts requests: graphs, buffered events, and
//! the old versions of a graph that slow readers hold.

mod activity;
mod capacity;
mod charge;
mod credentials;
mod holding;
mod machine;
mod old_versions;
mod quota;
mod rate;
mod reservation;
mod tenant;
mod ticket;
mod turns;

pub use capacity::Capacity;
pub use charge::{Charge, Intent};
pub use credentials::CredentialTenants;
pub use holding::{Holding, Purpose, VIEW_TOO_LARGE};
pub use machine::descriptors_for_clients;
pub use old_versions::{OldVersions, Revocable, Version};
pub use quota::{Quota, QuotaOverrides};
pub use reservation::{Arrival, Reservation};
pub use tenant::{Pinned, Tenant};
pub use ticket::{Ticket, as_server, carry_ticket, take_turn};
pub use turns::Turn;

const MIB: usize = 1 << 20;
