//! The epochs that a namespace has run under. A server that starts begins a new one, so that a
//! cursor from before the start can be recognised.

use graphfeed_actors::{Cursor, Epoch, Seq};

use super::Definition;
use crate::namespaces::journal::stored;
use crate::storage::catalog::{self, Edit, Entry};
use crate::storage::{Result, Statement, Store, decode, encode, logs};

/// A cursor from further back gets a resync.
const REMEMBERED: usize = 64;

#[derive(Clone)]
pub struct Epochs {
    pub current: Epoch,
    /// Each with its last seq, oldest first.
    pub earlier: Vec<Cursor>,
}

impl Epochs {
    pub fn first() -> Self {
        Self { current: Epoch::random(), earlier: Vec::new() }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let stored::Epochs { current, earlier } = decode(bytes)?;
        let end = |(epoch, seq)| Cursor { epoch: Epoch::from(epoch), seq: Seq(seq) };
        Ok(Self { current: current.into(), earlier: earlier.into_iter().map(end).collect() })
    }

    pub fn encode(&self) -> Vec<u8> {
        let earlier = self.earlier.iter().map(|end| (end.epoch.into(), end.seq.0));
        encode(&stored::Epochs { current: self.current.into(), earlier: earlier.collect() })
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

/// The statements that start a new epoch for each namespace. They also clear away what a crash
/// left of transactions that never committed. `watermark` is given if commits may have been lost.
pub async fn new_epochs(store: &Store, watermark: Option<Seq>) -> Result<Vec<Statement>> {
    let catalog = store.catalog_changes(0).await?;
    let mut edit = Edit::after(catalog.version);
    for Entry { log, epochs, definition, head, .. } in catalog.entries {
        let head = head.point;
        let mut epochs = Epochs::decode(&epochs)?;
        epochs.advance(head.seq);
        edit.statements
            .extend([catalog::set_epochs(log, epochs.encode()), logs::discard_after(log, head)]);
        if let Some(watermark) = watermark {
            let mut definition = Definition::parse(&definition)?;
            definition.note_restore(head.seq, watermark);
            edit.redefine(log, definition.to_json());
        }
    }
    Ok(edit.statements)
}
