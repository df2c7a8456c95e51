//! The part of the graph that a plan has reached.
//!
//! A *node* is an element at a position of the plan, and a *hop* is a step from one node to another.
//! Each node lists its own hops, so going back up the pattern costs what the view has reached, and
//! not what the vertex has in the graph.

use foldhash::HashMap;
use graphfeed_actors::graph::ElementId;
use slab::Slab;

use crate::graph::Direction;

pub type NodeIndex = u32;
pub type HopIndex = u32;
/// The step of a hop over an edge, that edge, and its direction at the node that the hop leaves.
pub type Crossing = (u8, ElementId, Direction);

const END: HopIndex = HopIndex::MAX;
/// An entry of either map, with its share of the control bytes and the empty slots.
const MAP_ENTRY_BYTES: usize = 15;

/// The lists of hops that a node has.
#[derive(Clone, Copy, PartialEq)]
pub enum List {
    In,
    /// Those that lead to something that is returned.
    OutToReturned,
    OutToTested,
}

pub struct Node {
    pub element: ElementId,
    pub position: u8,
    /// Whether the element exists, and its position's selector selects it.
    pub passes: bool,
    /// Whether it has its outgoing hops.
    pub is_expanded: bool,
    /// Whether it counts as reached whatever leads to it.
    pub is_held: bool,
    /// For each layer: when the node entered it, or 0 while it is outside.
    pub since: [u32; 3],
    first: [HopIndex; 3],
}

pub struct Hop {
    pub from: NodeIndex,
    pub to: NodeIndex,
    pub step: u8,
    pub edge: Option<(ElementId, Direction)>,
    /// A hop whose edge is gone stays until the layers no longer count it.
    pub is_cut: bool,
    /// For each layer, whether it counts as support there.
    pub counts: [bool; 3],
    /// Whether its edge is in the view because of it.
    pub is_returned: bool,
    out_list: List,
    /// The hops before and after it in the list of `from`, and in the list of `to`.
    neighbours: [[HopIndex; 2]; 2],
}

pub struct Network {
    nodes: Slab<Node>,
    hops: Slab<Hop>,
    by_element: HashMap<(u8, ElementId), NodeIndex>,
    by_edge: HashMap<Crossing, HopIndex>,
    /// Each node has a row of counters here, which the layers use.
    counters: Vec<u32>,
    row: usize,
}

impl Network {
    pub fn new(counters_of_a_node: usize) -> Self {
        Self {
            nodes: Slab::new(),
            hops: Slab::new(),
            by_element: HashMap::default(),
            by_edge: HashMap::default(),
            counters: Vec::new(),
            row: counters_of_a_node,
        }
    }

    pub fn bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
            + self.hops.capacity() * size_of::<Hop>()
            + (self.by_element.capacity() + self.by_edge.capacity()) * MAP_ENTRY_BYTES
            + self.counters.capacity() * size_of::<u32>()
    }

    /// Whether most of its memory is left over from a time when it was larger.
    pub fn is_mostly_vacant(&self) -> bool {
        self.nodes.capacity() + self.hops.capacity()
            > 8 * (self.nodes.len() + self.hops.len()) + 512
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.nodes.iter().map(|(_, node)| node)
    }

    pub fn find(&self, position: u8, element: ElementId) -> Option<NodeIndex> {
        self.by_element.get(&(position, element)).copied()
    }

    /// Finds no hop that is cut.
    pub fn find_hop(&self, crossing: Crossing) -> Option<HopIndex> {
        self.by_edge.get(&crossing).copied()
    }

    pub fn node(&self, index: NodeIndex) -> &Node {
        &self.nodes[index as usize]
    }

    pub fn node_mut(&mut self, index: NodeIndex) -> &mut Node {
        &mut self.nodes[index as usize]
    }

    pub fn hop(&self, index: HopIndex) -> &Hop {
        &self.hops[index as usize]
    }

    pub fn hop_mut(&mut self, index: HopIndex) -> &mut Hop {
        &mut self.hops[index as usize]
    }

    pub fn counters(&self, node: NodeIndex) -> &[u32] {
        &self.counters[node as usize * self.row..][..self.row]
    }

    pub fn counters_mut(&mut self, node: NodeIndex) -> &mut [u32] {
        &mut self.counters[node as usize * self.row..][..self.row]
    }

    pub fn hops_in(&self, node: NodeIndex, list: List) -> impl Iterator<Item = HopIndex> {
        let linked = |hop: HopIndex| Some(hop).filter(|hop| *hop != END);
        let next = move |hop: &HopIndex| linked(self.hop(*hop).neighbours[list.side()][1]);
        std::iter::successors(linked(self.node(node).first[list as usize]), next)
    }

    pub fn add_node(&mut self, position: u8, element: ElementId, passes: bool) -> NodeIndex {
        let node = Node {
            element,
            position,
            passes,
            is_expanded: false,
            is_held: false,
            since: [0; 3],
            first: [END; 3],
        };
        let index = NodeIndex::try_from(self.nodes.insert(node)).expect("memory ends sooner");
        self.by_element.insert((position, element), index);
        self.counters.resize(self.counters.len().max((index as usize + 1) * self.row), 0);
        self.counters_mut(index).fill(0);
        index
    }

    /// Removes the node if it is still there, has no hop, and is in no layer.
    pub fn remove_if_unused(&mut self, index: NodeIndex) -> Option<Node> {
        let is_unused = |node: &&Node| node.first == [END; 3] && node.since == [0; 3];
        self.nodes.get(index as usize).filter(is_unused)?;
        let node = self.nodes.remove(index as usize);
        self.by_element.remove(&(node.position, node.element));
        Some(node)
    }

    pub fn add_hop(
        &mut self,
        [from, to]: [NodeIndex; 2],
        step: u8,
        edge: Option<(ElementId, Direction)>,
        out_list: List,
    ) -> HopIndex {
        let index = HopIndex::try_from(self.hops.vacant_key()).expect("memory ends sooner");
        let neighbours = [(from, out_list), (to, List::In)].map(|(node, list)| {
            let next = std::mem::replace(&mut self.node_mut(node).first[list as usize], index);
            if next != END {
                self.hop_mut(next).neighbours[list.side()][0] = index;
            }
            [END, next]
        });
        let (is_cut, counts, is_returned) = (false, [false; 3], false);
        self.hops.insert(Hop {
            from,
            to,
            step,
            edge,
            is_cut,
            counts,
            is_returned,
            out_list,
            neighbours,
        });
        self.by_edge.extend(edge.map(|(edge, direction)| ((step, edge, direction), index)));
        index
    }

    pub fn cut(&mut self, index: HopIndex) {
        let hop = &mut self.hops[index as usize];
        if !std::mem::replace(&mut hop.is_cut, true)
            && let Some((edge, direction)) = hop.edge
        {
            self.by_edge.remove(&(hop.step, edge, direction));
        }
    }

    pub fn remove_hop(&mut self, index: HopIndex) -> Hop {
        self.cut(index);
        let hop = self.hops.remove(index as usize);
        for (node, list) in [(hop.from, hop.out_list), (hop.to, List::In)] {
            let [previous, next] = hop.neighbours[list.side()];
            match previous {
                END => self.node_mut(node).first[list as usize] = next,
                _ => self.hop_mut(previous).neighbours[list.side()][1] = next,
            }
            if next != END {
                self.hop_mut(next).neighbours[list.side()][0] = previous;
            }
        }
        hop
    }
}

impl List {
    pub const OUT: [Self; 2] = [Self::OutToReturned, Self::OutToTested];

    fn side(self) -> usize {
        usize::from(self == Self::In)
    }
}
