//! Causes the faults, and makes all changes to the catalog, which it notes in the timeline.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::reader::{Recording, resume_with_bare_seq};
use super::run::Run;
use super::servers::Servers;
use super::tally::Happening;
use super::tenants::Tenants;
use super::views::reader::VIEWED;
use super::writer::{self, add_large_vertices, add_vertices};
use crate::support::*;

/// A paused node may hold a lock that the others need. This is well within their wait for it.
const LONGEST_PAUSE: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disturbance {
    /// Large transactions in a row, which make readers overflow and put cuts inside transactions.
    Flood,
    /// Large values for the tenant that has views, whose updates then take several frames.
    Swell,
    /// Only writes and cuts for a while. Most other disturbances keep a view from resuming.
    Lull,
    Trim,
    Clear,
    Load,
    Toggle,
    Kill,
    Drop,
    Rename,
    Swap,
    BackUp,
    Restore,
    PauseWritingNode,
    PauseReadingNode,
}

impl Disturbance {
    /// A run shuffles these and goes through them, again and again.
    pub fn deck(is_cluster: bool) -> Vec<Self> {
        use Disturbance::*;
        let mut deck = vec![Flood, Swell, Lull, Toggle, Drop, BackUp, Restore];
        deck.extend([Trim, Clear, Load, Kill, Rename, Swap].repeat(2));
        if is_cluster {
            deck.extend([PauseWritingNode, PauseReadingNode].repeat(2));
        }
        deck
    }
}

pub struct Disturber<'a> {
    run: &'a Run,
    servers: &'a mut Servers,
    rng: Rng,
    pub tenants: Tenants<'a>,
    backup: Option<Backup<'a>>,
    pub records: Records,
}

/// What the checks need to know of each restore.
#[derive(Default)]
pub struct Records {
    /// The backup must have the audit log up to here.
    pub backed_up_seqs: Vec<u64>,
    pub bare_resumes: Vec<Recording>,
}

#[derive(Clone)]
struct Backup<'a> {
    tenants: Tenants<'a>,
    /// The audit log's head from just before it was made.
    audit_seq: u64,
    /// For each tenant, the cursor of a write from just after it was made.
    lost_cursors: [String; 2],
}

impl<'a> Disturber<'a> {
    pub fn new(run: &'a Run, servers: &'a mut Servers, rng: Rng) -> Self {
        let tenants = Tenants::create(run);
        Self { run, servers, rng, tenants, backup: None, records: Records::default() }
    }

    /// Goes on past `length` while the tally lacks something.
    pub fn disturb(&mut self, length: Duration) {
        let (run, start, mut deck) = (self.run, Instant::now(), Vec::new());
        let is_complete = || run.tally.missing(run.is_cluster()).is_empty();
        while start.elapsed() < length || (!is_complete() && start.elapsed() < length + PATIENCE) {
            if deck.is_empty() {
                deck = Disturbance::deck(run.is_cluster());
                self.rng.shuffle(&mut deck);
            }
            run.pause(&mut self.rng, 300);
            self.cause(deck.pop().unwrap());
        }
    }

    fn cause(&mut self, disturbance: Disturbance) {
        let (run, slot) = (self.run, self.rng.usize(0..2));
        let node = self.rng.usize(0..run.nodes.len());
        let name = self.tenants.name(slot);
        let act = |method, path, body| {
            writer::send(run, node, name, method, path, body).unwrap().expect(204)
        };
        match disturbance {
            Disturbance::Flood => (0..5).for_each(|_| drop(add_vertices(run, node, name, 1000))),
            Disturbance::Swell => add_large_vertices(run, node, VIEWED.name(run).unwrap()),
            Disturbance::Lull => {
                let resumes = || run.tally.count(Happening::ViewResumedWithoutReset);
                let before = resumes();
                wait_until("views have resumed", || resumes() >= before + 3);
            }
            Disturbance::Trim => drop(act("POST", "/trim", String::new())),
            Disturbance::Clear => drop(act("POST", "/tabularasa", String::new())),
            Disturbance::Load => {
                let tenant = run.nodes[node].ns(name);
                let new = tenant.send("PUT", "/save", "").expect(200).json();
                run.checkpoints.lock().insert(new["id"].to_string(), seq(&new));
                // It may be from before a kill, a rename or a restore.
                let saved = tenant.read("/savegames");
                let checkpoint = self.rng.choice(saved["savegames"].as_array().unwrap()).unwrap();
                act("PUT", "/load", json!({ "id": checkpoint["id"] }).to_string());
            }
            Disturbance::Toggle => self.servers.toggle(node),
            Disturbance::Kill => {
                self.servers.nodes[node].crash_and_resume();
                self.tenants.note_restart();
            }
            // The last lane is for the tenant that takes the free name at the end.
            Disturbance::Drop if self.tenants.next_lane() + 1 == self.servers.settings.lanes => {
                return;
            }
            Disturbance::Drop => self.tenants.drop_and_create(node, slot),
            Disturbance::Rename => self.tenants.rename(node, slot),
            Disturbance::Swap => {
                (0..self.rng.usize(1..6)).for_each(|_| self.tenants.swap(node, slot))
            }
            Disturbance::BackUp => self.back_up(),
            Disturbance::Restore => self.restore(slot),
            Disturbance::PauseWritingNode => self.swap_during_pause(0, slot),
            Disturbance::PauseReadingNode => self.swap_during_pause(run.nodes.len() - 1, slot),
        }
        run.tally.add(Happening::Disturbed(disturbance));
    }

    fn back_up(&mut self) {
        let audit_seq = self.run.nodes[0].read("/api/v1/profiles")["head"].as_u64().unwrap();
        self.servers.back_up();
        let lost_cursors = [0, 1].map(|slot| add_vertices(self.run, 0, self.tenants.name(slot), 1));
        self.backup = Some(Backup { tenants: self.tenants.clone(), audit_seq, lost_cursors });
    }

    fn restore(&mut self, slot: usize) {
        if self.backup.is_none() {
            self.cause(Disturbance::BackUp);
        }
        let (run, backup) = (self.run, self.backup.clone().unwrap());
        let acknowledged = || run.tally.count(Happening::WriteAcknowledged);
        let before = acknowledged();
        wait_until("there are writes to lose", || acknowledged() > before + 10);
        let start = Instant::now();
        self.servers.restore();
        run.begin_era();
        self.servers.start();
        self.tenants.note_restore(backup.tenants, start);
        self.records.backed_up_seqs.push(backup.audit_seq);

        // A bare seq can only mislead once the new history has got that far.
        let (name, lost) = (self.tenants.name(slot), &backup.lost_cursors[slot]);
        let head = seq_of_cursor(&run.nodes[0].ns(name).cursor());
        add_vertices(run, 0, name, 1 + seq_of_cursor(lost).saturating_sub(head).min(5000) as usize);
        self.records.bare_resumes.push(resume_with_bare_seq(run, name, lost));
        // That made the seqs skip, and this write's answer tells `truth` how far.
        add_vertices(run, 0, name, 1);
    }

    /// Node 1 makes the swap. It may have to wait for a lock until the pause is over.
    fn swap_during_pause(&mut self, paused: usize, slot: usize) {
        let (paused, start) = (&self.servers.nodes[paused], Instant::now());
        paused.signal("STOP");
        thread::scope(|scope| {
            let swap = scope.spawn(|| self.tenants.swap(1, slot));
            wait_until("the pause is over", || {
                swap.is_finished() || start.elapsed() > LONGEST_PAUSE
            });
            if swap.is_finished() {
                self.run.tally.add(Happening::RenamedDuringPause);
            }
            paused.signal("CONT");
        });
    }
}
