//! Which history each epoch belongs to, and which history bore each name at which time.

use std::collections::HashMap;
use std::time::Instant;

use crate::support::*;

/// One tenant's events between two restores, with all that came before them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct History {
    /// The tenant's audit lane. It stays through renames, and no other tenant ever gets it.
    pub tenant: usize,
    /// How many restores came before.
    pub era: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub history: History,
    pub seq: u64,
}

/// A time in which a history bore a name. Its ends are only known to lie within requests, so it
/// runs from before the first request to after the last, and may overlap the next tenure.
#[derive(Clone)]
pub struct Tenure {
    pub name: &'static str,
    /// A head that the history had under this name.
    pub head: Place,
    pub from: Instant,
    pub until: Option<Instant>,
}

#[derive(Clone, Default)]
pub struct Timeline {
    pub era: usize,
    pub tenures: Vec<Tenure>,
    /// The first cursor of each name, where its readers start.
    pub first_cursors: HashMap<&'static str, String>,
    epochs: HashMap<String, History>,
}

impl Timeline {
    pub fn note_epoch(&mut self, cursor: &str, tenant: usize) {
        let history = History { tenant, era: self.era };
        let known = *self.epochs.entry(cursor_at(cursor, 0)).or_insert(history);
        assert_eq!(known, history, "two histories have the epoch of {cursor}");
    }

    pub fn begin_tenure(&mut self, name: &'static str, tenant: usize, cursor: &str, from: Instant) {
        self.note_epoch(cursor, tenant);
        self.first_cursors.entry(name).or_insert_with(|| cursor.into());
        self.tenures.push(Tenure { name, head: self.place(cursor), from, until: None });
    }

    pub fn end_tenure(&mut self, name: &str) {
        let tenure = self.tenures.iter_mut().rfind(|tenure| tenure.name == name);
        tenure.unwrap().until = Some(Instant::now());
    }

    /// `None` for an epoch so new that the disturber is yet to note it.
    pub fn try_place(&self, cursor: &str) -> Option<Place> {
        let history = *self.epochs.get(&cursor_at(cursor, 0))?;
        Some(Place { history, seq: seq_of_cursor(cursor) })
    }

    #[track_caller]
    pub fn place(&self, cursor: &str) -> Place {
        self.try_place(cursor).unwrap_or_else(|| panic!("no start gave the epoch of {cursor}"))
    }
}
