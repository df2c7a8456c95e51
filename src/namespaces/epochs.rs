//! The epochs that one history has run under.

use graphfeed_actors::{Cursor, Epoch, Seq};
use serde::{Deserialize, Serialize};

/// A cursor from further back gets a resync.
const REMEMBERED: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Epochs {
    pub current: Epoch,
    /// Each with its last seq, oldest first.
    pub earlier: Vec<Cursor>,
}

impl Epochs {
    pub fn first() -> Self {
        Self { current: Epoch::random(), earlier: Vec::new() }
    }

    /// Ends the current epoch at `head`, and starts another.
    pub fn advance(&mut self, head: Seq) {
        if self.earlier.len() == REMEMBERED {
            self.earlier.remove(0);
        }
        let epoch = std::mem::replace(&mut self.current, Epoch::random());
        self.earlier.push(Cursor { epoch, seq: head });
    }
}
