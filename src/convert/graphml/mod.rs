//! GraphML files that hold one plain graph.

mod keys;
mod labels;
mod xml;

use anyhow::{Context, Result, anyhow, bail, ensure};
use keys::{Datum, Keys};
use xml::{Tag, Xml};

use super::element::{Edge, Element, Id};
use super::value::{Value, boolean};
use super::{Elements, Emit, Input, quoted};
use crate::graph::ID_KEY;

const NO_PORTS: &str = "a port can't be imported, since an edge here ends at a whole vertex";

pub struct Document {
    xml: Xml,
    node_keys: Keys,
    edge_keys: Keys,
}

impl Elements for Document {
    fn start(&mut self) -> Result<bool> {
        let root = self.xml.child()?.context("the file has no <graphml> element")?;
        ensure!(root.name == "graphml", "this is <{}>, and not GraphML", root.name);
        Ok(false)
    }

    fn read(&mut self, emit: &mut Emit) -> Result<()> {
        let mut has_graph = false;
        while let Some(tag) = self.xml.child()? {
            match tag.name.as_str() {
                "key" if has_graph => bail!("a <key> must come before the <graph>"),
                "key" => self.read_key(&tag)?,
                "graph" if has_graph => bail!("this is a second graph; give each its own file"),
                "graph" => {
                    has_graph = true;
                    self.read_graph(&tag, emit)?;
                }
                "desc" | "data" => self.xml.skip()?,
                _ => return Err(refusal(&tag)),
            }
        }
        ensure!(has_graph, "the file has no <graph> element");
        ensure!(self.xml.child()?.is_none(), "the file goes on after </graphml>");
        Ok(())
    }

    fn line(&self) -> usize {
        self.xml.line()
    }
}

impl Document {
    pub fn new(input: Input) -> Self {
        Self { xml: Xml::new(input), node_keys: Keys::default(), edge_keys: Keys::default() }
    }

    fn read_key(&mut self, key: &Tag) -> Result<()> {
        let mut default = None;
        while let Some(tag) = self.xml.child()? {
            match tag.name.as_str() {
                "default" => default = Some(self.xml.text()?),
                "desc" => self.xml.skip()?,
                _ => return Err(refusal(&tag)),
            }
        }
        for (domain, keys) in [("node", &mut self.node_keys), ("edge", &mut self.edge_keys)] {
            if key.get("for").is_none_or(|stated| stated == domain || stated == "all") {
                keys.declare(key, default.as_deref())?;
            }
        }
        Ok(())
    }

    fn read_graph(&mut self, graph: &Tag, emit: &mut Emit) -> Result<()> {
        let is_undirected = graph.get("edgedefault") == Some("undirected");
        while let Some(tag) = self.xml.child()? {
            self.xml.start_record();
            let line = self.xml.line();
            match tag.name.as_str() {
                "node" => {
                    let id = Some(id(&tag, "id")?);
                    let data = read_data(&mut self.xml, &self.node_keys)?;
                    let mut vertex = Element { id, ..with_properties(&data) };
                    labels::find_for_vertex(&mut vertex, &tag);
                    emit(vertex, line)?;
                }
                "edge" => {
                    let edge = Some(edge(&tag, is_undirected)?);
                    let data = read_data(&mut self.xml, &self.edge_keys)?;
                    let mut edge = Element { edge, ..with_properties(&data) };
                    labels::find_for_edge(&mut edge, &tag);
                    // It is only a property, since NetworkX counts from 0 for each pair of ends.
                    if let Some(id) = tag.get("id") {
                        edge.set_if_absent(ID_KEY, Value::Text(id));
                    }
                    emit(edge, line)?;
                }
                "desc" | "data" => self.xml.skip()?,
                _ => return Err(refusal(&tag)),
            }
        }
        Ok(())
    }
}

/// Reads the rest of a node or an edge.
fn read_data(xml: &mut Xml, keys: &Keys) -> Result<Vec<Datum>> {
    let mut data = Vec::new();
    while let Some(tag) = xml.child()? {
        match tag.name.as_str() {
            "data" => data.extend(Datum::read(keys.get(tag.need("key")?), xml.text()?)?),
            "desc" => xml.skip()?,
            _ => return Err(refusal(&tag)),
        }
    }
    keys.add_defaults(&mut data);
    Ok(data)
}

fn with_properties(data: &[Datum]) -> Element<'_> {
    let properties = data.iter().map(|datum| (datum.key.name.as_str(), datum.value())).collect();
    Element { properties, ..Element::default() }
}

fn edge(tag: &Tag, is_undirected_by_default: bool) -> Result<Edge<'_>> {
    ensure!(tag.get("sourceport").or(tag.get("targetport")).is_none(), NO_PORTS);
    let is_undirected = match tag.get("directed") {
        Some(text) => !boolean(text)
            .with_context(|| format!("`directed` is {}, and not true or false", quoted(text)))?,
        None => is_undirected_by_default,
    };
    Ok(Edge {
        source: id(tag, "source")?,
        target: id(tag, "target")?,
        edge_type: None,
        is_undirected,
    })
}

fn id<'a>(tag: &'a Tag, attribute: &str) -> Result<Id<'a>> {
    Ok(Id { space: None, text: tag.need(attribute)?.into() })
}

fn refusal(tag: &Tag) -> anyhow::Error {
    match tag.name.as_str() {
        "hyperedge" => anyhow!("a hyperedge can't be imported, since an edge here has two ends"),
        "port" => anyhow!(NO_PORTS),
        "graph" => {
            anyhow!("a nested graph can't be imported, since an element here holds no graph")
        }
        "locator" => anyhow!("a <locator> points to another file, and is not followed"),
        name => anyhow!("<{name}> has no place here"),
    }
}
