//! Closes idle connections when there are too many, so that a new client can always connect.
//!
//! A connection that is being served counts towards its tenant's share. An idle one is nobody's,
//! and that includes one whose request's head hasn't ended.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::connection::{Connection, ConnectionId, LARGE_BUFFER_BYTES, Membership};
use crate::tenants::Capacity;

/// A connection can turn idle with no new one arriving, so each worker also looks this often.
const PERIOD: Duration = Duration::from_millis(250);
/// A connection gets this long to send a request, before it counts as idle. Behind a flood, a new
/// client waits this long each time that the flood fills the server.
const GRACE: Duration = Duration::from_millis(15);
/// The requests of a dropped namespace get this long to be answered. One that its client stalls
/// would otherwise hold memory beside the share of a new namespace of that name.
const AFTER_DROP: Duration = Duration::from_secs(2);

/// The connections of one worker.
pub struct Crowd {
    capacity: Arc<Capacity>,
    /// How many connections all workers have open.
    open: Arc<AtomicUsize>,
    workers: usize,
    connections: RefCell<HashMap<ConnectionId, Connection>>,
    with_large_buffers: RefCell<HashSet<ConnectionId>>,
    /// Whether `look_again` has already scheduled a check for the end of the grace period.
    is_looking_again: Cell<bool>,
}

/// A connection's place in the crowd, for as long as it is open.
///
/// It must be dropped together with the connection, whose id a new one may get afterwards.
pub struct Member {
    crowd: Rc<Crowd>,
    /// A stream is never idle, so it is only counted.
    listed_as: Option<ConnectionId>,
}

impl Crowd {
    pub fn start(capacity: Arc<Capacity>, open: Arc<AtomicUsize>, workers: usize) -> Rc<Self> {
        let crowd = Rc::new(Self {
            capacity,
            open,
            workers,
            connections: RefCell::default(),
            with_large_buffers: RefCell::default(),
            is_looking_again: false.into(),
        });
        let watched = Rc::downgrade(&crowd);
        actix_web::rt::spawn(async move {
            while watched.upgrade().map(|crowd| crowd.look_around()).is_some() {
                tokio::time::sleep(PERIOD).await;
            }
        });
        crowd
    }

    pub fn admit(self: &Rc<Self>, connection: &Connection) -> Member {
        self.open.fetch_add(1, Ordering::Relaxed);
        self.thin_out();
        self.connections.borrow_mut().insert(connection.id(), connection.clone());
        Member { crowd: self.clone(), listed_as: Some(connection.id()) }
    }

    fn look_around(self: &Rc<Self>) {
        self.thin_out();
        self.bound_buffers();
        let is_overdue =
            |it: &&Connection| it.orphaned_at().is_some_and(|at| at.elapsed() > AFTER_DROP);
        self.connections.borrow().values().filter(is_overdue).for_each(Connection::hang_up);
    }

    /// The large buffers of idle connections may take a 32nd of the memory. Those that have been
    /// served get as much again, so that callers without a credential can't displace them.
    ///
    /// Returns whether as many again have been hung up on, and are yet to free their buffers.
    fn bound_buffers(&self) -> bool {
        let most = (self.capacity.memory_limit() / 32 / LARGE_BUFFER_BYTES).div_ceil(self.workers);
        let large = self.with_large_buffers.borrow();
        if large.len() <= most {
            return false;
        }
        let connections = self.connections.borrow();
        let open = large.iter().filter_map(|id| Some((connections.get(id)?, *id)));
        let closing = large.len() - open.clone().count();
        let mut idle = Vec::from_iter(open.filter_map(|(it, id)| Some((it.idleness()?, id))));
        drop(connections);
        idle.sort_unstable();
        for alike in idle.chunk_by(|a, b| a.0.has_been_served == b.0.has_been_served) {
            for (_, id) in &alike[..alike.len().saturating_sub(most)] {
                self.remove(*id).iter().for_each(Connection::hang_up);
            }
        }
        closing > most
    }

    fn thin_out(self: &Rc<Self>) {
        let limit = self.capacity.connection_limit();
        let excess = self.open.load(Ordering::Relaxed).saturating_sub(limit);
        if excess == 0 || self.is_looking_again.get() {
            return;
        }
        let connections = self.connections.borrow();
        let idle = connections.iter().filter_map(|(id, it)| Some((it.idleness()?, *id)));
        let mut idle = Vec::from_iter(idle);
        drop(connections);
        idle.sort_unstable();
        // It closes some more than it must, so that the next arrivals needn't search again.
        for (idleness, id) in idle.into_iter().take(excess + limit / 64) {
            if idleness.since.elapsed() < GRACE {
                return self.look_again();
            }
            self.remove(id).iter().for_each(Connection::hang_up);
        }
    }

    fn look_again(self: &Rc<Self>) {
        self.is_looking_again.set(true);
        let crowd = self.clone();
        actix_web::rt::spawn(async move {
            tokio::time::sleep(GRACE).await;
            crowd.is_looking_again.set(false);
            crowd.thin_out();
        });
    }

    fn forget(&self, id: ConnectionId) {
        self.remove(id);
        self.with_large_buffers.borrow_mut().remove(&id);
    }

    fn remove(&self, id: ConnectionId) -> Option<Connection> {
        let removed = self.connections.borrow_mut().remove(&id)?;
        self.open.fetch_sub(1, Ordering::Relaxed);
        Some(removed)
    }
}

impl Membership for Member {
    /// It may not in a burst of long heads that comes faster than older connections close.
    fn admit_large_buffer(&self) -> bool {
        self.crowd.with_large_buffers.borrow_mut().extend(self.listed_as);
        !self.crowd.bound_buffers()
    }

    fn become_stream(&mut self) {
        if let Some(id) = self.listed_as.take() {
            self.crowd.open.fetch_add(1, Ordering::Relaxed);
            self.crowd.forget(id);
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        match self.listed_as {
            Some(id) => self.crowd.forget(id),
            None => _ = self.crowd.open.fetch_sub(1, Ordering::Relaxed),
        }
    }
}
