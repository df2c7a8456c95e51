//! A client's copy of a view.

use std::collections::BTreeMap;

use super::element::Element;
use super::view::Delta;

/// The elements of a view, as they were at one commit.
#[derive(Clone, Debug, Default)]
pub struct ViewCopy {
    seq: Option<u64>,
    vertices: BTreeMap<i32, Element>,
    edges: BTreeMap<i32, Element>,
}

impl ViewCopy {
    /// Give it every update of one stream, in order.
    pub fn apply(&mut self, delta: Delta) {
        if delta.reset {
            *self = Self::default();
        }
        for id in delta.remove.into_iter().chain(delta.put.iter().map(Element::id)) {
            self.vertices.remove(&id);
            self.edges.remove(&id);
        }
        for element in delta.put {
            let kind = if element.ends().is_some() { &mut self.edges } else { &mut self.vertices };
            kind.insert(element.id(), element);
        }
        self.seq = Some(delta.seq);
    }

    /// The `seq` of the last update, or `None` before the first.
    pub fn seq(&self) -> Option<u64> {
        self.seq
    }

    pub fn get(&self, id: i32) -> Option<&Element> {
        self.vertices.get(&id).or_else(|| self.edges.get(&id))
    }

    /// In the order of their ids.
    pub fn vertices(&self) -> impl ExactSizeIterator<Item = &Element> {
        self.vertices.values()
    }

    /// In the order of their ids.
    pub fn edges(&self) -> impl ExactSizeIterator<Item = &Element> {
        self.edges.values()
    }

    /// The number of vertices and edges.
    pub fn len(&self) -> usize {
        self.vertices.len() + self.edges.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
