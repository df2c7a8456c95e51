//! One version of a graph.
//!
//! A [`Graph`] is a persistent value: a clone is free and never changes. That one property gives
//! atomic transactions, reads that never wait, and snapshots that hold up no writer.

use std::sync::Arc;

use graphfeed_actors::graph::ElementId;
use imbl::{OrdMap, OrdSet};

use super::{Direction, Element, Mutation};

/// A write to an element with many properties copies only a path through their tree.
const MOST_COPIED_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct Graph {
    pub(super) elements: OrdMap<ElementId, Arc<Element>>,
    /// Each edge twice: (vertex, direction, edge).
    adjacency: OrdSet<(ElementId, Direction, ElementId)>,
    edge_count: usize,
    /// Ids aren't used again until a trim or a clear.
    pub(super) next_id: i64,
    weight: usize,
    overhead: usize,
    replaced_bytes: usize,
}

impl Graph {
    pub fn get(&self, id: ElementId) -> Option<&Arc<Element>> {
        self.elements.get(&id)
    }

    /// In id order.
    pub fn elements_from(&self, id: ElementId) -> impl Iterator<Item = (ElementId, &Arc<Element>)> {
        self.elements.range(id..).map(|(id, element)| (*id, element))
    }

    /// Out-edges and then in-edges, each in id order. A self loop is in both.
    pub fn edges_of(&self, vertex: ElementId) -> impl Iterator<Item = (Direction, ElementId)> {
        let first = (vertex, Direction::Out, ElementId(0));
        let last = (vertex, Direction::In, ElementId(i32::MAX));
        self.adjacency.range(first..=last).map(|(_, direction, edge)| (*direction, *edge))
    }

    pub fn vertex_count(&self) -> usize {
        self.elements.len() - self.edge_count
    }

    pub fn edge_count(&self) -> usize {
        self.edge_count
    }

    /// Roughly its size in bytes when stored.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.weight + self.overhead
    }

    /// A running total of the memory that its mutations have replaced or removed. The difference
    /// from an earlier version's total is the extra memory that keeping that version alive takes.
    pub fn replaced_bytes(&self) -> usize {
        self.replaced_bytes
    }

    /// Becomes `new`, as the next version of this graph.
    pub(super) fn replace_with(&mut self, new: Self) {
        *self = Self { replaced_bytes: self.replaced_bytes + self.bytes(), ..new };
    }

    /// The mutations that build this graph from an empty one.
    pub fn into_mutations(self) -> impl Iterator<Item = Mutation> + Send {
        let creations = self.elements.into_iter().map(|(id, new)| Mutation::Create(id, new));
        creations.chain([Mutation::SkipIdsTo(self.next_id)])
    }

    /// The mutation must be one that a [`Transaction`] made for this state of the graph.
    pub fn apply(&mut self, mutation: &Mutation) {
        match mutation {
            Mutation::Create(id, element) => self.insert(*id, element.clone()),
            Mutation::Remove(subject) => self.remove(subject.id),
            Mutation::SetProperty { of, key, value } => {
                if let Some(element) = self.elements.get_mut(&of.id).map(Arc::make_mut) {
                    let old = element.properties.get(key).map_or(0, |old| old.as_str().len());
                    self.replaced_bytes += element.overhead().min(MOST_COPIED_BYTES) + old;
                    self.weight -= element.weight();
                    self.overhead -= element.overhead();
                    element.properties.set(key, value.clone());
                    self.weight += element.weight();
                    self.overhead += element.overhead();
                }
            }
            Mutation::Trim => self.trim(),
            Mutation::Clear => self.replace_with(Self::default()),
            Mutation::SkipIdsTo(next_id) => self.next_id = *next_id,
            Mutation::Announce(_) | Mutation::HostSequence { .. } => {}
        }
    }

    fn insert(&mut self, id: ElementId, element: Arc<Element>) {
        if let Some(ends) = &element.ends {
            self.adjacency.insert((ends.source, Direction::Out, id));
            self.adjacency.insert((ends.target, Direction::In, id));
            self.edge_count += 1;
        }
        self.next_id = i64::from(id.0) + 1;
        self.weight += element.weight();
        self.overhead += element.overhead();
        self.elements.insert(id, element);
    }

    fn remove(&mut self, id: ElementId) {
        let Some(element) = self.elements.remove(&id) else { return };
        if let Some(ends) = &element.ends {
            self.adjacency.remove(&(ends.source, Direction::Out, id));
            self.adjacency.remove(&(ends.target, Direction::In, id));
            self.edge_count -= 1;
        }
        self.weight -= element.weight();
        self.overhead -= element.overhead();
        self.replaced_bytes += element.bytes();
    }

    fn trim(&mut self) {
        let old_ids: Vec<_> = self.elements.keys().copied().collect();
        let renumber = |id| ElementId(old_ids.partition_point(|old| *old < id) as i32);
        let elements = self.elements.values().zip(0..).map(|(element, id)| {
            let moved = element.ends.as_ref().and_then(|ends| {
                let (source, target) = (renumber(ends.source), renumber(ends.target));
                (source != ends.source || target != ends.target)
                    .then(|| Arc::new(element.with_ends(source, target)))
            });
            (ElementId(id), moved.unwrap_or_else(|| element.clone()))
        });
        // Renumbering keeps the order, and inserting in order is several times faster.
        let adjacency = (self.adjacency.iter())
            .map(|(vertex, direction, edge)| (renumber(*vertex), *direction, renumber(*edge)));
        (self.elements, self.adjacency) = (elements.collect(), adjacency.collect());
        self.next_id = old_ids.len() as i64;
        self.replaced_bytes += self.overhead;
    }
}
