//! Closes idle connections when there are too many, so that a new client can always connect.
//!
//! A connection that is being served counts towards its tenant's share. An idle one is nobody's.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::HashMap;

use super::connection::Connection;
use crate::tenants::Capacity;

/// A connection can turn idle with no new one arriving, so each worker also looks this often.
const PERIOD: Duration = Duration::from_millis(250);
/// A connection gets this long to send a request, before it counts as idle.
const GRACE: Duration = Duration::from_millis(25);

/// The connections of one worker.
pub struct Crowd {
    capacity: Arc<Capacity>,
    /// How many connections all workers have open.
    open: Arc<AtomicUsize>,
    connections: RefCell<HashMap<usize, Connection>>,
    /// Whether `look_again` has already scheduled a check for the end of the grace period.
    is_looking_again: Cell<bool>,
}

/// A connection's place in the crowd, for as long as it is open.
pub struct Member(Rc<Crowd>, usize);

impl Crowd {
    pub fn start(capacity: Arc<Capacity>, open: Arc<AtomicUsize>) -> Rc<Self> {
        let crowd = Rc::new(Self {
            capacity,
            open,
            connections: RefCell::default(),
            is_looking_again: false.into(),
        });
        let watched = Rc::downgrade(&crowd);
        actix_web::rt::spawn(async move {
            while watched.upgrade().map(|crowd| crowd.thin_out()).is_some() {
                tokio::time::sleep(PERIOD).await;
            }
        });
        crowd
    }

    pub fn admit(self: &Rc<Self>, connection: &Connection) -> Member {
        self.open.fetch_add(1, Ordering::Relaxed);
        self.thin_out();
        self.connections.borrow_mut().insert(connection.id(), connection.clone());
        Member(self.clone(), connection.id())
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

    fn remove(&self, id: usize) -> Option<Connection> {
        let removed = self.connections.borrow_mut().remove(&id)?;
        self.open.fetch_sub(1, Ordering::Relaxed);
        Some(removed)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.0.remove(self.1);
    }
}
