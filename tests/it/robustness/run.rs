//! What the parties of a run share.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;

use super::reader::Feed;
use super::settings::{ADMIN_KEY, NAMES};
use super::tally::Tally;
use super::timeline::Timeline;
use super::writer::{self, Write};
use crate::support::*;

pub struct Run {
    /// A client of each node, with no credential.
    anonymous: Vec<Api>,
    /// A client of each node, with the admin's key.
    pub nodes: Vec<Api>,
    pub timeline: Mutex<Timeline>,
    /// The names that the two tenants have now.
    pub slots: Mutex<[&'static str; 2]>,
    /// Every graph write that was sent, by its credential.
    pub writes: Mutex<HashMap<String, Write>>,
    /// The seq of each checkpoint, by the JSON of its id.
    pub checkpoints: Mutex<HashMap<String, u64>>,
    pub tally: Tally,
    era: AtomicUsize,
    is_writing: AtomicBool,
    is_abandoned: AtomicBool,
    ends: OnceLock<Ends>,
    deadline: Instant,
}

/// The last id of each feed.
struct Ends {
    by_name: HashMap<&'static str, String>,
    audit: String,
}

pub struct AbandonOnPanic<'a>(&'a Run);

impl Drop for AbandonOnPanic<'_> {
    fn drop(&mut self) {
        self.0.is_abandoned.fetch_or(thread::panicking(), Ordering::Relaxed);
    }
}

impl Run {
    pub fn new(anonymous: Vec<Api>, length: Duration) -> Self {
        Self {
            nodes: anonymous.iter().map(|node| node.key(ADMIN_KEY)).collect(),
            anonymous,
            timeline: Mutex::default(),
            slots: Mutex::new([NAMES[0], NAMES[1]]),
            writes: Mutex::default(),
            checkpoints: Mutex::default(),
            tally: Tally::default(),
            era: 0.into(),
            is_writing: true.into(),
            is_abandoned: false.into(),
            ends: OnceLock::new(),
            deadline: Instant::now() + length + 4 * PATIENCE,
        }
    }

    pub fn is_cluster(&self) -> bool {
        self.nodes.len() > 1
    }

    /// A cluster's last node gets no writer. It holds few locks, so the others go on during its
    /// pause.
    pub fn node_for_writer(&self, writer: usize) -> usize {
        writer % (self.nodes.len() - 1).max(1)
    }

    pub fn client(&self, node: usize, credential: &str) -> Api {
        self.anonymous[node].header("Authorization", &format!("Bearer {credential}"))
    }

    /// How many restores have come. Unlike the timeline's count, it rises while no node runs.
    pub fn era(&self) -> usize {
        self.era.load(Ordering::SeqCst)
    }

    pub fn begin_era(&self) {
        self.era.fetch_add(1, Ordering::SeqCst);
    }

    pub fn is_writing(&self) -> bool {
        self.is_writing.load(Ordering::Relaxed)
    }

    pub fn stop_writers(&self) {
        self.is_writing.store(false, Ordering::Relaxed);
    }

    /// Gives each feed the event that its readers stop at. It is no resync, which would mend a
    /// mirror that has gone wrong.
    pub fn write_last_events(&self) {
        let by_name = NAMES.map(|name| (name, writer::add_vertices(self, 0, name, 1))).into();
        let last = json!([{ "event_type": "last", "lane": "lane0" }]);
        let receipts = self.nodes[0].post("/api/v1/audit?agent_profile=all", last).expect(201);
        self.ends.get_or_init(|| Ends { by_name, audit: receipts.json()[0]["seq"].to_string() });
    }

    /// The feed's last id, once all writes are done.
    pub fn end_of(&self, feed: Feed) -> Option<&String> {
        let ends = self.ends.get()?;
        Some(feed.name(self).map_or(&ends.audit, |name| &ends.by_name[name]))
    }

    /// Part of the disorder, and not a wait for anything.
    pub fn pause(&self, rng: &mut Rng, most_milliseconds: u64) {
        self.check_deadline();
        thread::sleep(Duration::from_micros(rng.u64(0..most_milliseconds * 1000)));
    }

    /// If this thread panics, the other parties end at once and not at the deadline.
    pub fn abandon_on_panic(&self) -> AbandonOnPanic<'_> {
        AbandonOnPanic(self)
    }

    pub fn check_deadline(&self) {
        if self.is_abandoned.load(Ordering::Relaxed) {
            // This prints nothing, so the first panic is easy to find.
            std::panic::resume_unwind(Box::new("another party failed"));
        }
        assert!(Instant::now() < self.deadline, "a party never finished");
    }
}
