//! What readers and subscribers see of a namespace: its committed state, and a feed that is in step
//! with it. One lock guards both. So whoever has seen an event reads a graph that reflects it, and
//! every cursor that is handed out is one that the feed knows.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use graphfeed_actors::graph::GraphFeed;
use graphfeed_actors::{Closing, Cursor, Options, Origin, Settings};

use super::epochs::Epochs;
use super::{Definition, Services};
use crate::graph::Graph;
use crate::namespaces::journal::{Events, Journal, State, Summary};
use crate::offload::drop_elsewhere;

pub struct Published {
    services: Arc<Services>,
    journal: Arc<Journal>,
    entry: EntryVersion,
    epochs: Epochs,
    /// Once the namespace has ended, the reason.
    summary: Result<Summary, Closing>,
    loaded: LoadedGraph,
    /// It starts on first use, on the worker that needs it, so an unused namespace has no actor.
    feed: Option<GraphFeed>,
}

/// A definition, and the version of the catalog that stored it.
#[derive(Clone)]
pub struct EntryVersion {
    pub version: usize,
    pub definition: Arc<Definition>,
}

/// The part of a [`State`] that takes memory in proportion to the tenant's data.
#[derive(Default)]
struct LoadedGraph {
    graph: Graph,
    replay_cost: usize,
}

impl Published {
    pub(super) fn new(
        services: Arc<Services>,
        journal: Arc<Journal>,
        entry: EntryVersion,
        epochs: Epochs,
        State { summary, graph, replay_cost }: State,
    ) -> Self {
        let (summary, loaded) = (Ok(summary), LoadedGraph { graph, replay_cost });
        let published = Self { services, journal, entry, epochs, summary, loaded, feed: None };
        published.apply_settings();
        published
    }

    /// Ends as if dropped, and returns what goes on with its state and buffer under the new name.
    pub(super) fn hand_over(&mut self, entry: EntryVersion) -> Self {
        self.retire_faulted_feed();
        let Definition { name, ambiguous_through, .. } = &*entry.definition;
        let running = self.feed.take().filter(|feed| feed.closed().is_none());
        let successor = Self {
            services: self.services.clone(),
            journal: self.journal.clone(),
            epochs: self.epochs.clone(),
            summary: std::mem::replace(&mut self.summary, Err(Closing::DROPPED)),
            loaded: std::mem::take(&mut self.loaded),
            feed: running.map(|feed| feed.rename(name.clone(), *ambiguous_through)),
            entry,
        };
        successor.apply_settings();
        successor
    }

    pub(super) fn entry(&self) -> &EntryVersion {
        &self.entry
    }

    pub fn summary(&self) -> Result<&Summary, Closing> {
        self.summary.as_ref().map_err(|closing| *closing)
    }

    pub fn state(&self) -> Result<State, Closing> {
        let LoadedGraph { graph, replay_cost } = &self.loaded;
        Ok(State {
            summary: self.summary.clone()?,
            graph: graph.clone(),
            replay_cost: *replay_cost,
        })
    }

    pub fn cursor(&mut self) -> Result<Cursor, Closing> {
        self.retire_faulted_feed();
        Ok(Cursor { epoch: self.epochs.current, seq: self.summary()?.head.seq })
    }

    /// The graph, and the exact position that it reflects.
    pub fn graph(&mut self) -> Result<(Graph, Cursor), Closing> {
        Ok((self.loaded.graph.clone(), self.cursor()?))
    }

    /// The feed, if anyone has used it yet.
    pub fn started_feed(&self) -> Option<GraphFeed> {
        self.feed.clone()
    }

    pub fn feed(&mut self) -> Result<&GraphFeed, Closing> {
        let head = self.cursor()?;
        if self.feed.is_none() {
            let feed = GraphFeed::start(Options {
                name: self.entry.definition.name.clone(),
                settings: self.apply_settings(),
                origin: Origin {
                    head,
                    earlier: self.epochs.earlier.clone(),
                    last_void: self.summary()?.last_void.clone(),
                    ambiguous_through: self.entry.definition.ambiguous_through,
                },
                log: Some(self.journal.history()),
                counters: self.services.counters.clone(),
            });
            if self.services.is_stopping.load(Ordering::Acquire) {
                feed.close(Closing::SHUTTING_DOWN);
            }
            self.feed = Some(feed);
        }
        Ok(self.feed.as_ref().expect("it has just been started"))
    }

    /// Shows stored commits to reads and to the feed. If the namespace has ended meanwhile, the
    /// commits still stand, and it only returns their cursor.
    pub fn publish(&mut self, state: State, events: Events) -> Cursor {
        if let Ok(feed) = self.feed() {
            feed.append(events);
        }
        let cursor = Cursor { epoch: self.epochs.current, seq: state.summary.head.seq };
        self.replace_state(state);
        cursor
    }

    /// Skips events. The streams end, and their clients resume from the log or get a resync.
    pub(super) fn jump_to(&mut self, state: State) {
        self.replace_state(state);
        self.feed.take().into_iter().for_each(|feed| feed.close(Closing::FAULTED));
    }

    /// The definition must have the same name. One that isn't newer is ignored.
    pub(super) fn redefine(&mut self, entry: EntryVersion) {
        if entry.version > self.entry.version {
            self.entry = entry;
            self.apply_settings();
        }
    }

    /// Gives the journal and the feed the current settings, and returns those of the feed.
    pub(super) fn apply_settings(&self) -> Settings {
        let overrides = &self.entry.definition.settings.feed;
        let (settings, history) = overrides.over(&self.services.settings.borrow().change_feed);
        let settings = self.journal.keep_history(history, settings);
        self.feed.iter().for_each(|feed| feed.configure(settings));
        settings
    }

    /// Ends the streams, and refuses all further use, for the first reason that is given.
    pub(super) fn end(&mut self, closing: Closing) {
        if self.summary.is_ok() {
            self.summary = Err(closing);
            drop_elsewhere(std::mem::take(&mut self.loaded));
        }
        self.feed.take().into_iter().for_each(|feed| feed.close(closing));
    }

    fn replace_state(&mut self, state: State) {
        let Ok(old) = self.state() else { return };
        let takes_long_to_free = state.differs_much_from(&old);
        self.summary = Ok(state.summary);
        self.loaded = LoadedGraph { graph: state.graph, replay_cost: state.replay_cost };
        if takes_long_to_free {
            drop_elsewhere(old);
        }
    }

    fn retire_faulted_feed(&mut self) {
        let is_faulted = |feed: &mut GraphFeed| feed.closed() == Some(Closing::FAULTED);
        if let Some(feed) = self.feed.take_if(is_faulted) {
            let name = &self.entry.definition.name;
            tracing::error!(namespace = ?name, "the feed faulted, and starts again");
            if !self.journal.epoch_outlives_feed() {
                self.epochs.advance(feed.head().seq);
            }
        }
    }
}
