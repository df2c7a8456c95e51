//! What readers and subscribers see of a namespace: its committed state, and a feed that is in step
//! with it. One lock guards both. So whoever has seen an event reads a graph that reflects it, and
//! every cursor that is handed out is one that the feed knows.
//!
//! Only the summary is always in memory. The graph is loaded and the feed is started when they are
//! needed, and both are freed when they are idle.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use graphfeed_actors::graph::GraphFeed;
use graphfeed_actors::{Closing, Cursor, Options, Origin, Seq, Settings, Since};

use tokio::sync::watch;

use super::epochs::Epochs;
use super::{Definition, Services};
use crate::config;
use crate::freeing::drop_elsewhere;
use crate::graph::Graph;
use crate::graph::index::Indexes;
use crate::namespaces::journal::{Events, Followed, IdsFrom, Journal, State, Summary};
use crate::tenants::Version;

/// If dropping an old version of the graph frees more than this, it is done on another thread.
const SLOW_TO_FREE_BYTES: usize = 256 << 10;

pub struct Published {
    pub(super) services: Arc<Services>,
    journal: Arc<Journal>,
    entry: EntryVersion,
    epochs: Epochs,
    /// An error once the namespace has ended, which gives the reason.
    summary: Result<Summary, Closing>,
    /// It is absent while it isn't in memory.
    graph: Option<Graph>,
    /// It starts on the worker that first needs it, so an unused namespace has no actor.
    feed: Option<GraphFeed>,
    /// They are there once a query has needed one.
    indexes: Option<Arc<Indexes>>,
    /// Tells the views of each commit, and of new settings.
    news: Option<watch::Sender<()>>,
    /// When a request last needed the graph.
    pub(super) graph_used: Instant,
    /// When the feed started, or last got events.
    pub(super) feed_used: Instant,
}

/// A definition, and the version of the catalog that stored it.
#[derive(Clone)]
pub struct EntryVersion {
    pub version: usize,
    pub definition: Arc<Definition>,
}

/// A graph, and the exact position that it reflects.
#[derive(Clone)]
pub struct GraphAt {
    pub graph: Graph,
    pub cursor: Cursor,
    pub version: Version,
    /// The seq of the latest trim, clear or load.
    pub last_void: Option<Seq>,
}

impl Published {
    pub(super) fn new(
        services: Arc<Services>,
        journal: Arc<Journal>,
        entry: EntryVersion,
        epochs: Epochs,
        summary: Summary,
    ) -> Self {
        journal.note_summary(&summary);
        let published = Self {
            services,
            journal,
            entry,
            epochs,
            graph: (summary.head.position == 0).then(Graph::default),
            summary: Ok(summary),
            feed: None,
            indexes: None,
            news: None,
            graph_used: Instant::now(),
            feed_used: Instant::now(),
        };
        published.apply_settings();
        published
    }

    /// For a rename. It ends as if it were dropped, and returns a successor that has its state and
    /// buffer under the new name.
    pub(super) fn hand_over(&mut self, entry: EntryVersion) -> Self {
        self.retire_faulted_feed();
        let Definition { name, ambiguous_through, .. } = &*entry.definition;
        let running = self.feed.take().filter(|feed| feed.closed().is_none());
        let successor = Self {
            services: self.services.clone(),
            journal: self.journal.clone(),
            epochs: self.epochs.clone(),
            summary: std::mem::replace(&mut self.summary, Err(Closing::DROPPED)),
            graph: self.graph.take(),
            indexes: self.indexes.take(),
            news: None,
            feed: running.map(|feed| feed.rename(name.clone(), *ambiguous_through)),
            entry,
            ..*self
        };
        self.news = None;
        successor.apply_settings();
        successor
    }

    pub fn entry(&self) -> &EntryVersion {
        &self.entry
    }

    pub fn summary(&self) -> Result<&Summary, Closing> {
        self.summary.as_ref().map_err(|closing| *closing)
    }

    pub fn cursor(&mut self) -> Result<Cursor, Closing> {
        self.retire_faulted_feed();
        Ok(Cursor { epoch: self.epochs.current, seq: self.summary()?.head.seq })
    }

    /// Where a client's cursor is in this namespace's history.
    pub fn locate(&self, Since { epoch, seq }: Since) -> IdsFrom {
        let is_known = match epoch {
            None => !self.entry.definition.ambiguous_seqs().any(|seqs| seqs.contains(&seq)),
            Some(epoch) if epoch == self.epochs.current => true,
            Some(epoch) => {
                self.epochs.earlier.iter().any(|end| end.epoch == epoch && seq <= end.seq)
            }
        };
        if is_known { IdsFrom::Seq(seq) } else { IdsFrom::Unknown }
    }

    /// The graph if it is in memory, for a request. That keeps it there for a while.
    pub fn use_graph(&mut self) -> Result<Option<GraphAt>, Closing> {
        let (cursor, version) = (self.cursor()?, self.journal.tenant().newest_version());
        self.graph_used = Instant::now();
        let last_void = self.summary()?.last_void_seq();
        Ok(self.graph.clone().map(|graph| GraphAt { graph, cursor, version, last_void }))
    }

    pub fn indexes(&mut self) -> Arc<Indexes> {
        self.indexes
            .get_or_insert_with(|| Indexes::new(self.journal.tenant().clone()).into())
            .clone()
    }

    /// See [`Indexes::tend`].
    pub(super) fn tend_indexes(&self) -> Option<impl FnOnce() + use<>> {
        self.indexes.as_ref()?.tend(self.graph.as_ref())
    }

    /// The receiver changes with each commit and with the settings, and closes when the namespace
    /// ends. While it lives, the graph stays in memory.
    pub fn watch(&mut self) -> Result<watch::Receiver<()>, Closing> {
        self.summary()?;
        Ok(self.news.get_or_insert_default().subscribe())
    }

    fn is_watched(&self) -> bool {
        self.news.as_ref().is_some_and(|news| !news.is_closed())
    }

    fn tell_watchers(&self) {
        self.news.iter().for_each(|news| _ = news.send(()));
    }

    /// The state if its graph is in memory. This doesn't count as a use.
    pub fn state(&self) -> Result<Option<State>, Closing> {
        let summary = self.summary()?;
        Ok(self.graph.clone().map(|graph| State { summary: summary.clone(), graph }))
    }

    pub(super) fn has_graph(&self) -> bool {
        self.graph.is_some()
    }

    /// Whether anything is in memory that must follow each commit.
    pub(super) fn is_active(&self) -> bool {
        self.graph.as_ref().is_some_and(|graph| graph.bytes() > 0)
            || self.feed.is_some()
            || self.is_watched()
    }

    /// The feed, if it is running.
    pub fn started_feed(&self) -> Option<GraphFeed> {
        self.feed.clone()
    }

    pub fn feed(&mut self) -> Result<&GraphFeed, Closing> {
        let head = self.cursor()?;
        if self.feed.is_none() {
            let epoch_start = self.epochs.earlier.last().map_or(Seq(0), |end| end.seq);
            let feed = GraphFeed::start(Options {
                name: self.entry.definition.name.clone(),
                settings: self.apply_settings(),
                origin: Origin {
                    head,
                    earlier: self.epochs.earlier.clone(),
                    last_void: self.summary()?.last_void.clone(),
                    ambiguous_through: self.entry.definition.ambiguous_through,
                },
                log: self.journal.history(epoch_start),
                counters: self.services.counters.clone(),
            });
            if self.services.is_stopping.load(Ordering::Acquire) {
                feed.shut_down();
            }
            (self.feed, self.feed_used) = (Some(feed), Instant::now());
        }
        Ok(self.feed.as_ref().expect("it has just been started"))
    }

    /// Shows this node's stored commits to reads and to the feed. If the namespace has ended
    /// meanwhile, the commits still stand, and it only returns their cursor.
    pub fn publish(&mut self, State { summary, graph }: State, events: Events) -> Cursor {
        let seq = summary.head.seq;
        if self.feed().is_ok() {
            self.advance(Followed { summary, graph: Some(graph), events: Some(events) });
            self.graph_used = self.feed_used;
        }
        Cursor { epoch: self.epochs.current, seq }
    }

    /// Moves on to a later commit. A running feed that can't be given the events ends its streams,
    /// and their clients resume from the log or get a resync.
    pub(super) fn advance(&mut self, Followed { summary, graph, events }: Followed) {
        let Ok(current) = &mut self.summary else { return drop_elsewhere((graph, events)) };
        self.journal.note_summary(&summary);
        *current = summary;
        match (&self.feed, events) {
            (Some(feed), Some(events)) => feed.append(events),
            (_, _) => self.feed.take().into_iter().for_each(|feed| feed.close(Closing::FAULTED)),
        }
        self.feed_used = Instant::now();
        self.set_graph(graph);
        self.tell_watchers();
        self.services.moves.announce(self.journal.id);
    }

    /// Replaces the graph. If one is in memory, `graph` must be a later version of it. If not,
    /// `graph` must be the one that the summary describes.
    pub(super) fn set_graph(&mut self, graph: Option<Graph>) {
        let graph = graph.filter(|_| self.summary.is_ok());
        if graph.is_none() {
            self.indexes.take().into_iter().for_each(drop_elsewhere);
        }
        let old = std::mem::replace(&mut self.graph, graph);
        let replaced = match (&old, &self.graph) {
            (Some(old), Some(new)) => new.replaced_bytes() - old.replaced_bytes(),
            (Some(old), None) => old.bytes(),
            (None, Some(_)) => 0,
            // Leave the tenant's figures alone. After a rename they describe the successor's graph.
            (None, None) => return,
        };
        self.journal.tenant().note_graph(self.graph.as_ref().map_or(0, Graph::bytes), replaced);
        if replaced > SLOW_TO_FREE_BYTES {
            drop_elsewhere(old);
        }
    }

    /// Frees the graph, and returns its size. The caller has the journal's turn to unload.
    pub(super) fn unload_graph(&mut self) -> usize {
        if self.journal.tenant().has_readers() {
            // They would keep it in memory anyway, and as an old version.
            self.graph_used = Instant::now();
            return 0;
        }
        let bytes = self.graph.as_ref().filter(|_| !self.is_watched()).map_or(0, Graph::bytes);
        if bytes > 0 {
            self.set_graph(None);
        }
        bytes
    }

    /// Frees the buffer, and also the feed if nobody uses it. Returns the size of its events. The
    /// caller has the journal's turn to unload.
    pub(super) fn unload_feed(&mut self) -> usize {
        self.retire_faulted_feed();
        let bytes = self.feed.as_ref().map_or(0, GraphFeed::held_bytes);
        match self.feed.take_if(|feed| feed.is_only_handle()) {
            Some(unused) => unused.shut_down(),
            None => self.feed.iter().filter(|_| bytes > 0).for_each(GraphFeed::release_buffer),
        }
        self.journal.tenant().note_events(0);
        bytes
    }

    /// Charges the tenant for the events that its feed holds now, and returns their size.
    pub(super) fn measure_feed(&self) -> usize {
        let bytes = self.feed.as_ref().map_or(0, GraphFeed::held_bytes);
        self.journal.tenant().note_events(bytes);
        bytes
    }

    /// The definition must have the same name. One that isn't newer is ignored.
    pub(super) fn redefine(&mut self, entry: EntryVersion) {
        if entry.version > self.entry.version {
            self.entry = entry;
            self.apply_settings();
        }
    }

    /// Gives the tenant, the journal and the feed the current settings, and returns those of the
    /// feed.
    pub(super) fn apply_settings(&self) -> Settings {
        let (own, all) = (&self.entry.definition.settings, self.services.settings.borrow());
        let tenant = self.journal.tenant();
        tenant.set_quota(own.quota.over(&all.limits, self.services.capacity.memory_limit()));
        let (settings, history) = self.own_settings(&all);
        let settings = self.journal.keep_history(history, settings);
        self.feed.iter().for_each(|feed| feed.configure(settings));
        self.tell_watchers();
        settings
    }

    pub fn feed_settings(&self) -> Settings {
        self.own_settings(&self.services.settings.borrow()).0
    }

    /// Also returns how many events of history the namespace has.
    fn own_settings(&self, all: &config::Settings) -> (Settings, usize) {
        let (settings, history) = self.entry.definition.settings.feed.over(&all.change_feed);
        (Settings { max_held_bytes: self.services.capacity.allowance(), ..settings }, history)
    }

    /// Ends the streams, and refuses all further use, for the first reason that is given.
    pub(super) fn end(&mut self, closing: Closing) {
        if self.summary.is_ok() {
            (self.summary, self.news) = (Err(closing), None);
            self.set_graph(None);
            self.journal.tenant().note_events(0);
            if closing == Closing::DROPPED {
                self.journal.tenant().note_drop();
            }
        }
        self.feed.take().into_iter().for_each(|feed| feed.close(closing));
    }

    fn retire_faulted_feed(&mut self) {
        let is_faulted = |feed: &mut GraphFeed| feed.closed() == Some(Closing::FAULTED);
        if let Some(feed) = self.feed.take_if(is_faulted) {
            let name = &self.entry.definition.name;
            tracing::error!(namespace = ?name, "the feed faulted, and starts again");
            if !self.journal.epoch_outlives_feed() {
                self.epochs.advance(feed.head().seq);
                self.services.moves.announce(self.journal.id);
            }
        }
    }
}
