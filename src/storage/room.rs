//! Keeps the data that grows without a bound from taking the last of the disk.

use super::Store;
use super::database::Space;
use crate::problem::{Problem, Result};

/// The disk space that is kept for graph writes. On a small disk, an eighth is kept instead.
const KEPT_BYTES: u64 = 256 << 20;

/// Data that only ever piles up.
#[derive(Clone, Copy)]
pub enum Growth {
    AuditEvents,
    Checkpoint,
    /// The audit events of graph writes. They may use half of the space that is kept.
    AuditedWrite,
}

impl Store {
    /// Refuses `bytes` more of such data if they would leave too little for everything else.
    pub fn check_room(&self, growth: Growth, bytes: usize) -> Result<()> {
        let Some(Space { total, available, is_memory }) = self.database().space() else {
            return Ok(());
        };
        let kept = KEPT_BYTES.min(total / 8);
        let (what, kept) = match growth {
            Growth::AuditEvents => ("audit events", kept),
            Growth::Checkpoint => ("checkpoints", kept),
            Growth::AuditedWrite => ("audited writes, other than removals", kept / 2),
        };
        if available >= kept + bytes as u64 {
            return Ok(());
        }
        let detail = match is_memory {
            true => format!("A Volatile server has used its quarter of MemoryMiB for {what}."),
            false => format!(
                "The disk is nearly full, and takes no more {what}. Its last {} MiB are kept for \
                 the graphs.",
                kept.div_ceil(1 << 20)
            ),
        };
        Err(Problem::new(507, "Storage full", detail).passing())
    }

    /// The memory that a database in memory takes.
    pub fn bytes_in_memory(&self) -> usize {
        let space = self.database().space().filter(|space| space.is_memory);
        space.map_or(0, |space| (space.total - space.available) as usize)
    }
}
