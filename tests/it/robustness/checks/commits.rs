//! With `commits=true`, a commit frame ends each transaction that the reader has a part of.

use super::seen::{Seen, opens_a_gap};
use super::{Verdict, require};
use crate::robustness::timeline::Place;
use crate::robustness::truth::Truth;
use crate::support::*;

pub fn check(
    truth: &Truth,
    wants: impl Fn(&Value) -> bool,
    mut at: Place,
    seen: &[Seen],
) -> Verdict {
    let end_of = |place| truth.event(place).map(|event| event.commit);
    // The end of the transaction whose commit frame is still to come.
    let mut due = None;
    for (index, observation) in seen.iter().enumerate() {
        let broken = |rule: &str| {
            Err(format!(
                "{rule}: {observation:?} at {at:?}, with {due:?} due (observation {index})"
            ))
        };
        let to = match observation {
            // A cut may have taken the commit frame, so it is due again.
            Seen::Connect => {
                due = end_of(at);
                continue;
            }
            Seen::Commit(seq) => {
                if due != Some(*seq) {
                    return broken("a commit frame that ends no open transaction");
                }
                let rest = truth.between(at.seq, Place { seq: *seq, ..at });
                if rest.iter().any(|event| wants(&event.content)) {
                    return broken("a commit frame for half a transaction");
                }
                due = None;
                continue;
            }
            Seen::Event(to, _) | Seen::Gap { to, .. } | Seen::Marker(to) => *to,
        };
        let is_missing = match observation {
            Seen::Marker(_) => due.is_some_and(|end| end <= to.seq),
            Seen::Event(..) if !opens_a_gap(&seen[index..]) => due.is_some_and(|end| end < to.seq),
            // A gap takes the commit frame along with the rest of the transaction, if it has a
            // rest.
            _ => due == Some(at.seq) && !matches!(seen[index - 1], Seen::Connect),
        };
        if is_missing {
            return broken("a commit frame is missing");
        }
        match observation {
            Seen::Gap { .. } if end_of(to).is_some_and(|end| end != to.seq) => {
                return broken("a gap that ends inside a transaction");
            }
            Seen::Gap { .. } => due = Some(to.seq),
            Seen::Event(..) => due = end_of(to),
            _ => {}
        }
        at = to;
    }
    Ok(())
}

pub fn check_none(seen: &[Seen]) -> Verdict {
    let has_one = seen.iter().any(|observation| matches!(observation, Seen::Commit(_)));
    require(!has_one, || "a commit frame that was not asked for".into())
}
