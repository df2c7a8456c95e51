//! GraphML has no labels, so each tool keeps them in a property or an attribute of its own.

use super::xml::Tag;
use crate::convert::element::Element;
use crate::convert::value::Value;

/// The keys of TinkerPop, and then those of APOC, Gephi and NetworkX.
const VERTEX_KEYS: [&str; 2] = ["labelV", "label"];
const EDGE_KEYS: [&str; 3] = ["labelE", "label", "Edge Label"];
/// APOC's list, such as `:Person:Actor`.
const LIST_KEY: &str = "labels";

/// Moves a vertex's labels out of its properties.
pub fn find_for_vertex<'a>(vertex: &mut Element<'a>, tag: &'a Tag) {
    match tag.get(LIST_KEY).filter(|list| list.starts_with(':')) {
        Some(list) => {
            vertex.labels.extend(list.split(':').filter(|label| !label.is_empty()));
            remove(vertex, LIST_KEY, list);
        }
        None => take_first(vertex, &VERTEX_KEYS),
    }
}

/// Moves an edge's label out of its properties.
pub fn find_for_edge<'a>(edge: &mut Element<'a>, tag: &'a Tag) {
    match tag.get("label").filter(|label| !label.is_empty()) {
        Some(label) => {
            edge.labels.push(label);
            remove(edge, "label", label);
        }
        None => take_first(edge, &EDGE_KEYS),
    }
}

fn take_first(element: &mut Element, keys: &[&str]) {
    if let Some((key, label)) = keys.iter().find_map(|key| Some((key, text(element, key)?))) {
        element.labels.push(label);
        remove(element, key, label);
    }
}

/// A property's value, if that is a text and isn't empty.
fn text<'a>(element: &Element<'a>, key: &str) -> Option<&'a str> {
    element.properties.iter().find_map(|property| match property {
        (name, Value::Text(text)) if *name == key && !text.is_empty() => Some(*text),
        _ => None,
    })
}

fn remove(element: &mut Element, key: &str, text: &str) {
    let is_same = |value: &Value| matches!(value, Value::Text(other) if *other == text);
    element.properties.retain(|(name, value)| *name != key || !is_same(value));
}
