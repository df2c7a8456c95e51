//! Counts a namespace's open view streams, in all and for each subject of view tokens.

use std::sync::Arc;

use foldhash::HashMap;
use graphfeed_actors::Closing;
use graphfeed_actors::graph::Text;
use parking_lot::Mutex;

use crate::limits;
use crate::problem::{Problem, Result};

#[derive(Default)]
pub struct Seats(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    all: usize,
    by_subject: HashMap<Text, usize>,
}

/// One stream's place within the limits, until this is dropped.
pub struct Seat {
    seats: Arc<Seats>,
    subject: Option<Text>,
}

impl Seats {
    pub fn take(self: &Arc<Self>, limit: usize, subject: Option<Text>) -> Result<Seat> {
        let refuse = |detail| Problem { detail, ..Closing::SUBSCRIBER_LIMIT.into() };
        let mut taken = self.0.lock();
        if taken.all >= limit {
            return Err(refuse(format!(
                "The namespace has the {limit} open views that ViewStreams allows."
            )));
        }
        if let Some(subject) = &subject {
            let own = taken.by_subject.entry(subject.clone()).or_default();
            if *own == limits::VIEW_STREAMS_PER_SUBJECT {
                return Err(refuse(format!(
                    "This view token's `sub` has {own} open views, which is the limit."
                )));
            }
            *own += 1;
        }
        taken.all += 1;
        Ok(Seat { seats: self.clone(), subject })
    }

    pub fn count(&self) -> usize {
        self.0.lock().all
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.seats.0.lock();
        taken.all -= 1;
        if let Some(subject) = &self.subject
            && let Some(own) = taken.by_subject.get_mut(subject)
        {
            *own -= 1;
            if *own == 0 {
                taken.by_subject.remove(subject);
            }
        }
    }
}
