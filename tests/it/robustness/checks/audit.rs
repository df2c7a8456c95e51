//! The audit log has each event once, local or from a peer, and its readers get them in order.
//! `logs` has the log at the end of each era.

use std::collections::{HashMap, HashSet};

use super::{Verdict, require};
use crate::support::*;

pub fn check_unique(log: &[Value]) -> Verdict {
    let mut known = HashSet::new();
    log.iter().try_for_each(|event| {
        require(known.insert(event["log_id"].as_str()), || format!("stored twice: {event}"))
    })
}

/// A restore keeps what the backup had, and goes on above every seq that was given out.
pub fn check_restores(logs: &[Vec<Value>], backed_up_seqs: &[u64]) -> Verdict {
    let mut highest = 0;
    for ([old, new], backed_up) in logs.array_windows().zip(backed_up_seqs) {
        highest = old.last().map_or(0, seq).max(highest);
        let kept = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        if let Some(lost) = old.get(kept).filter(|lost| seq(lost) <= *backed_up) {
            return Err(format!("the backup lacks {lost}"));
        }
        if let Some(next) = new.get(kept).filter(|next| seq(next) <= highest) {
            return Err(format!("a seq is used again by {next}"));
        }
    }
    Ok(())
}

pub fn check_receipts(logs: &[Vec<Value>], receipts: &[Value]) -> Verdict {
    let mut seqs = HashMap::<_, Vec<_>>::new();
    for event in logs.iter().flatten() {
        seqs.entry(event["log_id"].as_str()).or_default().push(seq(event));
    }
    receipts.iter().try_for_each(|receipt| {
        let stored = seqs.get(&receipt["log_id"].as_str());
        let is_stored = stored
            .is_some_and(|seqs| receipt["seq"].as_u64().is_none_or(|seq| seqs.contains(&seq)));
        require(is_stored, || format!("durable first: no log has {receipt}"))
    })
}

/// There is no resync here. A reader may miss only events that a restore has lost.
pub fn check_stream<'a>(
    logs: &[Vec<Value>],
    wants: impl Fn(&Value) -> bool,
    frames: impl IntoIterator<Item = &'a Frame>,
) -> Verdict {
    let mut at = 0;
    for frame in frames {
        let Some(to) = frame.id.as_deref().map(seq_of_cursor) else { continue };
        let broken = |guarantee: &str| Err(format!("{guarantee}: {frame:?} at {at}"));
        let event = frame.json();
        if to < at || (to == at && event.is_some()) {
            return broken("ordered and unique");
        }
        // Seqs rise from era to era, so the first log that gets this far is the one that it is
        // from.
        let Some(log) = logs.iter().find(|log| log.last().map_or(0, seq) >= to) else {
            return broken("durable first");
        };
        let count = |through| log.partition_point(|event| seq(event) <= through);
        let mut due = log[count(at)..count(to)].iter().filter(|event| wants(event));
        match (due.next(), &event) {
            (Some(due), _) if seq(due) < to || event.is_none() => {
                return broken(&format!("complete: it skips {due}"));
            }
            (due, event) if due != event.as_ref() => {
                return broken(&format!("the event is {due:?}"));
            }
            _ => at = to,
        }
    }
    Ok(())
}
