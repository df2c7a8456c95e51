//! A graph reader gets each matching event once and in order, or a resync in its place.

use super::Verdict;
use super::seen::{Seen, opens_a_gap, voids_ids};
use crate::robustness::timeline::Place;
use crate::robustness::truth::{Event, Truth};
use crate::support::*;

pub fn check(
    truth: &Truth,
    wants: impl Fn(&Value) -> bool,
    mut at: Place,
    seen: &[Seen],
) -> Verdict {
    let wants_any = |events: &[Event]| events.iter().any(|event| wants(&event.content));
    for (index, observation) in seen.iter().enumerate() {
        let broken = |guarantee: &str| {
            Err(format!("{guarantee}: {observation:?} at {at:?} (observation {index})"))
        };
        let to = match observation {
            Seen::Connect | Seen::Commit(_) => continue,
            Seen::Event(to, _) | Seen::Gap { to, .. } | Seen::Marker(to) => *to,
        };
        if to.seq > truth.head(to.history) {
            return broken("durable first");
        }
        if matches!(observation, Seen::Gap { ids_void: true, .. }) {
            if to.history == at.history {
                return broken("cursors stay valid");
            }
            at = to;
            continue;
        }
        if to.history != at.history && !truth.is_kept(at, to.history) {
            return broken("complete: another history, and no resync that voids ids");
        }
        if to.seq < at.seq || (to.seq == at.seq && matches!(observation, Seen::Event(..))) {
            return broken("ordered and unique");
        }
        let passed = truth.between(at.seq, to);
        match observation {
            Seen::Marker(_) if wants_any(passed) => return broken("truthful markers"),
            Seen::Gap { .. } if passed.iter().any(|event| voids_ids(&event.content)) => {
                return broken("a gap hides that ids are void");
            }
            Seen::Event(_, event) => {
                let real = truth.event(to).map(|real| &real.content);
                if Some(event) != real || !wants(event) {
                    return broken(&format!("the event is {real:?}, and must match the filter"));
                }
                if wants_any(&passed[..passed.len() - 1]) && !opens_a_gap(&seen[index..]) {
                    return broken("complete");
                }
            }
            _ => {}
        }
        at = to;
    }
    Ok(())
}
