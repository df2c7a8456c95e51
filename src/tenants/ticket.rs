//! Ties work to the tenant that it is done for.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::{Charge, Intent, Reservation, Tenant, Turn};
use crate::problem::Result;

/// The memory that every request is charged, apart from its body and its answer.
const REQUEST_BYTES: usize = 16 << 10;
/// A tenant may hold this many times the connections that are still free. So a lone tenant gets
/// fifteen sixteenths of them, and there are always some left for another.
const CONNECTIONS_FOR_EACH_FREE_ONE: usize = 15;

tokio::task_local! {
    /// It is `None` for work that the server does for all tenants.
    static CURRENT: Option<Arc<Ticket>>;
}

/// A request's hold on a connection and on memory. It lasts until the answer has been sent, and any
/// work that the request has started has ended.
pub struct Ticket {
    tenant: Arc<Tenant>,
    intent: Intent,
    memory: Mutex<Charge>,
    reservation: OnceLock<Box<Reservation>>,
    has_connection: bool,
    is_stream: AtomicBool,
}

impl Ticket {
    /// Refuses a request for which its tenant has no connection or memory left.
    pub fn issue(tenant: Arc<Tenant>, intent: Intent) -> Result<Arc<Self>> {
        let own = tenant.connections.fetch_add(1, Relaxed);
        let all = tenant.server.connections.fetch_add(1, Relaxed);
        let limit = tenant.server.connection_limit();
        let ticket = Self::new(tenant, intent, true);
        if own >= CONNECTIONS_FOR_EACH_FREE_ONE * limit.saturating_sub(all) {
            return Err(intent.refusal(format!(
                "This tenant has {own} requests and streams open, which is its share of the \
                 server's {limit} connections."
            )));
        }
        ticket.hold(REQUEST_BYTES).map(|()| ticket)
    }

    /// A ticket that takes no connection and is never refused. It is for work that belongs to no
    /// one request, such as committing a group of writes or loading a graph, and for the routes
    /// that need no credential.
    pub fn for_upkeep(tenant: Arc<Tenant>) -> Arc<Self> {
        Self::new(tenant, Intent::Write, false)
    }

    fn new(tenant: Arc<Tenant>, intent: Intent, has_connection: bool) -> Arc<Self> {
        let memory = Charge::new(tenant.clone(), intent).into();
        Arc::new(Self {
            tenant,
            intent,
            memory,
            reservation: OnceLock::new(),
            has_connection,
            is_stream: false.into(),
        })
    }

    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Option::clone).ok().flatten()
    }

    /// Makes this the current ticket for all of `work`.
    pub fn covers<F: Future>(self: Arc<Self>, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Some(self), work)
    }

    /// Makes this the current ticket while `poll` runs.
    pub fn covers_poll<T>(self: &Arc<Self>, poll: impl FnOnce() -> T) -> T {
        Self::scope(Some(self.clone()), poll)
    }

    /// As [`Ticket::covers_poll`], for work that may have no ticket.
    pub fn scope<T>(ticket: Option<Arc<Self>>, poll: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(ticket, poll)
    }

    pub fn tenant(&self) -> &Arc<Tenant> {
        &self.tenant
    }

    pub fn intent(&self) -> Intent {
        self.intent
    }

    /// Charges more memory for as long as the ticket lasts, or refuses.
    pub fn hold(&self, bytes: usize) -> Result<()> {
        self.memory.lock().grow(bytes)
    }

    /// Whether [`Ticket::hold`] would succeed now.
    pub fn could_hold(&self, bytes: usize) -> Result<()> {
        self.memory.lock().check(bytes)
    }

    pub fn held_bytes(&self) -> usize {
        self.memory.lock().bytes()
    }

    /// The size of the graph that the request brings, for which memory has been reserved.
    pub fn reserved_bytes(&self) -> usize {
        self.reservation.get().map_or(0, |reservation| reservation.bytes())
    }

    /// Keeps the request's one reservation for as long as the ticket lasts.
    pub fn keep(&self, reservation: Reservation) {
        assert!(self.reservation.set(reservation.into()).is_ok(), "a request brings one graph");
    }

    /// An empty charge, for memory that goes sooner than the ticket.
    pub fn new_charge(&self) -> Charge {
        Charge::new(self.tenant.clone(), self.intent)
    }

    /// From now on the request only counts as a connection, since the feed accounts for its events.
    /// Returns how many streams the tenant has with this one.
    pub fn become_stream(&self) -> usize {
        self.memory.lock().set(0);
        let is_new = !self.is_stream.swap(true, Relaxed);
        self.tenant.streams.fetch_add(usize::from(is_new), Relaxed) + usize::from(is_new)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.has_connection {
            self.tenant.connections.fetch_sub(1, Relaxed);
            self.tenant.server.connections.fetch_sub(1, Relaxed);
        }
        if *self.is_stream.get_mut() {
            self.tenant.streams.fetch_sub(1, Relaxed);
        }
    }
}

/// Waits for a turn of the current tenant, which lasts as long as the permit. The server's own work
/// needs none.
pub async fn take_turn(turn: Turn) -> Option<OwnedSemaphorePermit> {
    let waiting = CURRENT.try_with(|ticket| Some(ticket.as_ref()?.tenant.turns.take(turn)));
    OptionFuture::from(waiting.ok().flatten()).await
}

/// Keeps the current ticket for `work`. Use it when spawning a task, which would otherwise have no
/// ticket.
pub fn carry_ticket<F: Future>(work: F) -> impl Future<Output = F::Output> {
    CURRENT.scope(Ticket::current(), work)
}

/// Runs `work` with no ticket. Use it for work that other tenants may be waiting for, which must
/// not queue behind the current tenant's other jobs.
pub fn as_server<F: Future>(work: F) -> impl Future<Output = F::Output> {
    CURRENT.scope(None, work)
}
