//! Decides which nodes are in a whole match, in three layers that each build on the one before.
//!
//! A node counts the hops that support it in a layer, and a change is passed on only when a count
//! reaches or leaves zero. Counts alone would let the nodes on a cycle of a walk support each other
//! for ever. So there, a hop counts only if it comes from a node that entered the layer earlier, and a
//! node that has lost its support looks for other support once all losses have been passed on.

use super::network::{HopIndex, List, Network, NodeIndex};
use super::plan::{Plan, ROOT};

#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    /// The node passes its test, and a path of such nodes leads to it from the start or from a held hub.
    Reached,
    /// It is reached and passes, and all of the pattern that is beyond it matches.
    Complete,
    /// It is complete, and so is a path to it from the start. Only nodes that lead to something
    /// that is returned get this far.
    Matched,
}

/// A node's counters are its support as reached, as matched, and then for each of its needs.
const REACHED_SUPPORT: usize = 0;
const MATCHED_SUPPORT: usize = 1;
pub const FIRST_NEED: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Gains,
    Losses,
}

/// One layer of a network, while it is brought up to date.
pub struct Review<'a> {
    pub plan: &'a Plan,
    pub network: &'a mut Network,
    pub clock: &'a mut u32,
    pub layer: Layer,
    pub phase: Phase,
}

impl Layer {
    pub const ALL: [Self; 3] = [Self::Reached, Self::Complete, Self::Matched];

    /// The hops by which a node supports others.
    pub fn giving(self) -> &'static [List] {
        match self {
            Self::Reached => &List::OUT,
            Self::Complete => &[List::In],
            Self::Matched => &[List::OutToReturned],
        }
    }

    /// The hops by which others support a node.
    pub fn receiving(self) -> &'static [List] {
        if self == Self::Complete { &List::OUT } else { &[List::In] }
    }

    pub fn holds(self, network: &Network, node: NodeIndex) -> bool {
        network.node(node).since[self as usize] > 0
    }
}

impl Review<'_> {
    /// Counts or stops counting the hop, if this phase is for that. Returns the node whose count
    /// has thereby reached or left zero.
    pub fn hop(&mut self, index: HopIndex) -> Option<NodeIndex> {
        let (hop, layer) = (self.network.hop(index), self.layer as usize);
        let step = self.plan.step(hop.step);
        let (giver, receiver, counter) = match self.layer {
            Layer::Reached => (hop.from, hop.to, REACHED_SUPPORT),
            Layer::Complete => (hop.to, hop.from, FIRST_NEED + usize::from(step.meets?)),
            Layer::Matched => {
                (hop.from, hop.to, step.leads_to_returned.then_some(MATCHED_SUPPORT)?)
            }
        };
        let [giver_since, receiver_since] =
            [giver, receiver].map(|it| self.network.node(it).since[layer]);
        let is_sound = step.from != step.to || receiver_since == 0 || giver_since < receiver_since;
        let counts = !hop.is_cut && giver_since > 0 && is_sound;
        if counts == hop.counts[layer] || counts != (self.phase == Phase::Gains) {
            return None;
        }
        self.network.hop_mut(index).counts[layer] = counts;
        let support = &mut self.network.counters_mut(receiver)[counter];
        *support = if counts { *support + 1 } else { *support - 1 };
        (*support == u32::from(counts)).then_some(receiver)
    }

    /// Lets the node enter or leave the layer, if this phase is for that. Returns whether it did.
    pub fn node(&mut self, index: NodeIndex) -> bool {
        let belongs = self.belongs(index);
        if belongs == self.layer.holds(self.network, index)
            || belongs != (self.phase == Phase::Gains)
        {
            return false;
        }
        *self.clock += u32::from(belongs);
        self.network.node_mut(index).since[self.layer as usize] =
            if belongs { *self.clock } else { 0 };
        true
    }

    /// Whether the node is between the ends of a walk with no upper bound.
    pub fn may_be_on_cycle(&self, node: NodeIndex) -> bool {
        let position = self.network.node(node).position;
        self.plan.position(position).steps.iter().any(|step| self.plan.step(*step).to == position)
    }

    fn belongs(&self, index: NodeIndex) -> bool {
        let (node, counters) = (self.network.node(index), self.network.counters(index));
        let is_supported = |counter: usize| node.position == ROOT || counters[counter] > 0;
        match self.layer {
            Layer::Reached => node.is_held || (node.passes && is_supported(REACHED_SUPPORT)),
            Layer::Complete => {
                let needs = usize::from(self.plan.position(node.position).needs);
                node.passes
                    && Layer::Reached.holds(self.network, index)
                    && !counters[FIRST_NEED..][..needs].contains(&0)
            }
            Layer::Matched => {
                Layer::Complete.holds(self.network, index) && is_supported(MATCHED_SUPPORT)
            }
        }
    }
}
