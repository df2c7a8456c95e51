//! Keeps one plan's network in step with the graph.

mod settling;

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use foldhash::HashMap;
use graphfeed_actors::graph::ElementId;

use super::effort::{Effort, Interruption};
use super::interest::{INTEREST_BYTES, of_node};
use super::layers::FIRST_NEED;
use super::network::{HopIndex, List, Network, NodeIndex};
use super::plan::{Plan, ROOT, Route, each_class};
use crate::graph::{Difference, Direction, Element, Graph};
use crate::views::query::Projection;

/// What a returned element takes as a member of the view.
const RETURNED_BYTES: usize = 80;

pub struct Matcher {
    pub plan: Arc<Plan>,
    pub network: Network,
    /// For an element and the index of a projection, how many nodes and hops return it that way.
    returned: HashMap<(ElementId, u8), u32>,
    clock: u32,
    interest_count: usize,
    /// The hubs that were expanded last. They stay reached, so that a hub that keeps leaving the view
    /// and coming back isn't expanded each time.
    held_hubs: VecDeque<NodeIndex>,
    /// These have changed since the layers were last brought up to date.
    changed_nodes: Vec<NodeIndex>,
    changed_hops: Vec<HopIndex>,
    pub news: News,
}

/// What has changed, for the matcher's owner to take.
#[derive(Default)]
pub struct News {
    /// The elements that may have entered the view, left it, or changed in it.
    pub elements: Vec<ElementId>,
    /// The nodes that were added and those that were then removed.
    pub arrived: Vec<(u8, ElementId)>,
    pub departed: Vec<(u8, ElementId)>,
}

/// The graph that the network is being brought to, and the effort that may go into that.
pub struct Work<'a, 'e> {
    pub graph: &'a Graph,
    pub effort: &'a mut Effort<'e>,
}

impl Matcher {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            network: Network::new(FIRST_NEED + plan.most_needs),
            plan,
            returned: HashMap::default(),
            clock: 0,
            interest_count: 0,
            held_hubs: VecDeque::new(),
            changed_nodes: Vec::new(),
            changed_hops: Vec::new(),
            news: News::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.network.bytes()
            + self.interest_count * INTEREST_BYTES
            + self.returned.len() * RETURNED_BYTES
    }

    /// The ways in which the element is returned.
    pub fn projections_of(&self, id: ElementId) -> impl Iterator<Item = &Projection> {
        let all = self.plan.projections.iter().zip(0..);
        all.filter(move |(_, index)| self.returned.contains_key(&(id, *index))).map(|it| it.0)
    }

    /// Offers an element that may belong at the root.
    pub fn seed(&mut self, id: ElementId, work: &mut Work) -> Result<(), Interruption> {
        self.retest(ROOT, id, work.graph.get(id).map(Arc::as_ref), work).map(drop)
    }

    /// As [`Matcher::seed`], for an element that has been looked up.
    pub fn offer(
        &mut self,
        id: ElementId,
        element: &Element,
        work: &mut Work,
    ) -> Result<(), Interruption> {
        self.retest(ROOT, id, Some(element), work).map(drop)
    }

    /// Takes note of one difference between the last graph and the new one. Once it has all that
    /// concern it, [`Matcher::settle`] works out what follows from them.
    pub fn note(&mut self, difference: &Difference, work: &mut Work) -> Result<(), Interruption> {
        let (plan, Difference { id, old, new }) = (self.plan.clone(), *difference);
        if self.projections_of(id).next().is_some() {
            self.news.elements.push(id);
        }
        let [old_ends, new_ends] = [old, new].map(|it| it.and_then(|it| it.ends.as_ref()));
        for position in 0..plan.positions.len() as u8 {
            // After a trim, an edge's id may be that of an edge with other ends.
            if let Some(node) = self.retest(position, id, new, work)?
                && old_ends.is_some()
                && old_ends != new_ends
            {
                self.collapse(node);
            }
        }
        if old_ends.or(new_ends).is_none() {
            return Ok(());
        }
        for (step, index) in plan.steps.iter().zip(0..) {
            let Route::Over { directions, .. } = step.route else { continue };
            for &direction in directions {
                let from =
                    new_ends.and_then(|ends| self.network.find(step.from, ends.having(direction)));
                let from = from.filter(|from| self.network.node(*from).is_expanded);
                let to =
                    if from.is_some() { self.cross(index, id, direction, work)? } else { None };
                let known = self.network.find_hop((index, id, direction));
                if known.is_some() && to.is_some() && old_ends == new_ends {
                    continue;
                }
                known.into_iter().for_each(|hop| self.cut(hop));
                if let Some((from, to)) = from.zip(to) {
                    self.connect(from, index, Some((id, direction)), to, work)?;
                }
            }
        }
        Ok(())
    }

    pub fn is_settled(&self) -> bool {
        self.changed_nodes.is_empty() && self.changed_hops.is_empty()
    }

    /// Builds the network anew if it is wasteful, or if its clock is about to run out.
    pub fn renew_if_due(&mut self, work: &mut Work) -> Result<(), Interruption> {
        if !self.network.is_mostly_vacant() && self.clock < u32::MAX / 2 {
            return Ok(());
        }
        let mut renewed = Self::new(self.plan.clone());
        for root in self.network.nodes().filter(|node| node.position == ROOT) {
            renewed.seed(root.element, work)?;
        }
        renewed.settle(work)?;
        let all = self.network.nodes().map(|node| (node.position, node.element));
        self.news
            .departed
            .extend(all.filter(|(position, id)| renewed.network.find(*position, *id).is_none()));
        *self = Self { news: take(&mut self.news), ..renewed };
        Ok(())
    }

    /// Returns the element's node at this position, if it had one.
    fn retest(
        &mut self,
        position: u8,
        id: ElementId,
        element: Option<&Element>,
        work: &mut Work,
    ) -> Result<Option<NodeIndex>, Interruption> {
        let known = self.network.find(position, id);
        if position != ROOT
            && (known.is_none() || !self.plan.position(position).test.reads_element())
        {
            return Ok(None);
        }
        let passes = self.passes(position, id, element, work)?;
        match known {
            Some(node) if self.network.node(node).passes != passes => {
                self.network.node_mut(node).passes = passes;
                self.changed_nodes.push(node);
            }
            None if passes => {
                let node = self.add_node(ROOT, id, true);
                self.changed_nodes.push(node);
            }
            _ => {}
        }
        Ok(known)
    }

    fn passes(
        &self,
        position: u8,
        id: ElementId,
        element: Option<&Element>,
        work: &mut Work,
    ) -> Result<bool, Interruption> {
        let selector = &self.plan.position(position).test.selector;
        work.effort
            .spend(element.map_or(1, |element| selector.steps_for(element)), || self.bytes())?;
        Ok(element.is_some_and(|element| selector.selects(id, element)))
    }

    /// The vertex at the far end of the edge, if the step may go over it.
    fn cross(
        &self,
        step: u8,
        id: ElementId,
        direction: Direction,
        work: &mut Work,
    ) -> Result<Option<ElementId>, Interruption> {
        let (Route::Over { edge: test, .. }, Some(edge)) =
            (&self.plan.step(step).route, work.graph.get(id))
        else {
            return Ok(None);
        };
        work.effort.spend(test.selector.steps_for(edge), || self.bytes())?;
        let ends = edge.ends.as_ref().filter(|_| test.selector.selects(id, edge));
        Ok(ends.map(|ends| ends.having(direction.reverse())))
    }

    fn connect(
        &mut self,
        from: NodeIndex,
        step: u8,
        edge: Option<(ElementId, Direction)>,
        element: ElementId,
        work: &mut Work,
    ) -> Result<(), Interruption> {
        let (position, leads_to_returned) =
            (self.plan.step(step).to, self.plan.step(step).leads_to_returned);
        let to = match self.network.find(position, element) {
            Some(known) => known,
            None => {
                let passes =
                    self.passes(position, element, work.graph.get(element).map(Arc::as_ref), work)?;
                self.add_node(position, element, passes)
            }
        };
        let list = if leads_to_returned { List::OutToReturned } else { List::OutToTested };
        self.changed_hops.push(self.network.add_hop([from, to], step, edge, list));
        Ok(())
    }

    fn add_node(&mut self, position: u8, element: ElementId, passes: bool) -> NodeIndex {
        self.news.arrived.push((position, element));
        self.interest_count += of_node(&self.plan, position, element).count();
        self.network.add_node(position, element, passes)
    }

    fn cut(&mut self, hop: HopIndex) {
        if !self.network.hop(hop).is_cut {
            self.network.cut(hop);
            self.changed_hops.push(hop);
        }
    }

    /// Gives the node its outgoing hops.
    fn expand(&mut self, node: NodeIndex, work: &mut Work) -> Result<(), Interruption> {
        if std::mem::replace(&mut self.network.node_mut(node).is_expanded, true) {
            return Ok(());
        }
        let (plan, graph, id) = (self.plan.clone(), work.graph, self.network.node(node).element);
        for &step in &plan.position(self.network.node(node).position).steps {
            match &plan.step(step).route {
                Route::Stay => self.connect(node, step, None, id, work)?,
                Route::ToEnd(direction) => {
                    let ends = graph.get(id).and_then(|edge| edge.ends.as_ref());
                    self.connect(
                        node,
                        step,
                        None,
                        ends.expect("it passed as an edge").having(*direction),
                        work,
                    )?;
                }
                Route::Over { directions, classes, .. } => {
                    let lists = directions
                        .iter()
                        .flat_map(|it| each_class(classes).map(|class| (*it, class)));
                    for (direction, class) in lists {
                        work.effort.spend(1, || self.bytes())?;
                        for edge in graph.edges_along(id, direction, class) {
                            if let Some(far) = self.cross(step, edge, direction, work)? {
                                self.connect(node, step, Some((edge, direction)), far, work)?;
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Cuts an edge's hops to its ends, and has it start over.
    fn collapse(&mut self, node: NodeIndex) {
        Vec::from_iter(hops(&self.network, node, &List::OUT))
            .into_iter()
            .for_each(|hop| self.cut(hop));
        self.network.node_mut(node).is_expanded = false;
        self.changed_nodes.push(node);
    }
}

fn hops(network: &Network, node: NodeIndex, lists: &[List]) -> impl Iterator<Item = HopIndex> {
    lists.iter().flat_map(move |list| network.hops_in(node, *list))
}
