//! Holds what the parties recorded against the truth. It goes on after a fault, so that a failure
//! shows every guarantee that was broken.

mod audit;
mod commits;
mod names;
mod order;
mod retries;
mod seen;
mod tests;
mod views;
mod writes;

use std::collections::{HashMap, HashSet};

use names::Names;
use seen::observations;

use super::mirror::Mirror;
use super::reader::{Feed, GraphReader, Recording};
use super::retrier::KeyedWrite;
use super::run::Run;
use super::settings::profile_reads;
use super::timeline::Timeline;
use super::truth::Truth;
use super::views::queries::Query;
use super::views::reader::{VIEWED, ViewReader};
use super::views::replay;
use crate::support::*;

/// The error starts with the guarantee that is broken.
type Verdict = Result<(), String>;

pub struct Checker<'a> {
    run: &'a Run,
    truth: &'a Truth,
    timeline: Timeline,
    names: Names,
    pub faults: Vec<String>,
}

impl<'a> Checker<'a> {
    pub fn new(run: &'a Run, truth: &'a Truth) -> Self {
        let timeline = run.timeline.lock().clone();
        Self {
            run,
            truth,
            names: Names::new(&timeline.tenures, truth),
            timeline,
            faults: Vec::new(),
        }
    }

    pub fn writes(&mut self) {
        let writes = self.run.writes.lock();
        self.note("the log", writes::check_events(self.truth, &writes));
        self.note(
            "a write",
            writes::check_answers(self.truth, &writes, &self.timeline, &self.names),
        );
    }

    pub fn keyed_writes(&mut self, writes: &[KeyedWrite]) {
        let graphs = &self.truth.keyed_graphs;
        self.note("a retried write", retries::check_applied_once(graphs, writes));
        self.note("a counter", graphs.iter().try_for_each(retries::check_counters));
    }

    pub fn graph_stream(&mut self, reader: &GraphReader, recording: &Recording) {
        let who = format!("the reader of {:?} at {}", reader.feed, reader.path());
        let (start, seen) =
            (self.timeline.place(&recording[0].cursor), observations(recording, &self.timeline));
        let wants = |event: &Value| reader.filter.wants(event);
        self.note(&who, self.tenants(recording));
        self.note(&who, order::check(self.truth, wants, start, &seen));
        if reader.wants_commits {
            self.note(&who, commits::check(self.truth, wants, start, &seen));
        } else {
            self.note(&who, commits::check_none(&seen));
        }
        // The reader stopped at this place, so it must be the end.
        let end = self.timeline.place(self.run.end_of(reader.feed).unwrap());
        self.note(
            &who,
            require(end.seq == self.truth.head(end.history), || {
                format!("complete: it ended at {end:?}")
            }),
        );
    }

    pub fn bare_resume(&mut self, recording: &Recording) {
        let (start, seen) =
            (self.timeline.place(&recording[0].cursor), observations(recording, &self.timeline));
        self.note("a bare seq", self.tenants(recording));
        self.note("a bare seq", order::check(self.truth, |_| true, start, &seen));
    }

    pub fn mirror(&mut self, feed: Feed, mirror: &Mirror) {
        let who = format!("the mirror of {feed:?}");
        let reads = mirror.reads.iter().try_for_each(|read| {
            let [event, place] =
                [&read.event_cursor, &read.cursor].map(|it| self.timeline.place(it));
            self.names.check(read.name, &read.during, place)?;
            let is_readable = place.history != event.history || place.seq >= event.seq;
            require(is_readable, || format!("readable: {place:?} was read after {event:?}"))
        });
        self.note(&who, reads);
        let name = feed.name(self.run).unwrap();
        for node in &self.run.nodes {
            let is_equal = mirror.elements == Mirror::of(&node.ns(name).read("/graph"));
            self.note(&who, require(is_equal, || "it differs from the graph".into()));
        }
    }

    pub fn views(&mut self, readers: &[(&Query, ViewReader)]) {
        let histories =
            HashSet::<_>::from_iter(self.timeline.tenures.iter().map(|it| it.head.history));
        let replay = |history| (history, replay::versions(self.run, self.truth.events(history)));
        let graphs = HashMap::from_iter(histories.into_iter().map(replay));
        let end = self.timeline.place(self.run.end_of(VIEWED).unwrap());
        for (query, reader) in readers {
            let who = format!("the view {:?}", query.text);
            let check = |connection| views::check(&graphs, &self.names, query, connection);
            self.note(&who, reader.connections.iter().try_for_each(check));
            let last = views::check_copy(&graphs[&end.history], query, end.seq, &reader.copy);
            self.note(&format!("{who}, at the end"), last);
        }
    }

    pub fn audit_logs(&mut self, receipts: &[Value], backed_up_seqs: &[u64], peer_log: &[Value]) {
        let logs = &self.truth.logs;
        self.note("the audit log", logs.iter().try_for_each(|log| audit::check_unique(log)));
        self.note("the peer's log", audit::check_unique(peer_log));
        self.note("the audit log", audit::check_restores(logs, backed_up_seqs));
        self.note("the audit log", audit::check_receipts(logs, receipts));
    }

    pub fn audit_stream(&mut self, profile: &str, recording: &Recording) {
        let frames = recording.iter().flat_map(|connection| &connection.frames);
        let verdict =
            audit::check_stream(&self.truth.logs, |event| profile_reads(profile, event), frames);
        self.note(&format!("the audit reader {profile}"), verdict);
    }

    /// Each connection stays with one tenant, and only for as long as that has the name.
    fn tenants(&self, recording: &Recording) -> Verdict {
        recording.iter().try_for_each(|connection| {
            let ids = connection.frames.iter().filter_map(|frame| frame.id.as_ref());
            let places = Vec::from_iter(ids.map(|id| self.timeline.place(id)));
            let Some(&last) = places.iter().max_by_key(|place| place.seq) else { return Ok(()) };
            let is_one = places.iter().all(|place| place.history == last.history);
            require(is_one, || {
                format!("isolated: a stream has both {last:?} and another history")
            })?;
            self.names.check(connection.name, &connection.opening, last)
        })
    }

    fn note(&mut self, who: &str, verdict: Verdict) {
        self.faults.extend(verdict.err().map(|fault| format!("{who}: {fault}")));
    }
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}
