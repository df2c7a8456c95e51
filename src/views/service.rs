//! The views of all namespaces.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dashmap::DashMap;
use graphfeed_actors::graph::Text;
use graphfeed_actors::{Closing, Counters, Markers};

use super::host::Host;
use super::query::Query;
use super::seats::Seat;
use super::stream::ViewStream;
use super::update::UpdateId;
use super::upkeep::Upkeep;
use crate::namespaces::catalog::Namespace;
use crate::problem::Result;

#[derive(Default)]
pub struct Views {
    /// By the namespace's address. A renamed namespace has another, and so gets views of its own.
    hosts: DashMap<usize, Arc<Host>, foldhash::fast::RandomState>,
    counters: Arc<Counters>,
    is_stopping: AtomicBool,
}

pub struct ViewRequest {
    pub query: Query,
    /// The last `id:` that the client has. If it is of no use, the client gets a reset.
    pub since: Option<String>,
    pub markers: Markers,
    /// Whom a view token stands for.
    pub subject: Option<Text>,
}

/// Takes a host out of the map when its upkeep ends.
struct Listing {
    views: Arc<Views>,
    host: Arc<Host>,
}

impl Views {
    pub async fn subscribe(
        self: &Arc<Self>,
        namespace: &Arc<Namespace>,
        request: ViewRequest,
    ) -> Result<ViewStream> {
        let (host, seat) = self.enter(namespace, request.subject)?;
        if self.is_stopping.load(Ordering::SeqCst) {
            host.feed.shut_down();
        }
        if let Some(closing) = host.closed() {
            return Err(closing.into());
        }
        let view = host.view(request.query).await?;
        let since = request.since.and_then(|id| id.parse::<UpdateId>().ok());
        let since =
            since.filter(|id| id.view == view.number && id.position <= host.feed.head().seq);
        ViewStream::open(host, view, seat, since.map(|id| id.position), request.markers).await
    }

    /// Streams with equal queries share one view.
    pub fn count(&self) -> usize {
        self.hosts.iter().map(|host| host.view_count()).sum()
    }

    pub fn open_streams(&self) -> usize {
        self.hosts.iter().map(|host| host.seats.count()).sum()
    }

    pub fn open_streams_of(&self, namespace: &Namespace) -> usize {
        self.hosts.get(&key(namespace)).map_or(0, |host| host.seats.count())
    }

    /// Ends every stream, and refuses new ones.
    pub fn shut_down(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        self.hosts.iter().for_each(|host| host.feed.shut_down());
    }

    /// The seat is taken under the map's lock, so the host can't retire in between.
    fn enter(
        self: &Arc<Self>,
        namespace: &Arc<Namespace>,
        subject: Option<Text>,
    ) -> Result<(Arc<Host>, Seat)> {
        let limit = namespace.journal.tenant().quota().view_streams;
        let host =
            self.hosts.entry(key(namespace)).or_try_insert_with(|| self.start_host(namespace))?;
        Ok((host.clone(), host.seats.take(limit, subject)?))
    }

    fn start_host(self: &Arc<Self>, namespace: &Arc<Namespace>) -> Result<Arc<Host>, Closing> {
        let news = namespace.published().watch()?;
        let (host, arrivals) = Host::new(namespace.clone(), self.counters.clone());
        let host = Arc::new(host);
        let listing = Listing { views: self.clone(), host: host.clone() };
        let upkeep = Upkeep { host: host.clone(), arrivals, news };
        let run = upkeep.run(move || listing.remove_if(|host| host.seats.count() == 0));
        actix_web::rt::spawn(namespace.journal.upkeep.clone().covers(run));
        Ok(host)
    }
}

impl Listing {
    fn remove_if(&self, should_go: impl FnOnce(&Arc<Host>) -> bool) -> bool {
        let is_due = |_: &usize, host: &Arc<Host>| Arc::ptr_eq(host, &self.host) && should_go(host);
        self.views.hosts.remove_if(&key(&self.host.namespace), is_due).is_some()
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.remove_if(|_| true);
    }
}

fn key(namespace: &Namespace) -> usize {
    std::ptr::from_ref(namespace).addr()
}
