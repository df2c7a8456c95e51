//! Reads a graph from JSON Lines, in Fallen-8's format or our own.

mod elements;
mod file_ids;
mod line;
mod place;
mod reader;

use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Reason};

pub use self::reader::ImportReader;
use super::{Element, Transaction};
use crate::problem::Result;

/// The property that keeps a text id, unless its line names another.
pub const ID_KEY: &str = "id";
pub const OWN_FORMAT: &str = "graphfeed-jsonl";
pub const OWN_VERSION: u32 = 1;
/// A larger import is announced by one resync.
const MOST_ANNOUNCED: usize = 100_000;

/// A checked file. An edge's ends are indexes into `vertices`.
#[derive(Clone, Default)]
pub struct Import {
    vertices: Vec<Arc<Element>>,
    edges: Vec<Arc<Element>>,
    /// The memory that the elements will take in a graph.
    bytes: usize,
}

impl Import {
    pub fn vertex_count(&self) -> usize {
        self.vertices.len()
    }

    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// A run with an unlimited budget, which is never repeated, uses the elements up. That saves a
    /// second copy of every edge.
    pub fn add_to(&mut self, transaction: &mut Transaction) -> Result<()> {
        let count = self.vertices.len() + self.edges.len();
        transaction.spend(count * 8)?;
        let Self { vertices, edges, .. } =
            if transaction.budget.is_unlimited() { std::mem::take(self) } else { self.clone() };
        transaction.steps.reserve_exact(count + 1);
        let create_all = |transaction: &mut Transaction| {
            let first = transaction.next_id()?.0;
            vertices.into_iter().try_for_each(|new| transaction.create(new).map(drop))?;
            edges.into_iter().try_for_each(|mut edge| {
                Element::move_ends(&mut edge, |index| ElementId(first + index.0));
                transaction.create_checked(edge).map(drop)
            })
        };
        if count > MOST_ANNOUNCED {
            transaction.coarse(Reason::Load, create_all)
        } else {
            create_all(transaction)
        }
    }
}
