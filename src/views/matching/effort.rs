//! Stops work that has gone on for too long, takes too much memory, or is no longer wanted.

use std::sync::Weak;

use crate::problem::Problem;
use crate::tenants::{Holding, VIEW_TOO_LARGE};

/// Memory is checked once in this many steps.
const STEPS_BETWEEN_CHECKS: usize = 1024;

/// Nothing can stop a test of one element halfway, so this bounds it.
const MOST_STEPS_AT_ONCE: usize = 1 << 24;

#[derive(Debug)]
pub enum Interruption {
    OutOfSteps,
    Abandoned,
    Refused(Problem),
}

pub struct Effort<'a> {
    /// A step is about the work of looking up one element.
    pub steps_left: usize,
    /// The memory that the view holds besides the matcher that is at work.
    pub other_bytes: usize,
    holding: &'a mut Holding,
    /// The work is abandoned once this is gone.
    client: Option<Weak<()>>,
    unchecked_steps: usize,
}

impl<'a> Effort<'a> {
    pub const UNLIMITED: usize = usize::MAX;

    pub fn new(steps_left: usize, holding: &'a mut Holding, client: Option<Weak<()>>) -> Self {
        Self { steps_left, other_bytes: 0, holding, client, unchecked_steps: 0 }
    }

    /// Whether the work must be brief, because it runs on a worker.
    pub fn is_limited(&self) -> bool {
        self.steps_left < Self::UNLIMITED / 2
    }

    /// `bytes` gives the memory of the matcher that is at work.
    pub fn spend(
        &mut self,
        steps: usize,
        bytes: impl FnOnce() -> usize,
    ) -> Result<(), Interruption> {
        if steps > MOST_STEPS_AT_ONCE {
            let detail = "Testing one element would compare more than 1 GiB of values. Use fewer terms on large values.";
            return Err(Problem::new(422, VIEW_TOO_LARGE, detail).into());
        }
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Interruption::OutOfSteps)?;
        self.unchecked_steps += steps;
        if self.unchecked_steps < STEPS_BETWEEN_CHECKS {
            return Ok(());
        }
        self.unchecked_steps = 0;
        if self.client.as_ref().is_some_and(|client| client.strong_count() == 0) {
            return Err(Interruption::Abandoned);
        }
        Ok(self.holding.resize(self.other_bytes + bytes())?)
    }
}

impl From<Problem> for Interruption {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl From<Interruption> for Problem {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Refused(problem) => problem,
            Interruption::OutOfSteps | Interruption::Abandoned => {
                Self::internal("The query was interrupted.")
            }
        }
    }
}
