//! Finds the element that a description matches, through an index or a vertex's few edges.

use graphfeed_actors::graph::ElementId;

use crate::graph::index::{Class, Indexes, PropertyIndex, Shape};
use crate::graph::{Direction, Element, Transaction};
use crate::json::Datum;
use crate::limits;
use crate::problem::{Problem, Result};

/// Testing this many elements is cheaper than having another index.
const FEW: usize = 32;
/// Looking at an element counts as comparing this many bytes.
const CANDIDATE_BYTES: usize = 128;

/// It serves one transaction, and keeps its indexes in step with that.
pub struct Finder<'a> {
    shared: &'a Indexes,
    own: Vec<PropertyIndex>,
    built: usize,
    compared_bytes: usize,
}

impl<'a> Finder<'a> {
    pub fn new(shared: &'a Indexes) -> Self {
        Self { shared, own: Vec::new(), built: 0, compared_bytes: 0 }
    }

    /// Counts the work of a comparison. Other writes wait for a transaction, so that has a limit.
    pub fn count_compared(&mut self, bytes: usize, transaction: &mut Transaction) -> Result<()> {
        self.compared_bytes += CANDIDATE_BYTES + bytes;
        if self.compared_bytes > limits::TRANSACTION_COMPARED_BYTES {
            let detail = "A transaction's descriptions and `expect` can compare at most 1 GiB of \
                          stored values. Send fewer operations at a time.";
            return Err(Problem::past_limit(detail));
        }
        transaction.spend(bytes)
    }

    /// `field` names the description in the refusal of one that matches several elements.
    pub fn find(
        &mut self,
        wanted: &Element,
        field: &str,
        transaction: &mut Transaction,
    ) -> Result<Option<ElementId>> {
        transaction.spend(wanted.weight())?;
        let mut found = None;
        for id in self.candidates(wanted, transaction)? {
            let element = transaction.element(id)?.clone();
            self.count_compared(compared_bytes(&element, wanted), transaction)?;
            if matches(&element, wanted)
                && let Some(other) = found.replace(id)
            {
                return Err(Problem::conflict(format!(
                    "The description in {field} matches more than one element, such as {other} and {id}."
                )));
            }
        }
        Ok(found)
    }

    fn candidates(
        &mut self,
        wanted: &Element,
        transaction: &mut Transaction,
    ) -> Result<Box<dyn Iterator<Item = ElementId>>> {
        if let Some(ends) = &wanted.ends {
            let class = Some(Class::of(&ends.edge_type));
            let at = |direction| {
                few(transaction.graph.edges_along(ends.having(direction), direction, class))
            };
            if let Some(edges) = [Direction::Out, Direction::In].into_iter().find_map(at) {
                return Ok(Box::new(edges.into_iter()));
            }
        }
        let exact = Shape::of_description(wanted);
        let mut known = Vec::from_iter(self.own.iter().map(PropertyIndex::shape).cloned());
        if !known.contains(&exact) {
            known.extend(self.shared.shapes());
        }
        if !known.contains(&exact) {
            // An index of an email finds a person who is described by an email and a name, too.
            for shape in known.iter().filter(|shape| shape.is_part_of(&exact)) {
                if let Some(elements) = few(self.index(shape, transaction)?.alike(wanted)) {
                    return Ok(Box::new(elements.into_iter()));
                }
            }
        }
        Ok(Box::new(self.index(&exact, transaction)?.alike(wanted)))
    }

    fn index(&mut self, shape: &Shape, transaction: &mut Transaction) -> Result<&PropertyIndex> {
        let graph = &transaction.graph;
        if let Some(place) = self.own.iter().position(|index| index.shape() == shape) {
            self.own[place].move_to(graph);
            return Ok(&self.own[place]);
        }
        self.built += usize::from(!self.shared.has(shape));
        if self.built > limits::INDEXES {
            return Err(Problem::past_limit(format!(
                "A transaction's descriptions can use at most {} different sets of keys, and fewer if \
                 their indexes don't all fit in GraphMiB.",
                limits::INDEXES
            )));
        }
        let index = match transaction.budget.is_unlimited() {
            true => self.shared.get(shape, graph),
            false => self.shared.get_briefly(shape, graph).ok_or_else(|| transaction.give_up())?,
        };
        // An index that the namespace has given up is charged to nobody.
        self.own.retain(|older| self.shared.has(older.shape()));
        Ok(self.own.push_mut(index))
    }
}

fn few(ids: impl Iterator<Item = ElementId>) -> Option<Vec<ElementId>> {
    Some(Vec::from_iter(ids.take(FEW + 1))).filter(|ids| ids.len() <= FEW)
}

fn compared_bytes(element: &Element, wanted: &Element) -> usize {
    let values = wanted.properties.iter().filter_map(|(key, _)| element.properties.get(key));
    values.map(|value| value.as_str().len()).sum()
}

fn matches(element: &Element, wanted: &Element) -> bool {
    element.ends == wanted.ends
        && (wanted.label.is_none() || element.label == wanted.label)
        && (wanted.creation_date.is_none() || element.creation_date == wanted.creation_date)
        && wanted.properties.iter().all(|(key, value)| {
            let own = element.properties.get(key).map(|own| Datum::of(own.as_str()));
            own.and_then(|own| own.equals(&Datum::of(value.as_str()))) == Some(true)
        })
}
