//! A topic without resyncs, and a log in memory.

use std::sync::Mutex;

use futures_util::future::BoxFuture;
use graphfeed_actors::graph::{Change, GraphFilter, GraphTopic};
use graphfeed_actors::{
    Entry, Filter, FrameWriter, Gap, Log, LogError, Page, Seq, Timestamp, Topic,
};

/// The graph feed's events, for readers that catch up from the log as those of an audit feed do.
pub struct Lossless;

impl Topic for Lossless {
    type Event = Change;
    type Filter = GraphFilter;

    const RESYNC: Option<fn(Gap) -> Change> = None;
    const HEARTBEAT: &'static str = GraphTopic::HEARTBEAT;

    fn encode(entry: &Entry<Change>, out: &mut FrameWriter) {
        GraphTopic::encode(entry, out);
    }

    fn encode_position(seq: Seq, out: &mut FrameWriter) {
        GraphTopic::encode_position(seq, out);
    }

    fn event_bytes(change: &Change) -> usize {
        GraphTopic::event_bytes(change)
    }

    fn index_keys(change: &Change) -> Option<impl Iterator<Item = u64>> {
        GraphTopic::index_keys(change)
    }
}

impl Filter<Lossless> for GraphFilter {
    fn matches(&self, change: &Change) -> bool {
        Filter::<GraphTopic>::matches(self, change)
    }

    fn index_keys(&self) -> Option<Vec<u64>> {
        Filter::<GraphTopic>::index_keys(self)
    }

    fn wants_commits(&self) -> bool {
        self.commits
    }
}

/// It has every event, and its pages may end within a transaction.
#[derive(Default)]
pub struct MemoryLog(pub Mutex<Vec<Entry<Change>>>);

impl MemoryLog {
    const PAGE_EVENTS: usize = 4;

    pub fn commit(&self, changes: &[Change]) {
        let mut entries = self.0.lock().unwrap();
        let head = Seq(entries.len() as u64);
        let (commit, time) = (head.plus(changes.len()), Timestamp(0));
        let entry = |(event, number)| Entry { seq: head.plus(number), commit, time, event };
        entries.extend(changes.iter().cloned().zip(1..).map(entry));
    }
}

impl<T: Topic<Event = Change>> Log<T> for MemoryLog {
    fn floor(&self, _: Seq) -> Option<Seq> {
        Some(Seq(0))
    }

    fn read<'a>(
        &'a self,
        after: Seq,
        head: Seq,
        _: &'a T::Filter,
    ) -> BoxFuture<'a, Result<Option<Page<T>>, LogError>> {
        let through = after.plus(Self::PAGE_EVENTS).min(head);
        let entries = self.0.lock().unwrap()[after.0 as usize..through.0 as usize].to_vec();
        Box::pin(async move { Ok(Some(Page { entries, through })) })
    }
}
