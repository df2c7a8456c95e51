//! The events that a feed can replay from its namespace's log, once they have left its buffer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use futures_util::future::BoxFuture;
use graphfeed_actors::graph::{GraphFilter, GraphTopic};
use graphfeed_actors::{Log, LogError, Page, Seq};

use super::codec;
use crate::offload::offload;
use crate::storage::LogId;
use crate::storage::logs::Record;
use crate::storage::{Result, Store};

pub struct History {
    store: Arc<Store>,
    log: LogId,
    /// How many events are served; 0 for none.
    length: AtomicUsize,
    /// The log holds no events up to here.
    pruned_through: AtomicU64,
}

impl History {
    pub fn new(store: Arc<Store>, log: LogId, pruned_through: Seq) -> Self {
        Self { store, log, length: 0.into(), pruned_through: pruned_through.0.into() }
    }

    pub fn length(&self) -> usize {
        self.length.load(Ordering::Relaxed)
    }

    pub fn set_length(&self, events: usize) {
        self.length.store(events, Ordering::Relaxed);
    }

    pub fn note_pruned(&self, through: Seq) {
        self.pruned_through.fetch_max(through.0, Ordering::Relaxed);
    }
}

impl Log<GraphTopic> for History {
    fn floor(&self, head: Seq) -> Option<Seq> {
        let pruned_through = Seq(self.pruned_through.load(Ordering::Relaxed));
        (self.length() > 0).then(|| head.minus(self.length()).max(pruned_through))
    }

    fn read<'a>(
        &'a self,
        after: Seq,
        head: Seq,
        _: &'a GraphFilter,
    ) -> BoxFuture<'a, Result<Option<Page<GraphTopic>>, LogError>> {
        Box::pin(async move {
            let records = self.store.history(self.log, after, head).await?;
            Ok(offload(move || page(&records, after)).await?)
        })
    }
}

/// `None` unless the records start right after `after`.
fn page(records: &[Record], after: Seq) -> Result<Option<Page<GraphTopic>>> {
    let mut entries = Vec::new();
    for record in records {
        for transaction in codec::decode_record(&record.body)? {
            entries.extend(transaction.entries().filter(|entry| entry.seq > after));
        }
    }
    let through = entries.last().map_or(after, |last| last.seq);
    let is_whole = !entries.is_empty() && through == after.plus(entries.len());
    Ok(is_whole.then_some(Page { entries, through }))
}
