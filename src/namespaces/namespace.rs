//! One namespace: its committed state, and the feed that is in step with it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arc_swap::ArcSwap;
use graphfeed_actors::graph::GraphFeed;
use graphfeed_actors::{Closing, Cursor, Options, Origin};
use parking_lot::Mutex;

use super::compaction::Compaction;
use super::epochs::Epochs;
use super::history::History;
use super::state::Events;
use super::writer::Queue;
use super::{Context, Definition, State, image};
use crate::graph::Graph;
use crate::offload::drop_elsewhere;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::images::Image;
use crate::storage::logs::{Head, LogId};
use crate::storage::{self, Store};

pub struct Namespace {
    pub(super) context: Arc<Context>,
    pub(super) log: LogId,
    pub(super) history: Arc<History>,
    pub(super) queue: Mutex<Queue>,
    /// Held by whoever moves the state on, from reading it to publishing the next.
    pub(super) turn: tokio::sync::Mutex<()>,
    pub(super) compaction: Compaction,
    pub(super) refreshing: Refresh<Problem>,
    definition: ArcSwap<Definition>,
    committed: Mutex<Committed>,
}

struct Committed {
    /// `None` once the namespace is dropped.
    state: Option<State>,
    epochs: Epochs,
    /// Started on first use, on the worker that needs it, so an idle namespace has no actor.
    feed: Option<GraphFeed>,
}

/// The graph, and the exact position that it reflects.
pub struct View {
    pub graph: Graph,
    pub cursor: Cursor,
}

/// Builds a namespace's state from its snapshot and the rest of its log.
pub(super) async fn recover(
    store: &Store,
    log: LogId,
    snapshot: Option<&Image>,
    head: Head,
) -> storage::Result<State> {
    let state = match snapshot {
        Some(snapshot) => image::read(store, snapshot).await?,
        None => State::default(),
    };
    Ok(state.replay(store, log, head.point, None).await?.0)
}

impl Namespace {
    pub(super) fn new(
        context: Arc<Context>,
        log: LogId,
        head: Head,
        definition: Definition,
        epochs: Epochs,
        state: State,
    ) -> Arc<Self> {
        let namespace = Arc::new(Self {
            history: Arc::new(History::new(context.store.clone(), log, head.floor)),
            context,
            log,
            queue: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            compaction: Compaction::default(),
            refreshing: Refresh::default(),
            definition: ArcSwap::from_pointee(definition),
            committed: Mutex::new(Committed { state: Some(state), epochs, feed: None }),
        });
        namespace.apply_settings();
        namespace
    }

    pub fn definition(&self) -> Arc<Definition> {
        self.definition.load_full()
    }

    pub fn view(&self) -> Result<View> {
        let mut committed = self.committed.lock();
        self.retire_faulted_feed(&mut committed);
        let state = committed.state.as_ref().ok_or(Closing::DROPPED)?;
        let cursor = Cursor { epoch: committed.epochs.current, seq: state.marks.head.seq };
        Ok(View { graph: state.graph.clone(), cursor })
    }

    pub fn feed(&self) -> Result<GraphFeed> {
        self.running_feed(&mut self.committed.lock()).cloned()
    }

    pub async fn vet(
        self: &Arc<Self>,
        since: Option<graphfeed_actors::Since>,
    ) -> Option<graphfeed_actors::Since> {
        since
    }

    /// The feed, if anyone has used it yet.
    pub fn started_feed(&self) -> Option<GraphFeed> {
        self.committed.lock().feed.clone()
    }

    pub(super) fn state(&self) -> Result<State> {
        Ok(self.committed.lock().state.clone().ok_or(Closing::DROPPED)?)
    }

    /// Shows stored commits to reads and to the feed. It is one step, so whoever has seen an
    /// event reads a graph that reflects it, and every cursor handed out is one the feed knows.
    pub(super) fn publish(&self, state: State, events: Events) -> Result<Cursor> {
        let mut committed = self.committed.lock();
        let feed = self.running_feed(&mut committed)?;
        feed.append(events);
        let cursor = feed.head();
        if let Some(old) = committed.state.replace(state)
            && committed.state.as_ref().is_some_and(|new| new.differs_much_from(&old))
        {
            drop_elsewhere(old);
        }
        Ok(cursor)
    }

    /// Skips events. The streams end, and their clients resume from the log or get a resync.
    pub(super) fn jump_to(&self, state: State) {
        let mut committed = self.committed.lock();
        drop_elsewhere(committed.state.as_mut().map(|old| std::mem::replace(old, state)));
        if let Some(feed) = committed.feed.take() {
            feed.close(Closing::FAULTED);
        }
    }

    pub(super) fn redefine(&self, definition: Definition) {
        self.definition.store(Arc::new(definition));
        self.apply_settings();
    }

    pub(super) fn apply_settings(&self) {
        let committed = self.committed.lock();
        let (settings, history) = self.feed_settings();
        self.history.set_length(history);
        if let Some(feed) = &committed.feed {
            feed.configure(settings);
        }
    }

    pub(super) fn close(&self) {
        let mut committed = self.committed.lock();
        drop_elsewhere(committed.state.take());
        if let Some(feed) = committed.feed.take() {
            feed.close(Closing::DROPPED);
        }
    }

    /// The feed's settings, and how many events of history it reads from the log.
    fn feed_settings(&self) -> (graphfeed_actors::Settings, usize) {
        let all = &self.context.settings.borrow().change_feed;
        let (mut settings, history) = self.definition.load().feed.over(all);
        if self.context.store.is_shared() {
            // A client may come to a node that has just started, and has nothing in memory.
            return (settings, history.max(settings.buffer_size));
        }
        if self.context.is_logged {
            return (settings, history);
        }
        settings.buffer_size = settings.buffer_size.max(history);
        (settings, 0)
    }

    fn running_feed<'a>(&self, committed: &'a mut Committed) -> Result<&'a GraphFeed> {
        self.retire_faulted_feed(committed);
        let Committed { state, epochs, feed } = committed;
        let marks = &state.as_ref().ok_or(Closing::DROPPED)?.marks;
        Ok(feed.get_or_insert_with(|| {
            let definition = self.definition.load();
            let feed = GraphFeed::start(Options {
                name: definition.name.clone(),
                settings: self.feed_settings().0,
                origin: Origin {
                    head: Cursor { epoch: epochs.current, seq: marks.head.seq },
                    earlier: epochs.earlier.clone(),
                    last_void: marks.last_void.clone(),
                    ambiguous_through: definition.ambiguous_through,
                },
                log: Some(self.history.clone()),
                counters: self.context.counters.clone(),
            });
            if self.context.is_stopping.load(Ordering::Acquire) {
                feed.close(Closing::SHUTTING_DOWN);
            }
            feed
        }))
    }

    fn retire_faulted_feed(&self, committed: &mut Committed) {
        let is_faulted = |feed: &mut GraphFeed| feed.closed() == Some(Closing::FAULTED);
        if let Some(feed) = committed.feed.take_if(is_faulted) {
            let name = &self.definition.load().name;
            tracing::error!(namespace = ?name, "the feed faulted, and starts again");
            // A cluster's epoch is that of the shared log, which no node's fault changes.
            if !self.context.store.is_shared() {
                committed.epochs.advance(feed.head().seq);
            }
        }
    }
}
