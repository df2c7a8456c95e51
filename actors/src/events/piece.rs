//! Frames that are ready to be written.

use std::sync::Arc;

use bytes::Bytes;

use super::meter::Meter;
use super::scale::Block;
use super::segment::OVERHEAD_BYTES;
use crate::{Entry, Seq};

/// A shorter copy is charged only if it has to wait, so that a quick delivery costs no more.
const CHARGED_AT_ONCE_BYTES: usize = 4 << 10;

/// Whole frames, for one write.
#[derive(Clone)]
pub(crate) struct Piece {
    pub bytes: Bytes,
    pub events: usize,
    pub last: Seq,
}

/// What a piece's bytes keep alive.
pub(super) enum Backing {
    /// All the frames of a segment.
    Frames(Block),
    /// A copy, with this capacity.
    Copy(usize),
}

/// A piece that was rendered once for many mailboxes.
#[derive(Clone)]
pub(super) struct Prepared {
    pub piece: Piece,
    pub first: Seq,
    pub block: Block,
    /// Whether the block is charged to the meter, and isn't much larger than the piece.
    is_settled: bool,
}

impl Prepared {
    pub fn new<E>(
        mut piece: Piece,
        backing: Backing,
        first: &Entry<E>,
        meter: &Arc<Meter>,
    ) -> Self {
        let (block, is_settled) = match backing {
            Backing::Frames(block) => {
                (block, block.bytes <= 2 * (piece.bytes.len() + OVERHEAD_BYTES))
            }
            Backing::Copy(bytes) => {
                let is_charged = bytes >= CHARGED_AT_ONCE_BYTES;
                if is_charged {
                    piece.bytes = meter.charge(bytes).attach(piece.bytes);
                }
                let address = piece.bytes.as_ptr().addr();
                (Block { address, bytes, commit: first.commit }, is_charged)
            }
        };
        Self { piece, first: first.seq, block, is_settled }
    }

    /// Makes the piece fit for a long wait: it then pins about its own size, and counts as held.
    pub fn settle(&mut self, meter: &Arc<Meter>) {
        if !std::mem::replace(&mut self.is_settled, true) {
            let copy = self.piece.bytes.to_vec();
            self.block.address = copy.as_ptr().addr();
            self.block.bytes = copy.len() + OVERHEAD_BYTES;
            self.piece.bytes = meter.charge(self.block.bytes).attach(copy);
        }
    }
}
