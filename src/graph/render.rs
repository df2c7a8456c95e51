//! Elements and whole graphs as JSON.

use std::collections::BTreeMap;

use graphfeed_actors::graph::{self as feed, ElementId, Text};
use serde::Serialize;

use super::import::{OWN_FORMAT, OWN_VERSION};
use super::{Direction, Element, Graph};

/// A long reply is made in chunks of about this size.
const CHUNK_BYTES: usize = 256 << 10;

/// Whether the element renders in well under a millisecond.
pub fn is_small(graph: &Graph, id: ElementId) -> bool {
    graph.get(id).is_none_or(|element| element.weight() < 32 << 10)
        && graph.edges_of(id).nth(256).is_none()
}

/// The element in the fields that create it, and for a vertex its edges by type.
pub fn element(graph: &Graph, id: ElementId, element: &Element, out: &mut Vec<u8>) {
    put(out, "{\"id\":", &id);
    write_fields(element, [",\"sourceVertex\":", ",\"targetVertex\":"], out);
    if element.ends.is_none() {
        let mut by_type: [BTreeMap<&Text, Vec<ElementId>>; 2] = Default::default();
        for (direction, edge) in graph.edges_of(id) {
            let ends =
                graph.get(edge).and_then(|edge| edge.ends.as_ref()).expect("listed edges exist");
            let side = &mut by_type[usize::from(direction == Direction::In)];
            side.entry(&ends.edge_type).or_default().push(edge);
        }
        put(out, ",\"outEdges\":", &by_type[0]);
        put(out, ",\"inEdges\":", &by_type[1]);
    }
    out.push(b'}');
}

fn export_line(_: &Graph, id: ElementId, element: &Element, out: &mut Vec<u8>) {
    put(out, "{\"type\":", element.kind().name());
    put(out, ",\"id\":", &id);
    write_fields(element, [",\"source\":", ",\"target\":"], out);
    out.extend_from_slice(b"}\n");
}

fn write_fields(element: &Element, [source, target]: [&str; 2], out: &mut Vec<u8>) {
    if let Some(label) = &element.label {
        put(out, ",\"label\":", label);
    }
    if let Some(ends) = &element.ends {
        put(out, ",\"edgePropertyId\":", &ends.edge_type);
        put(out, source, &ends.source);
        put(out, target, &ends.target);
    }
    if let Some(date) = element.creation_date {
        put(out, ",\"creationDate\":", &date);
    }
    out.extend_from_slice(b",\"properties\":{");
    for (index, (key, value)) in element.properties.iter().enumerate() {
        put(out, if index == 0 { "" } else { "," }, key);
        out.push(b':');
        out.extend_from_slice(value.as_str().as_bytes());
    }
    out.push(b'}');
}

fn put(out: &mut Vec<u8>, prefix: &str, value: &(impl Serialize + ?Sized)) {
    out.extend_from_slice(prefix.as_bytes());
    serde_json::to_writer(out, value).expect("plain data serializes");
}

/// `{"vertices":[…],"edges":[…]}`.
pub fn snapshot(graph: Graph) -> impl Iterator<Item = Vec<u8>> + Send {
    let list = |kind| all_of_kind(graph.clone(), kind, ",", element);
    (text("{\"vertices\":[").chain(list(feed::Element::Vertex)))
        .chain(text("],\"edges\":[").chain(list(feed::Element::Edge)))
        .chain(text("]}"))
}

/// JSON Lines that import to an equal graph.
pub fn export(graph: Graph) -> impl Iterator<Item = Vec<u8>> + Send {
    let (vertices, edges) = (graph.vertex_count(), graph.edge_count());
    let meta = format!(
        "{{\"type\":\"meta\",\"format\":\"{OWN_FORMAT}\",\"version\":{OWN_VERSION},\
         \"vertexCount\":{vertices},\"edgeCount\":{edges}}}\n"
    );
    let lines = |kind| all_of_kind(graph.clone(), kind, "", export_line);
    text(meta).chain(lines(feed::Element::Vertex)).chain(lines(feed::Element::Edge))
}

/// `{"elements":[…],"notFound":[…]}`.
pub fn selection(graph: Graph, ids: Vec<ElementId>) -> impl Iterator<Item = Vec<u8>> + Send {
    let (found, missing): (Vec<_>, Vec<_>) =
        ids.into_iter().partition(|id| graph.get(*id).is_some());
    let mut end = Vec::new();
    put(&mut end, "],\"notFound\":", &missing);
    end.push(b'}');
    let elements = chunks(found.into_iter(), ",", move |id, out| {
        element(&graph, id, graph.get(id).expect("it was found"), out);
    });
    text("{\"elements\":[").chain(elements).chain([end])
}

fn all_of_kind(
    graph: Graph,
    kind: feed::Element,
    separator: &'static str,
    write: fn(&Graph, ElementId, &Element, &mut Vec<u8>),
) -> impl Iterator<Item = Vec<u8>> + Send + use<> {
    let elements = graph.elements.clone().into_iter().filter(move |(_, e)| e.kind() == kind);
    chunks(elements, separator, move |(id, element), out| write(&graph, id, &element, out))
}

fn chunks<T>(
    mut items: impl Iterator<Item = T> + Send,
    separator: &'static str,
    mut write: impl FnMut(T, &mut Vec<u8>) + Send,
) -> impl Iterator<Item = Vec<u8>> + Send {
    let mut before = "";
    std::iter::from_fn(move || {
        let mut out = Vec::new();
        while out.len() < CHUNK_BYTES
            && let Some(item) = items.next()
        {
            out.extend_from_slice(std::mem::replace(&mut before, separator).as_bytes());
            write(item, &mut out);
        }
        (!out.is_empty()).then_some(out)
    })
}

fn text(text: impl Into<Vec<u8>>) -> std::iter::Once<Vec<u8>> {
    std::iter::once(text.into())
}
