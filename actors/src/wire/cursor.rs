//! Positions in a feed.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
use uuid::Uuid;

/// Names one run of a feed, so that a position from another run is recognised as such.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Epoch(Uuid);

impl Epoch {
    /// For a feed whose positions are bare seqs.
    pub const NONE: Self = Self(Uuid::nil());

    /// An epoch that no feed has had.
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }

    pub(crate) fn encode(self, buffer: &mut [u8]) -> &str {
        self.0.hyphenated().encode_lower(buffer)
    }
}

impl From<Uuid> for Epoch {
    fn from(id: Uuid) -> Self {
        Self(id)
    }
}

impl From<Epoch> for Uuid {
    fn from(epoch: Epoch) -> Self {
        epoch.0
    }
}

impl fmt::Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An event's number, in commit order. The first event is 1, so 0 is the position before it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Seq(pub u64);

impl Seq {
    /// The position `events` later.
    pub fn plus(self, events: usize) -> Self {
        Self(self.0.saturating_add(events as u64))
    }

    /// The position `events` earlier, or 0.
    pub fn minus(self, events: usize) -> Self {
        Self(self.0.saturating_sub(events as u64))
    }

    /// How many events this position is past `earlier`.
    pub fn ahead_of(self, earlier: Seq) -> usize {
        self.0.saturating_sub(earlier.0) as usize
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Seq {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        // The wire format is an int64, and `parse` alone would also take a sign.
        match text.parse::<i64>() {
            Ok(seq) if text.bytes().all(|byte| byte.is_ascii_digit()) => Ok(Self(seq as u64)),
            _ => Err(InvalidCursor::Seq(text.to_owned())),
        }
    }
}

/// An exact position, written `<epoch>:<seq>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The run of the feed.
    pub epoch: Epoch,
    /// The last event before the position.
    pub seq: Seq,
}

impl Cursor {
    /// For `#[serde(serialize_with)]`: the cursor as clients pass it back.
    pub fn serialize_as_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.epoch, self.seq)
    }
}

/// Where a client asks to resume: a whole [`Cursor`], or a bare seq, which has no epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Since {
    /// Absent for a bare seq.
    pub epoch: Option<Epoch>,
    /// The last event that the client has.
    pub seq: Seq,
}

impl From<Cursor> for Since {
    fn from(cursor: Cursor) -> Self {
        Self { epoch: Some(cursor.epoch), seq: cursor.seq }
    }
}

impl From<Seq> for Since {
    fn from(seq: Seq) -> Self {
        Self { epoch: None, seq }
    }
}

impl FromStr for Since {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let Some((epoch, seq)) = text.split_once(':') else {
            return text.parse::<Seq>().map(Self::from);
        };
        let epoch = Uuid::try_parse(epoch).map_err(|_| InvalidCursor::Epoch(epoch.to_owned()))?;
        Ok(Self { epoch: Some(Epoch(epoch)), seq: seq.parse()? })
    }
}

/// Why a text is not a valid position.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidCursor {
    /// The part before the colon.
    #[error("{0:?} is not an epoch (a GUID)")]
    Epoch(String),
    /// The part after the colon, or the whole of a bare seq.
    #[error("{0:?} is not a sequence number")]
    Seq(String),
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn malformed_positions_are_refused() {
        let epoch = Epoch::random();
        let with_epoch = ["", "-1", "1:2", "x"].map(|seq| format!("{epoch}:{seq}"));
        let bare = ["", "-1", "+1", "1.5", " 1", "9223372036854775808", "abc:1", ":1"];
        for text in bare.into_iter().chain(with_epoch.iter().map(String::as_str)) {
            assert!(text.parse::<Since>().is_err(), "{text:?}");
        }
    }

    proptest! {
        #[test]
        fn a_printed_cursor_parses_back(seq in 0..=i64::MAX as u64) {
            let cursor = Cursor { epoch: Epoch::random(), seq: Seq(seq) };
            prop_assert_eq!(cursor.to_string().parse(), Ok(Since::from(cursor)));
            prop_assert_eq!(seq.to_string().parse(), Ok(Since::from(Seq(seq))));
        }

        #[test]
        fn accepted_text_ends_in_its_seq(text in "[0-9a-f:+ é-]{0,40}") {
            if let Ok(since) = text.parse::<Since>() {
                prop_assert!(text.ends_with(&since.seq.to_string()));
            }
        }
    }
}
