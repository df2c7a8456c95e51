//! Subscribers that stall, get cut at any byte, and resume from their last id on any node.

use std::ops::Range;
use std::time::Instant;

use fastrand::Rng;

use super::filter::Filter;
use super::run::Run;
use super::settings::NAMES;
use super::sightings;
use super::tally::Happening;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub enum Feed {
    /// The graph feed of this name, whichever tenant has it.
    Name(&'static str),
    /// The graph feed of the tenant in this slot, whatever its name is.
    Slot(usize),
    Audit,
}

impl Feed {
    pub fn name(self, run: &Run) -> Option<&'static str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Slot(slot) => Some(run.slots.lock()[slot]),
            Self::Audit => None,
        }
    }
}

pub struct GraphReader {
    pub feed: Feed,
    pub filter: Filter,
    pub wants_commits: bool,
}

impl GraphReader {
    pub fn path(&self) -> String {
        format!("/changefeed?{}commits={}", self.filter.query(), self.wants_commits)
    }
}

pub type Recording = Vec<Connection>;

pub struct Connection {
    /// The namespace that it asked for. Empty on the audit feed.
    pub name: &'static str,
    /// From before the request until after the 200.
    pub opening: Range<Instant>,
    pub cursor: String,
    pub frames: Vec<Frame>,
}

/// Reads from the start of the run until it holds the feed's last id.
pub fn follow(
    run: &Run,
    feed: Feed,
    path: &str,
    mut rng: Rng,
    mut on_frame: impl FnMut(&'static str, &Frame),
) -> Recording {
    let _guard = run.abandon_on_panic();
    let (is_event_source, mut recording) = (rng.bool(), Recording::new());
    let mut cursor = feed.name(run).map_or("0".into(), |name| {
        let first = &run.timeline.lock().first_cursors;
        first.get(name).unwrap_or(&first[NAMES[0]]).clone()
    });
    while run.end_of(feed) != Some(&cursor) {
        let (node, name) = (&run.nodes[rng.usize(0..run.nodes.len())], feed.name(run));
        let api = name.map_or(node.clone(), |name| node.ns(name));
        let api = if is_event_source { api.event_source() } else { api };
        let (name, start) = (name.unwrap_or_default(), Instant::now());
        let Ok(mut stream) = Stream::open(&api.header("Last-Event-ID", &cursor), path) else {
            run.pause(&mut rng, 50);
            continue;
        };
        let opening = start..Instant::now();
        let mut connection =
            Connection { name, opening, cursor: cursor.clone(), frames: Vec::new() };
        if run.is_writing() {
            let most = 1 << rng.u32(6..26);
            stream.cut_after(rng.usize(0..most));
        }
        let mut frames_before_stall = rng.usize(1..300);
        while run.end_of(feed) != Some(&cursor)
            && let Some(frame) = stream.try_frame()
        {
            // Few random cuts fall inside a small transaction, so some are aimed there.
            if is_inside_transaction(&connection.frames, &frame) && rng.u32(0..8) == 0 {
                break;
            }
            let is_idle = frame.comment.as_deref() == Some("keepalive");
            frames_before_stall -= 1;
            if frames_before_stall == 0 {
                frames_before_stall = rng.usize(1..8000);
                run.pause(&mut rng, if run.is_writing() { 1000 } else { 1 });
            }
            cursor = frame.id.clone().unwrap_or(cursor);
            on_frame(name, &frame);
            connection.frames.push(frame);
            run.check_deadline();
            // If another tenant took the name just as it connected, no later rename will end this.
            if is_idle && !run.is_writing() && feed.name(run).is_some_and(|now| now != name) {
                break;
            }
        }
        sightings::count(run, &recording, &connection);
        recording.push(connection);
    }
    recording
}

/// Whether `next` is the second event since a commit frame.
fn is_inside_transaction(frames: &[Frame], next: &Frame) -> bool {
    let is_event = |frame: &Frame| frame.id.is_some() && !frame.is_marker();
    matches!(frames, [.., commit, first] if commit_seq(commit).is_some() && is_event(first) && is_event(next))
}

/// Resumes with only the seq of a cursor that a restore has lost, and reads the first id.
pub fn resume_with_bare_seq(run: &Run, name: &'static str, cursor: &str) -> Recording {
    let start = Instant::now();
    let mut stream = run.nodes[0].ns(name).resume_from(&seq_of_cursor(cursor).to_string());
    let opening = start..Instant::now();
    let first = std::iter::repeat_with(|| stream.frame()).find(|frame| frame.id.is_some());
    run.tally.add(Happening::ResumedWithLostBareSeq);
    vec![Connection { name, opening, cursor: cursor.into(), frames: Vec::from_iter(first) }]
}

/// The seq in a commit frame.
pub fn commit_seq(frame: &Frame) -> Option<u64> {
    let data = frame.data.as_ref().filter(|_| frame.event.as_deref() == Some("commit"))?;
    Some(seq(&serde_json::from_str(data).unwrap()))
}
