//! Matches a query for the first time, from the start that reaches least.

use std::sync::Arc;

use super::effort::{Effort, Interruption};
use super::matcher::{Matcher, Work};
use super::plan::{Plan, each_class};
use super::selection::Selection;
use super::start::{Probe, Start};
use crate::graph::Graph;
use crate::graph::index::{Indexes, Shape};
use crate::views::query::{Pattern, Query};

/// Each start is tried with the first of these limits on its steps, then each with the second, and
/// so on. A start's own elements say too little: the one vertex that an id names may be a hub.
const TRIAL_STEPS: [usize; 4] = [1 << 9, 1 << 12, 1 << 15, 1 << 18];

pub fn open(
    query: &Query,
    graph: &Graph,
    indexes: &Indexes,
    effort: &mut Effort,
) -> Result<Selection, Interruption> {
    let mut selection = Selection { matchers: Vec::new() };
    let may_wait = !effort.is_limited();
    for pattern in &query.patterns {
        effort.other_bytes = selection.bytes();
        let mut opening = Opening { pattern, indexes, may_wait, work: Work { graph, effort } };
        selection.matchers.extend(opening.run_cheapest()?);
    }
    Ok(selection)
}

struct Opening<'a, 'e> {
    pattern: &'a Pattern,
    indexes: &'a Indexes,
    /// Whether it may take the time to build an index.
    may_wait: bool,
    work: Work<'a, 'e>,
}

impl Opening<'_, '_> {
    fn run_cheapest(&mut self) -> Result<Vec<Matcher>, Interruption> {
        let starts = Start::choices(self.pattern);
        let trials = TRIAL_STEPS.iter().flat_map(|steps| starts.iter().map(move |it| (*steps, it)));
        for (steps, start) in trials.filter(|_| starts.len() > 1) {
            let spared =
                self.work.effort.steps_left.checked_sub(steps).ok_or(Interruption::OutOfSteps)?;
            self.work.effort.steps_left = steps;
            let outcome = self.run(start);
            self.work.effort.steps_left += spared;
            match outcome {
                Err(Interruption::OutOfSteps | Interruption::Refused(_)) if self.may_wait => {}
                outcome => return outcome,
            }
        }
        self.run(&starts[0])
    }

    fn run(&mut self, start: &Start) -> Result<Vec<Matcher>, Interruption> {
        let plans = Plan::all_of(self.pattern, start);
        let matcher = |plan| {
            let mut matcher = Matcher::new(Arc::new(plan));
            self.seed(&mut matcher, &start.probe)?;
            matcher.settle(&mut self.work).map(|()| matcher)
        };
        plans.into_iter().map(matcher).collect()
    }

    fn seed(&mut self, matcher: &mut Matcher, probe: &Probe) -> Result<(), Interruption> {
        let (graph, work) = (self.work.graph, &mut self.work);
        let (keys, fingerprints, classes) = match probe {
            Probe::Ids(ids) => return ids.iter().try_for_each(|id| matcher.seed(*id, work)),
            Probe::Index { keys, fingerprints, classes } => (keys, fingerprints, classes),
        };
        let shape = Shape::of_keys(keys.clone());
        let index = match (keys.is_empty() && classes.is_none(), self.may_wait) {
            (true, _) => None,
            (false, true) => Some(self.indexes.get(&shape, graph)),
            (false, false) => {
                Some(self.indexes.get_briefly(&shape, graph).ok_or(Interruption::OutOfSteps)?)
            }
        };
        let Some(index) = index else {
            return graph.elements().try_for_each(|(id, element)| matcher.offer(id, element, work));
        };
        for (fingerprint, class) in
            fingerprints.iter().flat_map(|it| each_class(classes).map(|class| (*it, class)))
        {
            work.effort.spend(1, || matcher.bytes())?;
            index.find(fingerprint, class).try_for_each(|id| matcher.seed(id, work))?;
        }
        Ok(())
    }
}
