//! The audit log and the answers to writes agree. This also vouches for the truth.

use std::collections::{HashMap, HashSet};

use super::names::Names;
use super::{Verdict, require};
use crate::robustness::timeline::Timeline;
use crate::robustness::truth::Truth;
use crate::robustness::writer::{Outcome, Write};
use crate::support::*;

/// Each transaction is whole, is there once, and was written under the name that its writer used.
pub fn check_events(truth: &Truth, writes: &HashMap<String, Write>) -> Verdict {
    for (history, events) in &truth.histories {
        let skips = events.iter().filter(|event| event.credential.is_none()).count();
        require(skips <= history.era, || format!("the seqs of {history:?} skip with no restore"))?;
        let mut known = HashSet::new();
        for last in events.iter().filter(|event| event.seq == event.commit) {
            let Some(credential) = &last.credential else { continue };
            let write = &writes[credential];
            let fault = |rule: &str| format!("{rule}: {last:?} of {write:?}");
            require(known.insert(credential), || fault("a transaction is split or repeated"))?;
            require(last.name == write.name, || fault("isolated: a write changed names"))?;
            match &write.outcome {
                Outcome::Acknowledged { cursor, .. } => {
                    require(seq_of_cursor(cursor) == last.seq, || {
                        fault("the answer has another seq")
                    })?;
                }
                Outcome::Refused => return Err(fault("a refused write took effect")),
                Outcome::InDoubt => {}
            }
        }
    }
    Ok(())
}

/// Each acknowledged write is in the history of the tenant that had the name.
pub fn check_answers(
    truth: &Truth,
    writes: &HashMap<String, Write>,
    timeline: &Timeline,
    names: &Names,
) -> Verdict {
    for (credential, write) in writes {
        let Outcome::Acknowledged { cursor, created } = &write.outcome else { continue };
        let place = timeline.place(cursor);
        names.check(write.name, &write.during, place)?;
        let events = truth.between(place.seq.saturating_sub(created.len() as u64), place);
        let own = events.iter().filter(|event| event.credential.as_ref() == Some(credential));
        let is_stored = place.seq <= truth.head(place.history)
            && own.map(|event| &event.content["id"]).eq(created);
        require(is_stored, || format!("durable first: {place:?} lacks {write:?}"))?;
    }
    Ok(())
}
