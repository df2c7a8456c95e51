//! The events that a feed can replay from disk, once they have left its buffer.
//!
//! The newest are in the log's records, and those from before the snapshot are in rows of their
//! own.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use graphfeed_actors::graph::{Change, GraphFilter, GraphTopic};
use graphfeed_actors::{Entry, Log, LogError, Page, Seq};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::codec;
use super::state::Skip;
use crate::offload::{offload, offload_if, unstalled};
use crate::storage::history::HistoryRow;
use crate::storage::logs::Point;
use crate::storage::{LogId, Result, Store};

/// A record of format 1 can be as large as one value, so only this many are read at a time.
const READS_AT_ONCE: usize = 2;
/// A page up to this size is decoded in place.
const BRIEF_BYTES: usize = 8 << 10;
/// One row of history has at most this many events, and about this many bytes of their texts.
const ROW_EVENTS: usize = 512;
const ROW_TEXT_BYTES: usize = 32 << 10;

pub struct History {
    store: Arc<Store>,
    log: LogId,
    window: Mutex<Window>,
    reads: Semaphore,
}

/// Which events are kept and served.
#[derive(Clone, Copy, Default)]
struct Window {
    /// How many of the newest events can be replayed, even across a restart.
    events_of_any_epoch: usize,
    /// How many events of the current epoch can be replayed. They stand in for a buffer that has
    /// left memory.
    events_of_own_epoch: usize,
    pruned_through: Seq,
    last_skip: Option<Skip>,
}

/// A history as the feed of one epoch sees it.
pub struct EpochHistory {
    pub history: Arc<History>,
    /// The last seq of the epoch before.
    pub start: Seq,
}

impl Window {
    /// The position this many events before `head`. Skipped seqs don't count as events.
    fn back_from(&self, head: Seq, events: usize) -> Seq {
        match self.last_skip.filter(|skip| skip.to < head) {
            Some(skip) if head.ahead_of(skip.to) <= events => {
                skip.from.minus(events - head.ahead_of(skip.to))
            }
            _ => head.minus(events),
        }
    }

    /// Keeps only the entries that follow `after` with no gap, up to `head`. A skip of seqs is no
    /// gap.
    fn keep_following(&self, entries: &mut Vec<Entry<Change>>, mut after: Seq, head: Seq) {
        entries.retain(|entry| {
            let skip = self.last_skip.filter(|skip| skip.from == after);
            let is_next = entry.seq == skip.map_or(after, |skip| skip.to).plus(1);
            after = if is_next { entry.seq } else { after };
            is_next && entry.seq <= head
        });
    }
}

impl History {
    pub fn new(store: Arc<Store>, log: LogId) -> Self {
        Self { store, log, window: Mutex::default(), reads: Semaphore::new(READS_AT_ONCE) }
    }

    pub fn keep(&self, events_of_any_epoch: usize, events_of_own_epoch: usize) {
        let mut window = self.window.lock();
        *window = Window { events_of_any_epoch, events_of_own_epoch, ..*window };
    }

    pub fn note_skip(&self, last_skip: Option<Skip>) {
        self.window.lock().last_skip = last_skip;
    }

    pub fn note_pruned(&self, through: Seq) {
        let known = &mut self.window.lock().pruned_through;
        *known = through.max(*known);
    }

    /// The events up to here aren't needed, once the head is at `head` or later. One more is kept
    /// than is served, since the event at a cursor tells where its transaction ends.
    pub fn needless_through(&self, head: Seq) -> Seq {
        let window = self.window.lock();
        let served = window.events_of_any_epoch.max(window.events_of_own_epoch);
        window.back_from(head, served.saturating_add(1))
    }

    /// The next events after `after`, up to `head`. There are none if they have been pruned.
    pub async fn page(&self, store: &Store, after: Seq, head: Seq) -> Result<Vec<Entry<Change>>> {
        let rows = async || {
            let rows = store.history_rows(self.log, after).await?;
            let bodies = rows.into_iter().map(|row| row.body).collect();
            self.decode(bodies, codec::decode_history, after, head).await
        };
        let mut entries = rows().await?;
        if entries.is_empty() {
            let records = store.records_with_events(self.log, after, head).await?;
            let bodies = records.into_iter().map(|record| record.body).collect();
            entries = self.decode(bodies, codec::decode_events_of_record, after, head).await?;
        }
        // They may have moved from the records to the rows between the two reads.
        if entries.is_empty() { rows().await } else { Ok(entries) }
    }

    /// Replaces the records up to a point with their events after `floor`.
    pub async fn take_over_records(&self, store: &Store, through: Point, floor: Seq) -> Result<()> {
        loop {
            let records = store.oldest_records(self.log, through).await?;
            let Some(last) = records.last().map(|record| record.point) else { return Ok(()) };
            let rows = offload(move || {
                let mut entries = Vec::new();
                for record in records {
                    codec::decode_events_of_record(&record.body, &mut entries)?;
                }
                entries.retain(|entry| entry.seq > floor);
                Result::<_>::Ok(into_rows(&entries))
            });
            store.move_to_history(self.log, last, rows.await?).await?;
        }
    }

    async fn decode(
        &self,
        bodies: Vec<Vec<u8>>,
        decode: fn(&[u8], &mut Vec<Entry<Change>>) -> Result<()>,
        after: Seq,
        head: Seq,
    ) -> Result<Vec<Entry<Change>>> {
        let window = *self.window.lock();
        offload_if(bodies.iter().map(Vec::len).sum::<usize>() > BRIEF_BYTES, move || {
            let mut entries = Vec::new();
            bodies.iter().try_for_each(|body| decode(body, &mut entries))?;
            window.keep_following(&mut entries, after, head);
            Ok(entries)
        })
        .await
    }
}

fn into_rows(mut entries: &[Entry<Change>]) -> Vec<HistoryRow> {
    let mut rows = Vec::new();
    while !entries.is_empty() {
        let mut bytes = 0;
        let fitting = entries.iter().take(ROW_EVENTS).take_while(|entry| {
            let texts =
                entry.event.facts().map_or([None; 3], |of| [of.label, of.edge_type, of.key]);
            bytes += texts.into_iter().flatten().map(|text| text.len()).sum::<usize>();
            bytes <= ROW_TEXT_BYTES
        });
        let row;
        (row, entries) = entries.split_at(fitting.count().max(1));
        rows.push(HistoryRow { seq: row[row.len() - 1].seq, body: codec::encode_history(row) });
    }
    rows
}

impl Log<GraphTopic> for EpochHistory {
    fn floor(&self, head: Seq) -> Option<Seq> {
        let window = self.history.window.lock();
        let own = window.back_from(head, window.events_of_own_epoch).max(self.start);
        let any = window.back_from(head, window.events_of_any_epoch);
        Some(own.min(any).max(window.pruned_through))
    }

    fn spans_epochs(&self) -> bool {
        self.history.window.lock().events_of_any_epoch > 0
    }

    fn read<'a>(
        &'a self,
        after: Seq,
        head: Seq,
        _: &'a GraphFilter,
    ) -> BoxFuture<'a, Result<Option<Page<GraphTopic>>, LogError>> {
        let history = self.history.clone();
        Box::pin(unstalled(async move {
            let _turn = history.reads.acquire().await;
            let entries = history.page(&history.store, after, head).await?;
            Ok(entries.last().map(|last| last.seq).map(|through| Page { entries, through }))
        }))
    }
}
