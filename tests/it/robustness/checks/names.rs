//! A request reaches the tenant that has the name at that time, and none of that tenant's writes
//! from after it gave the name up.

use std::ops::Range;
use std::time::Instant;

use super::{Verdict, require};
use crate::robustness::timeline::{Place, Tenure};
use crate::robustness::truth::Truth;

/// Each tenure, with the seq of the first later event that was written under another name.
pub struct Names(Vec<(Tenure, Option<u64>)>);

impl Names {
    pub fn new(tenures: &[Tenure], truth: &Truth) -> Self {
        let first_foreign_seq = |Tenure { name, head, .. }: &Tenure| {
            let later = truth.between(head.seq, Place { seq: u64::MAX, ..*head });
            later.iter().find(|event| event.name != *name).map(|event| event.seq)
        };
        Self(tenures.iter().map(|tenure| (tenure.clone(), first_foreign_seq(tenure))).collect())
    }

    /// `place` is the furthest that a request for `name` got.
    pub fn check(&self, name: &str, during: &Range<Instant>, place: Place) -> Verdict {
        let is_possible = |tenure: &Tenure| {
            (tenure.name, tenure.head.history) == (name, place.history)
                && tenure.from <= during.end
                && tenure.until.is_none_or(|until| until >= during.start)
        };
        let Some((_, foreign)) = self.0.iter().rfind(|(tenure, _)| is_possible(tenure)) else {
            return Err(format!("isolated: {name} gave {place:?}, which had another name then"));
        };
        require(foreign.is_none_or(|foreign| place.seq < foreign), || {
            format!("isolated: {name} gave {place:?}, which was renamed before seq {foreign:?}")
        })
    }
}
