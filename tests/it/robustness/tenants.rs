//! Creates, renames and drops the namespaces, and keeps the timeline in step.
//!
//! There are two *slots*, each with one tenant. A drop puts a new tenant in its slot.

use std::time::Instant;

use super::run::Run;
use super::settings::{NAMES, SHARED_LANES};
use super::writer::add_vertices;
use crate::support::*;

#[derive(Clone)]
pub struct Tenants<'a> {
    run: &'a Run,
    /// Each tenant's name and lane.
    slots: [(&'static str, usize); 2],
    next_lane: usize,
}

impl<'a> Tenants<'a> {
    pub fn create(run: &'a Run) -> Self {
        let mut tenants = Self { run, slots: [("", 0); 2], next_lane: SHARED_LANES.len() };
        tenants.slots = [NAMES[0], NAMES[1]].map(|name| (name, tenants.create_one(0, name)));
        tenants
    }

    pub fn name(&self, slot: usize) -> &'static str {
        self.slots[slot].0
    }

    pub fn next_lane(&self) -> usize {
        self.next_lane
    }

    pub fn drop_and_create(&mut self, node: usize, slot: usize) {
        let name = self.name(slot);
        self.run.nodes[node].ns(name).delete("").expect(204);
        self.run.timeline.lock().end_tenure(name);
        self.slots[slot].1 = self.create_one(node, name);
    }

    /// Gives the tenant the free name, which the writers are using already.
    pub fn rename(&mut self, node: usize, slot: usize) {
        let ((old, lane), new, start) = (self.slots[slot], self.free_name(), Instant::now());
        let reply = self.run.nodes[node].ns(old).patch("", json!({ "name": new })).expect(200);
        let mut timeline = self.run.timeline.lock();
        timeline.end_tenure(old);
        timeline.begin_tenure(new, lane, &reply.cursor(), start);
        self.slots[slot].0 = new;
        self.tell_readers();
    }

    /// Renames one tenant, and at once gives the other the name that it left.
    pub fn swap(&mut self, node: usize, first: usize) {
        self.rename(node, first);
        self.rename(node, 1 - first);
        for slot in [first, 1 - first] {
            add_vertices(self.run, node, self.name(slot), 1);
        }
    }

    /// So that the readers of that name get a last event too.
    pub fn fill_the_free_name(&mut self) {
        self.create_one(0, self.free_name());
    }

    pub fn note_restart(&self) {
        for (name, lane) in self.slots {
            let cursor = self.cursor(name, lane);
            self.run.timeline.lock().note_epoch(&cursor, lane);
        }
    }

    /// The names and tenants are again those of the backup, but no lane is used a second time.
    pub fn note_restore(&mut self, backup: Self, start: Instant) {
        let cursors = backup.slots.map(|(name, lane)| self.cursor(name, lane));
        let mut timeline = self.run.timeline.lock();
        self.slots.iter().for_each(|(name, _)| timeline.end_tenure(name));
        timeline.era += 1;
        self.slots = backup.slots;
        for ((name, lane), cursor) in self.slots.into_iter().zip(cursors) {
            timeline.begin_tenure(name, lane, &cursor, start);
        }
        self.tell_readers();
    }

    /// Returns its lane.
    fn create_one(&mut self, node: usize, name: &'static str) -> usize {
        let (lane, start) = (self.next_lane, Instant::now());
        self.next_lane += 1;
        let body = json!({ "auditLane": lane.to_string() });
        let reply = self.run.nodes[node].ns(name).put("", body).expect(201);
        self.run.timeline.lock().begin_tenure(name, lane, &reply.cursor(), start);
        lane
    }

    fn cursor(&self, name: &str, lane: usize) -> String {
        let reply = self.run.nodes[0].ns(name).get("").expect(200);
        assert_eq!(reply.json()["auditLane"], lane.to_string(), "{name} is another tenant");
        reply.cursor()
    }

    fn free_name(&self) -> &'static str {
        NAMES.into_iter().find(|name| self.slots.iter().all(|slot| slot.0 != *name)).unwrap()
    }

    fn tell_readers(&self) {
        *self.run.slots.lock() = self.slots.map(|(name, _)| name);
    }
}
