//! Appending to the audit log, and keeping its feed up with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use graphfeed_actors::graph::Text;
use graphfeed_actors::{
    Batch, Closing, Counters, Cursor, Epoch, Feed, Options, Origin, Seq, Timestamp,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use uuid::Uuid;

use super::appending::empty_parcel;
use super::erasing::is_notice;
use super::grouping::SmallAppend;
use super::ids_in_use::IdsInUse;
use super::topic::{PAGE_EVENTS, entry};
use super::{Appended, Appending, Audit, Content, Lanes, SLICE_EVENTS};
use crate::config;
use crate::grouping::Grouping;
use crate::offload::uncancelled;
use crate::problem::Result;
use crate::refresh::Refresh;
use crate::storage::LogId;
use crate::storage::audit::{Selection, StoredRow};
use crate::storage::images::{Image, ImageKind};
use crate::storage::{self, Growth, Lease, Statement, StorageError, Store};
use crate::tenants::as_server;

const ORIGIN_KEY: &str = "origin_instance_id";
/// A reader that is further back than this reads the log, so the buffer need not be larger.
const BUFFER_EVENTS: usize = 2048;
const RETRY: Duration = Duration::from_secs(1);

type ConfiguredFeed = (Feed<Audit>, graphfeed_actors::Settings);

pub struct AuditLog {
    pub(super) store: Arc<Store>,
    origin: Mutex<Arc<str>>,
    pub(super) ids_in_use: IdsInUse,
    pub(super) grouping: Arc<Grouping<SmallAppend, Result<Seq>>>,
    lanes: ArcSwap<Lanes>,
    feed: Mutex<ConfiguredFeed>,
    pub counters: Arc<Counters>,
    catching_up: Refresh<StorageError>,
    /// Something has committed that couldn't be delivered.
    is_behind: Notify,
    /// A delivery has failed at some time, so each audited write first looks for parcels. That is
    /// cheap, so this is never cleared.
    has_failed: AtomicBool,
    /// The settings have changed, or an erasure is unfinished.
    pub(super) has_erasing_to_do: Notify,
}

impl AuditLog {
    pub async fn open(
        store: Arc<Store>,
        settings: &config::Audit,
        lanes: Lanes,
        max_held_bytes: usize,
    ) -> storage::Result<Self> {
        store.fill_audit_columns().await?;
        let origin = read_origin(&store).await?;
        let (settings, counters) = (feed_settings(settings, max_held_bytes), Arc::default());
        let feed = start_feed(&store, store.audit_head().await?, settings, &counters);
        let log = Self {
            store,
            origin: origin.into(),
            ids_in_use: IdsInUse::default(),
            grouping: Grouping::new(SLICE_EVENTS),
            lanes: ArcSwap::from_pointee(lanes),
            feed: Mutex::new((feed, settings)),
            counters,
            catching_up: Refresh::default(),
            is_behind: Notify::new(),
            has_failed: false.into(),
            has_erasing_to_do: Notify::new(),
        };
        match log.empty_parcels().await {
            Err(StorageError::Full) => log.fall_behind(),
            outcome => outcome?,
        }
        Ok(log)
    }

    /// Forgets the events in memory, since the log in `reopened` may lack some of them. The
    /// streams end, and their clients resume from that log.
    pub async fn start_over(&self, reopened: &Store) -> storage::Result<()> {
        reopened.fill_audit_columns().await?;
        let (origin, head) = (read_origin(reopened).await?, reopened.audit_head().await?);
        *self.origin.lock() = origin;
        self.restart_feed(&mut self.feed.lock(), head);
        self.has_erasing_to_do.notify_one();
        Ok(())
    }

    fn restart_feed(&self, (feed, settings): &mut ConfiguredFeed, head: Seq) {
        feed.close(Closing::FAULTED);
        *feed = start_feed(&self.store, head, *settings, &self.counters);
    }

    /// This server's `origin_instance_id`.
    pub fn origin(&self) -> Arc<str> {
        self.origin.lock().clone()
    }

    pub fn lanes(&self) -> Arc<Lanes> {
        self.lanes.load_full()
    }

    pub fn configure(&self, settings: &config::Audit, lanes: Lanes, max_held_bytes: usize) {
        self.lanes.store(Arc::new(lanes));
        self.has_erasing_to_do.notify_one();
        let (feed, current) = &mut *self.feed.lock();
        *current = feed_settings(settings, max_held_bytes);
        feed.configure(*current);
    }

    pub fn feed(&self) -> Feed<Audit> {
        self.running_feed().0.clone()
    }

    pub fn begin(&self, time: Timestamp) -> Appending {
        Appending::new(self.origin(), time)
    }

    /// Commits and sends events whose ids this server has just made, and returns their seqs.
    pub async fn commit_new(
        self: &Arc<Self>,
        events: Appending,
        log_ids: &[String],
    ) -> Result<Vec<Seq>> {
        let bytes = events.bytes();
        match events.into_few_rows() {
            Ok(rows) => {
                let first = self.commit_grouped(rows, bytes).await?;
                Ok((0..log_ids.len()).map(|place| first.plus(place)).collect())
            }
            Err(events) => {
                self.commit(events, Vec::new()).await?;
                Ok(self.seqs_of_own(log_ids).await?)
            }
        }
    }

    /// Commits the events with the other statements, and sends them. A disconnect can't cancel it.
    pub(super) async fn commit(
        self: &Arc<Self>,
        events: Appending,
        mut statements: Vec<Statement>,
    ) -> Result<()> {
        self.check_room(Growth::AuditEvents, events.bytes())?;
        let log = self.clone();
        uncancelled("append", async move {
            let staged = events.stage(&log.store, LogId::AUDIT, &mut statements).await?;
            if !statements.is_empty() {
                log.store.commit_repeatable(statements).await?;
            }
            Ok(log.deliver(staged.committed()).await.map_err(after_commit)?)
        })
        .await
    }

    /// Refuses events that would take the room that the graphs need.
    pub fn check_room(&self, growth: Growth, event_bytes: usize) -> Result<()> {
        // With its indexes, and as a parcel on its way, an event takes several times its size.
        self.store.check_room(growth, 3 * event_bytes)
    }

    /// For events that have just committed.
    pub async fn seqs_of_own(&self, log_ids: &[String]) -> storage::Result<Vec<Seq>> {
        self.store.audit_seqs(&self.origin(), log_ids).await.map_err(after_commit)
    }

    /// Brings committed events to the log and the feed.
    pub async fn deliver(&self, appended: Appended) -> storage::Result<()> {
        let delivered = match appended {
            Appended::Nothing => return Ok(()),
            Appended::Rows => self.send_new().await,
            Appended::Parcel(parcel) => {
                empty_parcel(&self.store, &parcel, async || self.send_new().await).await
            }
        };
        delivered.inspect_err(|_| self.fall_behind())
    }

    /// The parcels that earlier writes to this log have left, and that later events must not
    /// overtake. Those writes were another node's, or their delivery failed.
    pub async fn undelivered(&self, lease: &Lease, log: LogId) -> storage::Result<Vec<Image>> {
        if !lease.may_follow_another_node() && !self.has_failed.load(Ordering::Acquire) {
            return Ok(Vec::new());
        }
        lease.store().images(ImageKind::Parcel, Some(log)).await
    }

    /// It commits, so the caller must hold no lease.
    pub async fn deliver_parcels(&self, parcels: Vec<Image>) -> storage::Result<()> {
        for parcel in parcels {
            empty_parcel(&self.store, &parcel, async || self.send_new().await).await?;
        }
        Ok(())
    }

    /// Sends what other nodes have committed.
    pub async fn refresh(&self) -> storage::Result<()> {
        if self.store.is_shared() { self.catch_up().await } else { Ok(()) }
    }

    /// Delivers every parcel that has committed, also those of nodes that have died.
    pub async fn finish_deliveries(&self) {
        let delivered = self.empty_parcels().await.and(self.catch_up().await);
        let _ = delivered.inspect_err(|_| self.fall_behind());
    }

    /// Finishes the deliveries that fail.
    pub async fn run_retries(self: Arc<Self>) {
        loop {
            self.is_behind.notified().await;
            tokio::time::sleep(RETRY).await;
            self.finish_deliveries().await;
        }
    }

    fn fall_behind(&self) {
        self.has_failed.store(true, Ordering::Release);
        self.is_behind.notify_one();
    }

    pub(super) async fn empty_parcels(&self) -> storage::Result<()> {
        self.deliver_parcels(self.store.images(ImageKind::Parcel, None).await?).await
    }

    async fn send_new(&self) -> storage::Result<()> {
        self.store.announce(LogId::AUDIT);
        self.catch_up().await
    }

    /// Sends events without reading them back, unless others have committed before them that are
    /// yet to be sent. `feed` is the one that ran before their commit. If it has closed, the log may
    /// have started over without them.
    pub(super) async fn send_if_next(&self, feed: &Feed<Audit>, rows: Vec<StoredRow>) -> bool {
        let after = rows[0].seq.minus(1);
        feed.room().await;
        let _running = self.feed.lock();
        let is_next = feed.closed().is_none() && feed.head().seq == after;
        if is_next {
            feed.append(batch(after, rows));
            self.store.announce(LogId::AUDIT);
        }
        is_next
    }

    /// Publishes all that had committed when this was called.
    pub(super) async fn catch_up(&self) -> storage::Result<()> {
        let work = async {
            loop {
                let feed = self.feed();
                let after = feed.head().seq;
                let mut unread = after..Seq(i64::MAX as u64);
                let mut page =
                    self.store.audit_page(&Selection::default(), &mut unread, PAGE_EVENTS).await?;
                feed.room().await;
                let running = &mut *self.running_feed();
                // Meanwhile, appends may have sent their own events.
                let head = running.0.head().seq;
                let has_started_over = feed.closed() != running.0.closed();
                if has_started_over || (head != after && page.erased.is_some()) {
                    continue;
                }
                if let Some(erased) = page.erased {
                    // Another node has erased events that the streams here haven't had. Their
                    // clients resume, and those that miss any are told so.
                    self.restart_feed(running, erased);
                    continue;
                }
                page.rows.retain(|row| row.seq > head);
                let has_erasure = page.rows.iter().any(is_notice);
                running.0.append(batch(head, page.rows));
                if has_erasure {
                    running.0.release_buffer();
                }
                if unread.is_empty() {
                    return Ok(());
                }
            }
        };
        as_server(self.catching_up.run(work)).await
    }

    fn running_feed(&self) -> MutexGuard<'_, ConfiguredFeed> {
        let mut running = self.feed.lock();
        if running.0.closed() == Some(Closing::FAULTED) {
            tracing::error!("the audit feed faulted, and starts again");
            let head = running.0.head().seq;
            self.restart_feed(&mut running, head);
        }
        running
    }
}

/// The events are stored by now, so a plain failure would invite a retry that repeats them.
pub(super) fn after_commit(error: StorageError) -> StorageError {
    StorageError::InDoubt(error.to_string())
}

fn batch(after: Seq, rows: Vec<StoredRow>) -> Batch<Audit> {
    let mut batch = Batch::after(after);
    rows.into_iter().for_each(|row| batch.push_entry(entry(row)));
    batch
}

fn start_feed(
    store: &Arc<Store>,
    head: Seq,
    settings: graphfeed_actors::Settings,
    counters: &Arc<Counters>,
) -> Feed<Audit> {
    let origin = Origin { head: Cursor { epoch: Epoch::NONE, seq: head }, ..Origin::default() };
    let (name, counters) = ("audit log".into(), counters.clone());
    Feed::start(Options { name, settings, origin, log: Some(store.clone()), counters })
}

fn feed_settings(settings: &config::Audit, max_held_bytes: usize) -> graphfeed_actors::Settings {
    graphfeed_actors::Settings {
        enabled: settings.live_enabled,
        buffer_size: BUFFER_EVENTS,
        max_subscribers: usize::MAX,
        max_held_bytes,
        keep_alive: Duration::from_secs(settings.ping_seconds.get().into()),
        ..graphfeed_actors::Settings::default()
    }
}

async fn read_origin(store: &Store) -> storage::Result<Arc<str>> {
    Ok(store.constant(ORIGIN_KEY, Uuid::new_v4().to_string()).await?.into())
}

/// The statements that make the log's next seq higher than `watermark`, by appending an event in no
/// lane to hold that place. A copy of the data also gets a new `origin_instance_id`, since the
/// original may still be running.
pub async fn go_on_from(
    store: &Store,
    watermark: Seq,
    is_copy: bool,
) -> storage::Result<Vec<Statement>> {
    let kept = store.get(ORIGIN_KEY).await?.filter(|_| !is_copy);
    let origin = kept.unwrap_or_else(|| Uuid::new_v4().to_string());
    let content = Content { event_type: Text::new_static("log_restored"), ..Content::default() };
    let row = Appending::new(origin.as_str().into(), Timestamp::now()).own_row(None, content);
    let mut statements = store.audit_inserts_from(watermark, vec![row]);
    statements.push(storage::put(ORIGIN_KEY, origin));
    Ok(statements)
}
