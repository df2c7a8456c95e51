//! An answer about a graph, which is made a piece at a time, as its reader takes them.

use std::iter::once;
use std::sync::Arc;

use bytes::Bytes;
use graphfeed_actors::graph::{self as feed, ElementId};

use super::element::{ElementWriter, Form, PIECE_BYTES, WriteOutcome, put};
use crate::graph::import::{OWN_FORMAT, OWN_VERSION};
use crate::graph::{Element, Graph};

/// Up to this many small elements are written in well under a millisecond.
const FEW_ELEMENTS: usize = 64;
const SMALL_WEIGHT: usize = 32 << 10;
const FEW_EDGES: usize = 256;
const KINDS: [feed::Element; 2] = [feed::Element::Vertex, feed::Element::Edge];

/// It iterates over the pieces. A piece is either at most about 256 KiB, or one value that is
/// shared with the graph.
pub struct Answer {
    graph: Graph,
    form: Form,
    items: Box<dyn Iterator<Item = Item> + Send>,
    /// What goes before the next element of a list.
    separator: &'static str,
    open: Option<ElementWriter>,
    shared: Option<Bytes>,
    /// The memory of `items`.
    item_bytes: usize,
    is_brief: bool,
    is_finished: bool,
}

pub enum Item {
    /// Text that also ends a list.
    Text(Vec<u8>),
    Element(ElementId, Arc<Element>),
}

impl Answer {
    pub fn element(graph: Graph, id: ElementId, element: Arc<Element>) -> Self {
        let is_brief = are_small(&graph, &[id]);
        Self { is_brief, ..Self::new(graph, Form::Read, once(Item::Element(id, element))) }
    }

    /// `{"elements":[…],"notFound":[…]}`.
    pub fn selection(graph: Graph, ids: Vec<ElementId>) -> Self {
        let (is_brief, source) = (are_small(&graph, &ids), graph.clone());
        // Sorting the ids into found and missing is itself work, so it waits for the first piece.
        let lists = std::iter::once_with(move || {
            let (found, missing): (Vec<_>, Vec<_>) =
                ids.into_iter().partition(|id| source.get(*id).is_some());
            let mut end = Vec::new();
            put(&mut end, "],\"notFound\":", &missing);
            end.push(b'}');
            let item = move |id| Some(Item::Element(id, source.get(id)?.clone()));
            found.into_iter().filter_map(item).chain([Item::Text(end)])
        });
        let items = text("{\"elements\":[").chain(lists.flatten());
        Self { is_brief, ..Self::new(graph, Form::Read, items) }
    }

    /// `{"vertices":[…],"edges":[…]}`.
    pub fn whole_graph(graph: Graph) -> Self {
        let items = by_kind(KINDS.map(|kind| all_of_kind(&graph, kind)));
        Self::new(graph, Form::Read, items)
    }

    /// As [`Answer::whole_graph`], with these elements as a view has them. Some may be copies, which
    /// take `copied_bytes`.
    pub fn subgraph(elements: Vec<(ElementId, Arc<Element>)>, copied_bytes: usize) -> Self {
        let is_brief = elements.len() <= 8 * FEW_ELEMENTS
            && elements.iter().map(|(_, it)| it.weight()).sum::<usize>() < SMALL_WEIGHT;
        let item_bytes = size_of_val(&elements[..]) + copied_bytes;
        let (vertices, edges): (Vec<_>, _) =
            elements.into_iter().partition(|it| it.1.ends.is_none());
        let items = |list: Vec<_>| list.into_iter().map(|(id, it)| Item::Element(id, it));
        Self { is_brief, item_bytes, ..Self::of_view(by_kind([vertices, edges].map(items))) }
    }

    /// Any text, with elements as a view has them.
    pub fn of_view(items: impl Iterator<Item = Item> + Send + 'static) -> Self {
        Self::new(Graph::default(), Form::View, items)
    }

    /// JSON Lines that import to an equal graph.
    pub fn export(graph: Graph) -> Self {
        let (vertices, edges) = (graph.vertex_count(), graph.edge_count());
        let meta = format!(
            "{{\"type\":\"meta\",\"format\":\"{OWN_FORMAT}\",\"version\":{OWN_VERSION},\
             \"vertexCount\":{vertices},\"edgeCount\":{edges}}}\n"
        );
        let items = (text(meta).chain(all_of_kind(&graph, feed::Element::Vertex)))
            .chain(all_of_kind(&graph, feed::Element::Edge));
        Self::new(graph, Form::ExportLine, items)
    }

    fn new(graph: Graph, form: Form, items: impl Iterator<Item = Item> + Send + 'static) -> Self {
        let items = Box::new(items);
        Self {
            graph,
            form,
            items,
            separator: "",
            open: None,
            shared: None,
            item_bytes: 0,
            is_brief: false,
            is_finished: false,
        }
    }

    /// Whether all of it can be made at once, on a worker.
    pub fn is_brief(&self) -> bool {
        self.is_brief
    }

    /// Whether the last piece has been made.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// The memory that it holds between two pieces, apart from the graph.
    pub fn held_bytes(&self) -> usize {
        self.item_bytes + self.open.as_ref().map_or(0, ElementWriter::held_bytes)
    }
}

impl Iterator for Answer {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        self.next_piece(PIECE_BYTES)
    }
}

impl Answer {
    /// A piece of at most about twice this size, or one value that is shared with the graph.
    pub fn next_piece(&mut self, piece_bytes: usize) -> Option<Bytes> {
        if let Some(shared) = self.shared.take() {
            return Some(shared);
        }
        let mut out = Vec::with_capacity(if self.is_finished { 0 } else { 256 });
        while out.len() < piece_bytes && self.shared.is_none() {
            if let Some(open) = &mut self.open {
                match open.go_on(&self.graph, &mut out, piece_bytes) {
                    WriteOutcome::Done => self.open = None,
                    WriteOutcome::Paused => {}
                    WriteOutcome::Share(value) => self.shared = Some(Bytes::from_owner(value)),
                }
                continue;
            }
            match self.items.next() {
                None => {
                    self.is_finished = true;
                    break;
                }
                Some(Item::Text(text)) => {
                    out.extend(text);
                    self.separator = "";
                }
                Some(Item::Element(id, element)) => {
                    out.extend_from_slice(self.separator.as_bytes());
                    self.separator = if self.form == Form::ExportLine { "" } else { "," };
                    self.open = Some(ElementWriter::start(id, element, self.form, &mut out));
                }
            }
        }
        (!out.is_empty()).then(|| out.into())
    }
}

fn are_small(graph: &Graph, ids: &[ElementId]) -> bool {
    let weight = |id: &ElementId| graph.get(*id).map_or(0, |element| element.weight());
    ids.len() <= FEW_ELEMENTS
        && ids.iter().map(weight).sum::<usize>() < SMALL_WEIGHT
        && ids.iter().flat_map(|id| graph.edges_of(*id)).nth(FEW_EDGES).is_none()
}

fn by_kind([vertices, edges]: [impl Iterator<Item = Item>; 2]) -> impl Iterator<Item = Item> {
    (text("{\"vertices\":[").chain(vertices))
        .chain(text("],\"edges\":[").chain(edges))
        .chain(text("]}"))
}

fn all_of_kind(graph: &Graph, kind: feed::Element) -> impl Iterator<Item = Item> + use<> {
    let elements = graph.clone().into_elements();
    elements.filter(move |(_, it)| it.kind() == kind).map(|(id, it)| Item::Element(id, it))
}

fn text(text: impl Into<Vec<u8>>) -> std::iter::Once<Item> {
    once(Item::Text(text.into()))
}
