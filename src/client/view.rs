//! What a follower of a view gets: whole updates, however many frames each one took.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::element::Element;
use super::error::Error;
use super::follow::{Frame, Reader};

/// An item of [`Client::follow_view`](super::Client::follow_view).
#[derive(Debug)]
#[non_exhaustive]
pub enum ViewUpdate {
    /// A whole update, for [`ViewCopy::apply`](super::ViewCopy::apply).
    Changed(Delta),
    /// The server has accepted a connection. If the view changed meanwhile, an update follows.
    Connected,
    /// There is no connection, and the next try follows after the pause. The copy stays as it was
    /// at its `seq`.
    Interrupted { cause: Error, pause: Duration },
}

/// Takes a copy of a view from one commit to a later one. It serializes as the server's frames do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Delta {
    /// The copy is then the view as it was at this position of the graph feed.
    pub seq: u64,
    /// Whether the copy must be emptied first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reset: bool,
    /// The ids of the elements that have left.
    pub remove: Vec<i32>,
    /// The elements that have entered or changed. They are put after the removals.
    pub put: Vec<Element>,
}

/// The `data:` of one frame of a view.
#[derive(Deserialize)]
pub struct ViewFrame<E> {
    pub seq: u64,
    #[serde(default)]
    pub reset: bool,
    pub remove: Vec<i32>,
    pub put: Vec<E>,
    #[serde(default)]
    pub more: bool,
}

#[derive(Default)]
pub struct ViewReader {
    /// The frames so far of an update that has more.
    unfinished: Option<Delta>,
}

impl Reader for ViewReader {
    type Update = ViewUpdate;

    fn connected(&mut self) -> Option<ViewUpdate> {
        Some(ViewUpdate::Connected)
    }

    fn read(&mut self, frame: Frame) -> Result<Option<ViewUpdate>, Error> {
        let Some(data) = frame.data else { return Ok(None) };
        let ViewFrame { seq, reset, remove, put, more } =
            serde_json::from_str(&data).map_err(Error::connection)?;
        let mut delta = Delta { seq, reset, remove, put };
        if let Some(earlier) = self.unfinished.take().filter(|_| !reset) {
            delta = earlier.followed_by(delta);
        }
        if more {
            self.unfinished = Some(delta);
            return Ok(None);
        }
        Ok(Some(ViewUpdate::Changed(delta)))
    }

    /// The stream resumes from the last whole update, so half of one is of no use.
    fn interrupted(&mut self, cause: Error, pause: Duration) -> ViewUpdate {
        self.unfinished = None;
        ViewUpdate::Interrupted { cause, pause }
    }
}

impl Delta {
    fn followed_by(mut self, later: Self) -> Self {
        if !later.remove.is_empty() {
            let removed = HashSet::<_>::from_iter(&later.remove);
            self.put.retain(|element| !removed.contains(&element.id()));
        }
        self.remove.extend(later.remove);
        self.put.extend(later.put);
        Self { seq: later.seq, ..self }
    }
}
