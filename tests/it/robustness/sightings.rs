//! Tallies the disturbances that a reader has really met. It judges nothing.

use super::peer::{PULLED, PUSHED};
use super::reader::{Connection, commit_seq};
use super::run::Run;
use super::tally::Happening::*;
use super::truth::SHORTEST_SKIP;
use crate::support::*;

pub fn count(run: &Run, earlier: &[Connection], connection: &Connection) {
    if connection.name.is_empty() {
        count_audit_frames(run, connection);
    } else {
        count_graph_frames(run, connection);
        count_graph_resume(run, earlier, connection);
    }
}

fn count_audit_frames(run: &Run, Connection { cursor, frames, .. }: &Connection) {
    let last_id = frames.iter().rev().find_map(|frame| frame.id.as_ref());
    if last_id.is_some_and(|id| seq_of_cursor(id) > seq_of_cursor(cursor) + SHORTEST_SKIP) {
        run.tally.add(AuditResumedAfterRestore);
    }
    let live = frames.iter().skip_while(|frame| frame.comment.as_deref() != Some("live"));
    for data in live.filter_map(|frame| frame.data.as_ref()) {
        if data.contains(PULLED) {
            run.tally.add(PulledEventCameLive);
        } else if data.contains(PUSHED) {
            run.tally.add(PushedEventCameLive);
        }
    }
}

fn count_graph_frames(run: &Run, connection: &Connection) {
    for frame in connection.frames.iter().filter(|frame| !frame.is_marker()) {
        match (frame.event.as_deref(), frame.data.as_deref()) {
            (Some("commit"), _) => run.tally.add(CommitFrame),
            (Some("resync"), Some(data)) if data.contains("overflow") => run.tally.add(Overflow),
            (Some("resync"), Some(data)) if data.contains("seekOutOfRange") => {
                run.tally.add(OutOfRange)
            }
            _ if frame.id.is_some() => run.tally.add(Event),
            _ => {}
        }
    }
}

fn count_graph_resume(run: &Run, earlier: &[Connection], connection: &Connection) {
    let Connection { name, cursor, frames, .. } = connection;
    let is_resync = |frame: &Frame| frame.event.as_deref() == Some("resync");
    let first_commit = frames.iter().take_while(|frame| !is_resync(frame)).find_map(commit_seq);
    if first_commit.is_some_and(|end| (1..end).contains(&seq_of_cursor(cursor))) {
        run.tally.add(ResumedInsideTransaction);
    }

    let timeline = run.timeline.lock();
    let Some(first) = frames.iter().find(|frame| frame.id.is_some()) else { return };
    let places = [cursor, first.id.as_ref().unwrap()].map(|cursor| timeline.try_place(cursor));
    let [Some(from), Some(to)] = places else { return };
    if from.history.tenant != to.history.tenant {
        run.tally.add(ResumedOnAnotherTenant);
    } else if from.history != to.history {
        if first.json().is_some_and(|event| event["idsVoid"] == true) {
            run.tally.add(ResumedWithLostCursor);
        }
    } else if earlier.last().is_some_and(|last| last.name != *name) && !is_resync(first) {
        run.tally.add(ResumedUnderNewName);
    }
}
