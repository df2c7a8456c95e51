//! One version of a graph.
//!
//! A [`Graph`] is a persistent value: a clone is free and never changes. That one property gives
//! atomic transactions, reads that never wait, and snapshots that hold up no writer.

use std::sync::Arc;

use graphfeed_actors::Timestamp;
use graphfeed_actors::graph::ElementId;
use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};

use super::element::Class;
use super::receipts::Receipts;
use super::{Digest, Direction, Element, Mutation, Receipt};

/// A write to an element with many properties copies only a path through their tree.
const MOST_COPIED_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct Graph {
    elements: OrdMap<ElementId, Shared>,
    /// Each edge twice: (vertex, direction, the class of its type, edge).
    adjacency: OrdSet<(ElementId, Direction, Class, ElementId)>,
    edge_count: usize,
    /// Ids aren't used again until a trim or a clear.
    pub(super) next_id: i64,
    weight: usize,
    overhead: usize,
    replaced_bytes: usize,
    /// They are absent until there is one, so that a graph without any is cheaper to clone.
    receipts: Option<Arc<Receipts>>,
    parked: OrdMap<ElementId, Arc<Element>>,
}

/// Two are equal only if they are the same allocation. Whoever holds an element must learn when the
/// graph has replaced it, even by an equal one, or would keep the old one alive.
#[derive(Clone)]
struct Shared(Arc<Element>);

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// One element that two versions of a graph don't share. The two may still be equal.
#[derive(Clone, Copy)]
pub struct Difference<'a> {
    pub id: ElementId,
    pub old: Option<&'a Element>,
    pub new: Option<&'a Element>,
}

impl Graph {
    pub fn get(&self, id: ElementId) -> Option<&Arc<Element>> {
        self.elements.get(&id).map(|element| &element.0)
    }

    /// In id order.
    pub fn elements_from(&self, id: ElementId) -> impl Iterator<Item = (ElementId, &Arc<Element>)> {
        self.elements.range(id..).map(|(id, element)| (*id, &element.0))
    }

    /// In id order.
    pub fn elements(&self) -> impl Iterator<Item = (ElementId, &Element)> {
        self.elements.iter().map(|(id, element)| (*id, &*element.0))
    }

    /// In id order.
    pub fn into_elements(self) -> impl Iterator<Item = (ElementId, Arc<Element>)> + Send {
        self.elements.into_iter().map(|(id, element)| (id, element.0))
    }

    /// A mirror's rows that will be edges once both their ends exist. No reader sees them. Their ids
    /// are negative, and their labels name their tables.
    pub fn parked(&self) -> &OrdMap<ElementId, Arc<Element>> {
        &self.parked
    }

    /// Out-edges and then in-edges. Those of one type are in id order. A self loop is in both.
    pub fn edges_of(&self, vertex: ElementId) -> impl Iterator<Item = (Direction, ElementId)> {
        self.adjacent(vertex, [Direction::Out, Direction::In], None)
    }

    /// The vertex's edges in one direction, of one class or of all.
    pub fn edges_along(
        &self,
        vertex: ElementId,
        direction: Direction,
        class: Option<Class>,
    ) -> impl Iterator<Item = ElementId> {
        self.adjacent(vertex, [direction; 2], class).map(|(_, edge)| edge)
    }

    fn adjacent(
        &self,
        vertex: ElementId,
        directions: [Direction; 2],
        class: Option<Class>,
    ) -> impl Iterator<Item = (Direction, ElementId)> {
        let classes = Class::range(class);
        let first = (vertex, directions[0], classes[0], ElementId(0));
        let last = (vertex, directions[1], classes[1], ElementId(i32::MAX));
        self.adjacency.range(first..=last).map(|(_, direction, _, edge)| (*direction, *edge))
    }

    /// In id order. It skips all that the two versions share, so it costs what has changed.
    pub fn differences_from<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = Difference<'a>> {
        old.elements.diff(&self.elements).map(|item| match item {
            DiffItem::Add(id, new) => Difference { id: *id, old: None, new: Some(&new.0) },
            DiffItem::Remove(id, old) => Difference { id: *id, old: Some(&old.0), new: None },
            DiffItem::Update { old: (id, old), new: (_, new) } => {
                Difference { id: *id, old: Some(&old.0), new: Some(&new.0) }
            }
        })
    }

    /// If this is false, the two may still have equal elements.
    pub fn is_same_version(&self, other: &Self) -> bool {
        self.elements.ptr_eq(&other.elements)
    }

    /// Roughly the memory of the elements in which another version of this graph differs from it.
    pub fn distance_to(&self, other: &Self) -> usize {
        self.replaced_bytes.abs_diff(other.replaced_bytes)
            + self.element_bytes().abs_diff(other.element_bytes())
    }

    /// `None` if all have been used.
    pub fn next_id(&self) -> Option<ElementId> {
        i32::try_from(self.next_id).ok().map(ElementId)
    }

    pub fn vertex_count(&self) -> usize {
        self.elements.len() - self.edge_count
    }

    pub fn edge_count(&self) -> usize {
        self.edge_count
    }

    /// Roughly its size in bytes when stored.
    pub fn weight(&self) -> usize {
        self.weight + self.of_receipts(Receipts::weight)
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.element_bytes() + self.of_receipts(Receipts::bytes)
    }

    /// As [`Graph::bytes`], without its receipts.
    pub fn element_bytes(&self) -> usize {
        self.weight + self.overhead
    }

    fn of_receipts(&self, measure: fn(&Receipts) -> usize) -> usize {
        self.receipts.as_deref().map_or(0, measure)
    }

    pub fn receipt(&self, key: &Digest, now: Timestamp) -> Option<&Arc<Receipt>> {
        self.receipts.as_ref()?.get(key, now)
    }

    /// This needs no mutation, since a receipt that has expired is never used.
    pub fn forget_old_receipts(&mut self, now: Timestamp) {
        if let Some(receipts) = self.receipts.as_mut().filter(|receipts| receipts.has_old(now)) {
            Arc::make_mut(receipts).forget_old(now);
        }
    }

    /// Without its receipts and its parked rows.
    pub fn only_elements(mut self) -> Self {
        self.forget_parked();
        Self { receipts: None, ..self }
    }

    /// A running total of the memory that its mutations have replaced or removed. The difference
    /// from an earlier version's total is the extra memory that keeping that version alive takes.
    pub fn replaced_bytes(&self) -> usize {
        self.replaced_bytes + self.of_receipts(Receipts::forgotten_bytes)
    }

    /// Becomes `new`, as the next version of this graph. It keeps its own receipts.
    pub(super) fn replace_with(&mut self, new: Self) {
        let replaced_bytes = self.replaced_bytes + self.element_bytes();
        *self = Self { replaced_bytes, receipts: self.receipts.take(), ..new };
    }

    /// Becomes a version that was made from an equal graph, and has replaced this much more.
    pub(super) fn advance_to(&mut self, later: Self, replaced_bytes: usize) {
        let replaced_bytes = self.replaced_bytes + replaced_bytes;
        *self = Self { replaced_bytes, receipts: self.receipts.take(), ..later };
    }

    /// The mutations that build this graph from an empty one.
    pub fn into_mutations(self) -> impl Iterator<Item = Mutation> + Send {
        let creations = self.clone().into_elements().map(|(id, new)| Mutation::Create(id, new));
        let receipts = self.receipts.into_iter().flat_map(|it| it.all()).map(Mutation::Remember);
        let parked = self.parked.into_iter().map(|(id, row)| Mutation::Park(id, Some(row)));
        creations.chain([Mutation::SkipIdsTo(self.next_id)]).chain(receipts).chain(parked)
    }

    /// The mutation must be one that a [`Transaction`] made for this state of the graph.
    pub fn apply(&mut self, mutation: &Mutation) {
        match mutation {
            Mutation::Create(id, element) => self.insert(*id, element.clone()),
            Mutation::Remove(subject) => self.remove(subject.id),
            Mutation::SetProperty { of, key, value } => {
                if let Some(element) =
                    self.elements.get_mut(&of.id).map(|it| Arc::make_mut(&mut it.0))
                {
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
            Mutation::Remember(receipt) => {
                Arc::make_mut(self.receipts.get_or_insert_default()).add(receipt.clone());
            }
            Mutation::Park(id, row) => self.park(*id, row.clone()),
            Mutation::Mirrored(None) => self.forget_parked(),
            Mutation::Announce(_) | Mutation::HostSequence { .. } | Mutation::Mirrored(_) => {}
        }
    }

    fn park(&mut self, id: ElementId, row: Option<Arc<Element>>) {
        if let Some(old) = self.parked.remove(&id) {
            self.discount(&old);
        }
        if let Some(row) = row {
            self.count(&row);
            self.parked.insert(id, row);
        }
    }

    fn forget_parked(&mut self) {
        std::mem::take(&mut self.parked).values().for_each(|row| self.discount(row));
    }

    fn count(&mut self, element: &Element) {
        self.weight += element.weight();
        self.overhead += element.overhead();
    }

    fn discount(&mut self, element: &Element) {
        self.weight -= element.weight();
        self.overhead -= element.overhead();
        self.replaced_bytes += element.bytes();
    }

    fn insert(&mut self, id: ElementId, element: Arc<Element>) {
        if let Some(ends) = &element.ends {
            let class = Class::of(&ends.edge_type);
            self.adjacency.insert((ends.source, Direction::Out, class, id));
            self.adjacency.insert((ends.target, Direction::In, class, id));
            self.edge_count += 1;
        }
        self.next_id = i64::from(id.0) + 1;
        self.count(&element);
        // Ids only grow, so `insert` would leave every node half empty when it splits it. `extend`
        // starts a new node instead, as long as it can't tell that only one entry is coming.
        let mut entry = Some((id, Shared(element)));
        self.elements.extend(std::iter::from_fn(|| entry.take()));
    }

    fn remove(&mut self, id: ElementId) {
        let Some(Shared(element)) = self.elements.remove(&id) else { return };
        if let Some(ends) = &element.ends {
            let class = Class::of(&ends.edge_type);
            self.adjacency.remove(&(ends.source, Direction::Out, class, id));
            self.adjacency.remove(&(ends.target, Direction::In, class, id));
            self.edge_count -= 1;
        }
        self.discount(&element);
    }

    /// It takes the old trees apart, so whatever no other version shares is changed in place or
    /// freed at once. Renumbering keeps the order, and a tree that is built in order has full nodes.
    fn trim(&mut self) {
        let old_ids: Vec<_> = self.elements.keys().copied().collect();
        let renumber = |id| ElementId(old_ids.partition_point(|old| *old < id) as i32);
        let elements = std::mem::take(&mut self.elements).into_iter().zip(0..);
        let elements = elements.map(|((_, Shared(mut element)), id)| {
            Element::move_ends(&mut element, renumber);
            (ElementId(id), Shared(element))
        });
        self.elements = elements.collect();
        // The old tree is freed before the new one is built, which would else be scattered over it.
        let adjacency = Vec::from_iter(std::mem::take(&mut self.adjacency).iter().map(
            |&(vertex, direction, class, edge)| {
                (renumber(vertex), direction, class, renumber(edge))
            },
        ));
        self.adjacency = adjacency.into_iter().collect();
        self.next_id = old_ids.len() as i64;
        self.replaced_bytes += self.overhead;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Ends;

    /// Vertices 1 and 2, and edge 3 between them.
    fn graph_with_a_gap() -> Graph {
        let ends = Ends { edge_type: "e".into(), source: ElementId(1), target: ElementId(2) };
        let mut graph = Graph::default();
        for (id, ends) in [(1, None), (2, None), (3, Some(ends))] {
            graph.insert(ElementId(id), Arc::new(Element { ends, ..Element::default() }));
        }
        graph
    }

    fn ends_of(graph: &Graph, edge: i32) -> [i32; 2] {
        let ends = graph.get(ElementId(edge)).unwrap().ends.as_ref().unwrap();
        [ends.source.0, ends.target.0]
    }

    #[test]
    fn a_trim_copies_no_edge_that_only_this_version_has() {
        let mut graph = graph_with_a_gap();
        let edge = Arc::as_ptr(graph.get(ElementId(3)).unwrap());
        graph.apply(&Mutation::Trim);
        assert_eq!(Arc::as_ptr(graph.get(ElementId(2)).unwrap()), edge);
        assert_eq!(ends_of(&graph, 2), [0, 1]);
        assert!(graph.edges_of(ElementId(1)).eq([(Direction::In, ElementId(2))]));
    }

    #[test]
    fn a_trim_leaves_other_versions_as_they_are() {
        let old = graph_with_a_gap();
        let mut new = old.clone();
        new.apply(&Mutation::Trim);
        assert_eq!((ends_of(&old, 3), ends_of(&new, 2)), ([1, 2], [0, 1]));
        assert!(old.edges_of(ElementId(1)).eq([(Direction::Out, ElementId(3))]));
    }
}
