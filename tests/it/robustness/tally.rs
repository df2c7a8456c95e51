//! Counts what has happened, so that a run can't pass by leaving something out.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;

use super::disturber::Disturbance;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Happening {
    Disturbed(Disturbance),
    WriteAcknowledged,
    RetriedWithoutAnswer,
    RepeatedAfterKill,
    IncrementLostRace,
    RenamedDuringPause,
    Event,
    Overflow,
    OutOfRange,
    CommitFrame,
    ResumedInsideTransaction,
    ResumedUnderNewName,
    ResumedOnAnotherTenant,
    ResumedWithLostCursor,
    ResumedWithLostBareSeq,
    AuditResumedAfterRestore,
    PulledEventCameLive,
    PushedEventCameLive,
    ViewChanged,
    ViewOpenedWithReset,
    ViewResetWhileOpen,
    ViewResumedWithoutReset,
    ViewResumedInsideUpdate,
}

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<Happening, usize>>);

impl Tally {
    pub fn add(&self, happening: Happening) {
        *self.0.lock().entry(happening).or_default() += 1;
    }

    pub fn count(&self, happening: Happening) -> usize {
        self.0.lock().get(&happening).copied().unwrap_or_default()
    }

    /// What every run must have, and this one lacks so far. Gaps aren't among it, as a long
    /// history can spare the readers them.
    pub fn missing(&self, is_cluster: bool) -> Vec<Happening> {
        use Happening::*;
        let effects = [
            RetriedWithoutAnswer,
            RepeatedAfterKill,
            IncrementLostRace,
            Event,
            CommitFrame,
            ResumedInsideTransaction,
            ResumedUnderNewName,
            ResumedOnAnotherTenant,
            ResumedWithLostCursor,
            ResumedWithLostBareSeq,
            AuditResumedAfterRestore,
            PulledEventCameLive,
            PushedEventCameLive,
            ViewChanged,
            ViewOpenedWithReset,
            ViewResetWhileOpen,
            ViewResumedWithoutReset,
            ViewResumedInsideUpdate,
        ];
        let mut required = Vec::from_iter(Disturbance::deck(is_cluster).into_iter().map(Disturbed));
        required.extend(effects.into_iter().chain(is_cluster.then_some(RenamedDuringPause)));
        required.retain(|happening| self.count(*happening) == 0);
        required
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0
            .lock()
            .iter()
            .try_for_each(|(what, count)| writeln!(formatter, "{count:>9} {what:?}"))
    }
}
