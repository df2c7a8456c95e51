//! Works out what follows from the nodes and hops that have changed.

use std::collections::hash_map::Entry;
use std::mem::take;

use graphfeed_actors::graph::ElementId;

use super::{Matcher, Work, hops};
use crate::views::matching::effort::Interruption;
use crate::views::matching::interest::of_node;
use crate::views::matching::layers::{FIRST_NEED, Layer, Phase, Review};
use crate::views::matching::network::{HopIndex, List, NodeIndex};
use crate::views::matching::start::distinct;

/// A node with more hops than this is a hub. The tests' graphs are tiny.
const HUB_HOPS: usize = if cfg!(test) { 2 } else { 256 };
const MOST_HELD_HUBS: usize = 4;

impl Matcher {
    pub fn settle(&mut self, work: &mut Work) -> Result<(), Interruption> {
        if self.is_settled() {
            return Ok(());
        }
        for hub in self.held_hubs.drain(..self.held_hubs.len().saturating_sub(MOST_HELD_HUBS)) {
            self.network.node_mut(hub).is_held = false;
            self.changed_nodes.push(hub);
        }
        let mut doubted = take(&mut self.changed_nodes);
        let mut moved: [Vec<NodeIndex>; 3] = Default::default();
        for layer in Layer::ALL {
            // Gains come first, so that a node that trades one support for another never leaves.
            let mut changes =
                self.spread(layer, Phase::Gains, &doubted, self.changed_hops.clone(), work)?;
            let lost =
                self.spread(layer, Phase::Losses, &doubted, self.changed_hops.clone(), work)?;
            let review = self.review(layer, Phase::Gains);
            let on_cycles = lost.iter().filter(|node| review.may_be_on_cycle(**node));
            let other_support =
                on_cycles.flat_map(|node| hops(review.network, *node, layer.receiving()));
            let other_support = other_support.collect();
            changes.extend(self.spread(layer, Phase::Gains, &[], other_support, work)?);
            changes.extend(lost);
            // A held hub stays reached when it stops passing its test.
            doubted.retain(|_| layer == Layer::Reached);
            doubted.extend(&changes);
            moved[layer as usize] = changes;
        }
        let [reach_moved, complete_moved, match_moved] = moved;
        self.review_returned_edges(&complete_moved, &match_moved);
        self.sweep(reach_moved);
        Ok(())
    }

    fn review(&mut self, layer: Layer, phase: Phase) -> Review<'_> {
        Review {
            plan: &self.plan,
            network: &mut self.network,
            clock: &mut self.clock,
            layer,
            phase,
        }
    }

    /// Passes gains or losses on until there are no more. Returns the nodes that entered or left.
    fn spread(
        &mut self,
        layer: Layer,
        phase: Phase,
        doubted: &[NodeIndex],
        mut due_hops: Vec<HopIndex>,
        work: &mut Work,
    ) -> Result<Vec<NodeIndex>, Interruption> {
        // Going breadth first gives the nodes on a walk as much earlier support as they can have.
        let (mut due_nodes, mut moved) = (doubted.to_vec(), Vec::new());
        while !(due_hops.is_empty() && due_nodes.is_empty()) {
            let mut review = self.review(layer, phase);
            due_nodes.extend(due_hops.drain(..).filter_map(|hop| review.hop(hop)));
            for node in due_nodes.drain(..) {
                let has_moved = self.review(layer, phase).node(node);
                let known_hops = self.changed_hops.len();
                if (layer, phase) == (Layer::Reached, Phase::Gains)
                    && self.network.node(node).passes
                    && layer.holds(&self.network, node)
                {
                    self.expand(node, work)?;
                    if self.changed_hops.len() - known_hops > HUB_HOPS
                        && !std::mem::replace(&mut self.network.node_mut(node).is_held, true)
                    {
                        self.held_hubs.push_back(node);
                    }
                }
                if !has_moved {
                    due_hops.extend(&self.changed_hops[known_hops..]);
                    continue;
                }
                due_hops.extend(hops(&self.network, node, layer.giving()));
                moved.push(node);
                if layer == Layer::Matched {
                    let node = self.network.node(node);
                    let (id, projection) =
                        (node.element, self.plan.position(node.position).test.returned);
                    self.count_returned(id, projection, phase == Phase::Gains);
                }
            }
        }
        Ok(moved)
    }

    /// An edge is in the view while it leads from a matched node to a complete one.
    fn review_returned_edges(&mut self, complete_moved: &[NodeIndex], match_moved: &[NodeIndex]) {
        if self.plan.steps.iter().all(|step| step.returned_edge().is_none()) {
            return;
        }
        let mut due = self.changed_hops.clone();
        for (layer, nodes) in [(Layer::Complete, complete_moved), (Layer::Matched, match_moved)] {
            due.extend(nodes.iter().flat_map(|node| hops(&self.network, *node, layer.giving())));
        }
        for index in due {
            let hop = self.network.hop(index);
            let is_returned = !hop.is_cut
                && Layer::Matched.holds(&self.network, hop.from)
                && Layer::Complete.holds(&self.network, hop.to);
            if let Some((edge, _)) = hop.edge.filter(|_| is_returned != hop.is_returned) {
                self.count_returned(edge, self.plan.step(hop.step).returned_edge(), is_returned);
                self.network.hop_mut(index).is_returned = is_returned;
            }
        }
    }

    fn count_returned(&mut self, id: ElementId, projection: Option<u8>, is_gain: bool) {
        let Some(projection) = projection else { return };
        match (self.returned.entry((id, projection)), is_gain) {
            (Entry::Vacant(absent), _) => _ = absent.insert(1),
            (Entry::Occupied(last), false) if *last.get() == 1 => _ = last.remove(),
            (Entry::Occupied(mut count), true) => return *count.get_mut() += 1,
            (Entry::Occupied(mut count), false) => return *count.get_mut() -= 1,
        }
        self.news.elements.push(id);
    }

    /// Removes the hops that are cut or that leave a node which is no longer reached, and then the
    /// nodes that nothing leads to.
    fn sweep(&mut self, mut suspects: Vec<NodeIndex>) {
        suspects.retain(|node| !Layer::Reached.holds(&self.network, *node));
        let mut useless = take(&mut self.changed_hops);
        useless.retain(|hop| self.network.hop(*hop).is_cut);
        for &node in &suspects {
            self.network.node_mut(node).is_expanded = false;
            useless.extend(hops(&self.network, node, &List::OUT));
        }
        for index in distinct(useless.into_iter()) {
            let hop = self.network.remove_hop(index);
            if hop.counts[Layer::Complete as usize] {
                let need = self.plan.step(hop.step).meets.expect("it was counted for one");
                self.network.counters_mut(hop.from)[FIRST_NEED + usize::from(need)] -= 1;
            }
            suspects.push(hop.to);
        }
        for node in suspects.into_iter().filter_map(|node| self.network.remove_if_unused(node)) {
            self.news.departed.push((node.position, node.element));
            self.interest_count -= of_node(&self.plan, node.position, node.element).count();
        }
    }
}
