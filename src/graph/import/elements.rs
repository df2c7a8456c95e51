//! Makes elements of an import's lines, and joins the edges to their vertices.

use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Text};

use super::file_ids::{FileId, FileIds};
use super::line::{Line, LineType, decode_typed};
use super::place::Place;
use super::{ID_KEY, Import, OWN_FORMAT, OWN_VERSION};
use crate::graph::input::new_properties;
use crate::graph::{Element, Ends};

const FALLEN8_FORMAT: &str = "fallen8-jsonl";
const FALLEN8_VERSION: u32 = 2;

#[derive(Default)]
pub struct Elements {
    import: Import,
    /// The meta line's number and content.
    meta: Option<(usize, Line)>,
    has_plain_values: bool,
    /// Whether the edges make their vertices.
    is_edge_list: bool,
    /// The names of the files that the import was converted from, and the memory that they take.
    files: Vec<Text>,
    files_bytes: usize,
    /// Until the file ends, an edge's ends are stand-ins from here.
    ids: FileIds<Place>,
}

impl Elements {
    /// Roughly the memory that they take, and will take in a graph.
    pub fn bytes(&self) -> usize {
        self.import.bytes + self.ids.bytes() + self.files_bytes
    }

    pub fn files(&self) -> &[Text] {
        &self.files
    }

    pub fn read(&mut self, text: &str, number: usize) -> Result<(), String> {
        let line = Line::parse(text)?;
        if line.r#type == LineType::Meta {
            return self.read_meta(line, number);
        }
        let mut pairs = line.properties;
        if !self.has_plain_values {
            for (key, value) in &mut pairs {
                decode_typed(value).map_err(|cause| format!("property {key:?}: {cause}"))?;
            }
        }
        let is_text = matches!(line.id, Some(FileId::Text(_)));
        let id_key = line.id_key.map(|key| key.0).or(is_text.then(|| ID_KEY.into()));
        if let (Some(id), Some(key)) = (&line.id, id_key)
            && pairs.iter().all(|pair| pair.0 != key)
        {
            pairs.push((key, id.value()));
        }
        let label = line.label.map(|label| label.0);
        let (creation_date, properties) =
            (line.creation_date.map(Box::new), new_properties(pairs)?);
        let mut element = Element { label, ends: None, creation_date, properties };

        if line.r#type == LineType::Vertex {
            if self.is_edge_list {
                return Err(
                    "an `edgeList` makes its own vertices, so it can't have this one".into()
                );
            }
            return self.add_vertex(line.id.as_ref(), element);
        }
        if let Some(id) = &line.id {
            self.ids.define(id, None)?;
        }
        let place = Place::new(number, line.at);
        let edge_type = line.edge_property_id.ok_or("missing field `edgePropertyId`")?.0;
        let source = self.end(&line.source.ok_or("missing field `source`")?, place)?;
        let target = self.end(&line.target.ok_or("missing field `target`")?, place)?;
        element.ends = Some(Ends { edge_type, source, target });
        self.import.bytes += element.bytes();
        self.import.edges.push(Arc::new(element));
        Ok(())
    }

    fn add_vertex(&mut self, id: Option<&FileId>, vertex: Element) -> Result<(), String> {
        if let Some(id) = id {
            self.ids.define(id, Some(self.import.vertices.len() as i32))?;
        }
        self.import.bytes += vertex.bytes();
        self.import.vertices.push(Arc::new(vertex));
        Ok(())
    }

    /// The stand-in for one end of an edge.
    fn end(&mut self, id: &FileId, place: Place) -> Result<ElementId, String> {
        let stand_in = self.ids.want(id, place);
        if self.is_edge_list && self.ids.vertex(stand_in).is_none() {
            let properties = new_properties(vec![(ID_KEY.into(), id.value())])?;
            self.add_vertex(Some(id), Element { properties, ..Element::default() })?;
        }
        Ok(stand_in)
    }

    fn read_meta(&mut self, mut line: Line, number: usize) -> Result<(), String> {
        if self.meta.is_some() || self.import.vertex_count() + self.import.edge_count() > 0 {
            return Err("a `meta` line must be the first".into());
        }
        let newest = match line.format.as_deref() {
            Some(OWN_FORMAT) => OWN_VERSION,
            Some(FALLEN8_FORMAT) | None => FALLEN8_VERSION,
            Some(other) => {
                return Err(format!(
                    "the format {other:?} is not {OWN_FORMAT} or {FALLEN8_FORMAT}"
                ));
            }
        };
        if let Some(version) = line.version.filter(|version| *version > newest) {
            return Err(format!("version {version} is newer than this server reads ({newest})"));
        }
        self.has_plain_values = line.format.as_deref() == Some(OWN_FORMAT);
        self.is_edge_list = line.edge_list == Some(true);
        self.files = line.files.take().map_or_else(Vec::new, |files| files.0);
        self.files_bytes = self.files.iter().map(|name| size_of::<Text>() + name.len()).sum();
        self.meta = Some((number, line));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Import, String> {
        if let Some((number, meta)) = &self.meta {
            for (field, stated, found) in [
                ("vertexCount", meta.vertex_count, self.import.vertex_count()),
                ("edgeCount", meta.edge_count, self.import.edge_count()),
            ] {
                if let Some(stated) = stated.filter(|stated| *stated != found) {
                    let cause = format!(
                        "`{field}` is {stated}, but the file has {found}. Was it cut short?"
                    );
                    return Err(Place::new(*number, None).explain(&[], &cause));
                }
            }
        }
        if let Some((place, id)) = self.ids.first_missing() {
            let lack = if self.files.len() > 1 { "the files have" } else { "the file has" };
            return Err(place.explain(&self.files, &format!("{lack} no vertex {id}")));
        }
        for edge in &mut self.import.edges {
            Element::move_ends(edge, |stand_in| {
                self.ids.vertex(stand_in).expect("no vertex is missing")
            });
        }
        Ok(self.import)
    }
}
