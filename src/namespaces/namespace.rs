//! One namespace: its committed state, and the feed that is in step with it.
//!
//! A [`Namespace`] has one name for its whole life. A rename ends it as a drop would, and hands its
//! state to another. So whoever found it under the old name can neither see nor make a later write.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::ArcSwap;
use graphfeed_actors::graph::GraphFeed;
use graphfeed_actors::{Closing, Cursor, Epoch, Options, Origin};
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
    pub(super) compaction: Arc<Compaction>,
    /// The epoch that the catalog had for it when its state was read.
    pub(super) stored_epoch: Epoch,
    /// A change to its catalog entry may be stored that memory doesn't reflect.
    pub(super) is_entry_in_doubt: AtomicBool,
    pub(super) refreshing: Refresh<Problem>,
    definition: ArcSwap<Definition>,
    committed: Mutex<Committed>,
}

struct Committed {
    /// Once the namespace has ended, the reason.
    state: Result<State, Closing>,
    /// The version of the catalog entry that the definition is from.
    entry_version: usize,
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
        (entry_version, definition): (usize, Definition),
        epochs: Epochs,
        state: State,
    ) -> Arc<Self> {
        let namespace = Arc::new(Self {
            history: Arc::new(History::new(context.store.clone(), log, head.floor)),
            context,
            log,
            queue: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            compaction: Arc::default(),
            stored_epoch: epochs.current,
            is_entry_in_doubt: false.into(),
            refreshing: Refresh::default(),
            definition: ArcSwap::from_pointee(definition),
            committed: Mutex::new(Committed {
                state: Ok(state),
                entry_version,
                epochs,
                feed: None,
            }),
        });
        namespace.apply_settings();
        namespace
    }

    /// Ends this namespace, and returns the one that has its state and buffer under the new name.
    pub(super) fn rename(&self, entry_version: usize, definition: Definition) -> Arc<Self> {
        let mut old = self.committed.lock();
        self.retire_faulted_feed(&mut old);
        let rename =
            |feed: GraphFeed| feed.rename(definition.name.clone(), definition.ambiguous_through);
        let committed = Committed {
            state: std::mem::replace(&mut old.state, Err(Closing::DROPPED)),
            entry_version,
            epochs: old.epochs.clone(),
            feed: old.feed.take().filter(|feed| feed.closed().is_none()).map(rename),
        };
        let renamed = Arc::new(Self {
            context: self.context.clone(),
            log: self.log,
            history: self.history.clone(),
            queue: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            compaction: self.compaction.clone(),
            stored_epoch: self.stored_epoch,
            is_entry_in_doubt: false.into(),
            refreshing: Refresh::default(),
            definition: ArcSwap::from_pointee(definition),
            committed: Mutex::new(committed),
        });
        renamed.apply_settings();
        renamed
    }

    pub(super) fn entry_version(&self) -> usize {
        self.committed.lock().entry_version
    }

    pub fn definition(&self) -> Arc<Definition> {
        self.definition.load_full()
    }

    pub fn view(&self) -> Result<View> {
        let mut committed = self.committed.lock();
        self.retire_faulted_feed(&mut committed);
        let state = committed.state.as_ref().map_err(|closing| *closing)?;
        let cursor = Cursor { epoch: committed.epochs.current, seq: state.marks.head.seq };
        Ok(View { graph: state.graph.clone(), cursor })
    }

    pub fn feed(&self) -> Result<GraphFeed> {
        self.running_feed(&mut self.committed.lock()).cloned()
    }

    /// The feed, if anyone has used it yet.
    pub fn started_feed(&self) -> Option<GraphFeed> {
        self.committed.lock().feed.clone()
    }

    pub(super) fn state(&self) -> Result<State> {
        Ok(self.committed.lock().state.clone()?)
    }

    /// Shows stored commits to reads and to the feed. It is one step, so whoever has seen an
    /// event reads a graph that reflects it, and every cursor handed out is one the feed knows.
    ///
    /// If the namespace has ended meanwhile, the commits stand, and it only returns their cursor.
    pub(super) fn publish(&self, state: State, events: Events) -> Cursor {
        let mut committed = self.committed.lock();
        if let Ok(feed) = self.running_feed(&mut committed) {
            feed.append(events);
        }
        let cursor = Cursor { epoch: committed.epochs.current, seq: state.marks.head.seq };
        if let Ok(current) = &mut committed.state {
            let old = std::mem::replace(current, state);
            if current.differs_much_from(&old) {
                drop_elsewhere(old);
            }
        }
        cursor
    }

    /// Skips events. The streams end, and their clients resume from the log or get a resync.
    pub(super) fn jump_to(&self, state: State) {
        let mut committed = self.committed.lock();
        drop_elsewhere(committed.state.as_mut().ok().map(|old| std::mem::replace(old, state)));
        if let Some(feed) = committed.feed.take() {
            feed.close(Closing::FAULTED);
        }
    }

    /// The definition must have the same name. One that isn't newer is ignored.
    pub(super) fn redefine(&self, entry_version: usize, definition: Definition) {
        let mut committed = self.committed.lock();
        if entry_version > committed.entry_version {
            committed.entry_version = entry_version;
            self.definition.store(Arc::new(definition));
            drop(committed);
            self.apply_settings();
        }
    }

    pub(super) fn apply_settings(&self) {
        let committed = self.committed.lock();
        let (settings, history) = self.feed_settings();
        self.history.set_length(history);
        if let Some(feed) = &committed.feed {
            feed.configure(settings);
        }
    }

    /// Ends its streams, and refuses all further use, for the first reason that is given.
    pub(super) fn end(&self, closing: Closing) {
        let mut committed = self.committed.lock();
        if committed.state.is_ok() {
            drop_elsewhere(std::mem::replace(&mut committed.state, Err(closing)));
        }
        if let Some(feed) = committed.feed.take() {
            feed.close(closing);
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
        let Committed { state, epochs, feed, .. } = committed;
        let marks = &state.as_ref().map_err(|closing| *closing)?.marks;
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
