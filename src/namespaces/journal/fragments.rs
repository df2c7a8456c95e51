//! Cuts a very large mutation into fragments, and joins those again.
//!
//! One value can be 32 MiB. Written as one record, it would hold up every other tenant's commit.

use super::stored;
use crate::graph::Mutation;
use crate::storage::{Result, decode, encode};

/// A record is closed once it reaches this weight, so that another tenant's commit never waits long
/// behind it. Its last mutation may weigh up to twice as much; a heavier one is cut into fragments.
pub const RECORD_WEIGHT: usize = 256 << 10;

/// The encoded form of a mutation that needs fragments.
pub struct Oversized(Vec<u8>);

/// Reads mutations in their order, over any number of records.
#[derive(Default)]
pub struct Joiner(Vec<u8>);

impl Oversized {
    /// `None` if the mutation fits in a record.
    pub fn of(mutation: &Mutation, weight: usize) -> Option<Self> {
        (weight > 2 * RECORD_WEIGHT).then(|| Self(encode(&stored::Mutation::from(mutation))))
    }

    /// Each one fills a record.
    pub fn fragments(&self) -> impl Iterator<Item = stored::Mutation<'_>> {
        let count = self.0.len().div_ceil(RECORD_WEIGHT);
        let chunks = self.0.chunks(RECORD_WEIGHT).zip(1..);
        chunks.map(move |(bytes, number)| stored::Mutation::Fragment {
            bytes,
            is_last: number == count,
        })
    }
}

impl Joiner {
    pub fn is_joining(&self) -> bool {
        !self.0.is_empty()
    }

    /// `None` for a fragment that isn't the last of its mutation.
    pub fn read(&mut self, mutation: stored::Mutation<'_>) -> Result<Option<Mutation>> {
        let stored::Mutation::Fragment { bytes, is_last } = mutation else {
            return mutation.try_into().map(Some);
        };
        self.0.extend_from_slice(bytes);
        if !is_last {
            return Ok(None);
        }
        decode::<stored::Mutation>(&std::mem::take(&mut self.0))?.try_into().map(Some)
    }
}
