//! What a whole query selects: the union of what its matchers return.

use std::sync::Arc;

use graphfeed_actors::graph::ElementId;

use super::Effort;
use super::effort::Interruption;
use super::matcher::{Matcher, Work};
use super::start::distinct;
use crate::graph::{Difference, Element, Graph};
use crate::views::contents::Change;
use crate::views::query::Projection;

/// What a matcher takes for its plan.
const PLAN_BYTES: usize = 1024;

pub struct Selection {
    pub(super) matchers: Vec<Matcher>,
}

impl Selection {
    pub fn bytes(&self) -> usize {
        self.matchers.iter().map(|matcher| PLAN_BYTES + matcher.bytes()).sum()
    }

    /// Takes note of a difference between the graph that it reflects and `graph`. It must get all
    /// that concern it, and may get others.
    pub fn note(
        &mut self,
        difference: &Difference,
        graph: &Graph,
        effort: &mut Effort,
    ) -> Result<(), Interruption> {
        self.each_matcher(graph, effort, |matcher, work| matcher.note(difference, work))
    }

    /// Whether what it has taken note of moves nothing in or out.
    pub fn is_settled(&self) -> bool {
        self.matchers.iter().all(Matcher::is_settled)
    }

    /// Afterwards it reflects `graph`.
    pub fn settle(&mut self, graph: &Graph, effort: &mut Effort) -> Result<(), Interruption> {
        self.each_matcher(graph, effort, |matcher, work| {
            matcher.settle(work).and_then(|()| matcher.renew_if_due(work))
        })
    }

    /// The elements that may have entered, left or changed since the last call, in id order.
    pub fn take_changes<'a>(&'a mut self, graph: &'a Graph) -> impl Iterator<Item = Change> {
        let ids = self.matchers.iter_mut().flat_map(|it| std::mem::take(&mut it.news.elements));
        distinct(ids).into_iter().map(|id| {
            let (element, own) = (self.element(id, graph), graph.get(id));
            let is_copy = element.as_ref().zip(own).is_some_and(|(a, b)| !Arc::ptr_eq(a, b));
            Change { id, element, is_copy }
        })
    }

    fn element(&self, id: ElementId, graph: &Graph) -> Option<Arc<Element>> {
        let mut projections = self.matchers.iter().flat_map(|matcher| matcher.projections_of(id));
        let mut widest = std::borrow::Cow::<Projection>::Borrowed(projections.next()?);
        projections.for_each(|other| widest.to_mut().widen(other));
        Some(widest.apply(graph.get(id).expect("what is returned exists")))
    }

    fn each_matcher(
        &mut self,
        graph: &Graph,
        effort: &mut Effort,
        action: impl Fn(&mut Matcher, &mut Work) -> Result<(), Interruption>,
    ) -> Result<(), Interruption> {
        for index in 0..self.matchers.len() {
            effort.other_bytes = self.bytes() - self.matchers[index].bytes();
            action(&mut self.matchers[index], &mut Work { graph, effort })?;
        }
        Ok(())
    }
}
