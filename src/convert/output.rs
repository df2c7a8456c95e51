//! Writes elements as the lines of an import.

use std::io::Write;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::element::{Element, Id};
use super::value::Value;
use crate::graph::{OWN_FORMAT, OWN_VERSION};
use crate::limits;

const BLOCK_BYTES: usize = 64 << 10;
const DEFAULT_EDGE_TYPE: &str = "edge";
/// The property that lists the labels of a vertex that has several.
const LABELS_KEY: &str = "labels";
/// The property that is `false` on an undirected edge.
const DIRECTED_KEY: &str = "directed";

pub struct Output<W> {
    out: W,
    block: Vec<u8>,
    bytes_written: usize,
}

impl<W: Write> Output<W> {
    pub fn start(out: W, files: &[String], is_edge_list: bool) -> Self {
        let meta = json!({
            "type": "meta",
            "format": OWN_FORMAT,
            "version": OWN_VERSION,
            "files": files,
            "edgeList": is_edge_list,
        });
        Self { out, block: format!("{meta}\n").into(), bytes_written: 0 }
    }

    pub fn add(&mut self, mut element: Element, file: usize, line: usize) -> Result<()> {
        if let Some(edge) = element.edge.take() {
            self.raw(r#"{"type":"edge""#);
            self.id("source", edge.source);
            self.id("target", edge.target);
            // Most tools have only one name for an edge, and call it the label.
            let edge_type = edge.edge_type.or_else(|| element.labels.pop());
            self.field("edgePropertyId", edge_type.unwrap_or(DEFAULT_EDGE_TYPE));
            if edge.is_undirected {
                element.set_if_absent(DIRECTED_KEY, Value::Json("false".into()));
            }
        } else {
            self.raw(r#"{"type":"vertex""#);
        }
        if let Some(id) = element.id {
            self.id("id", id);
        }
        if let Some(key) = element.id_key {
            self.field("idKey", key);
        }
        if let Some(label) = element.labels.first() {
            self.field("label", label);
        }
        if element.labels.len() > 1 {
            let all = serde_json::to_string(&element.labels)?;
            element.properties.push((LABELS_KEY, Value::Json(all.into())));
        }
        self.properties(&element.properties);
        self.field("at", &[file, line]);
        self.raw("}\n");
        if self.block.len() >= BLOCK_BYTES { self.write_block() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_block()
    }

    fn write_block(&mut self) -> Result<()> {
        self.bytes_written += self.block.len();
        ensure!(
            self.bytes_written <= limits::IMPORT_BYTES,
            "as JSON Lines, the import passes the limit of {} MiB here",
            limits::IMPORT_BYTES >> 20
        );
        self.out.write_all(&self.block)?;
        self.block.clear();
        Ok(())
    }

    fn properties(&mut self, properties: &[(&str, Value)]) {
        for (index, (key, value)) in properties.iter().enumerate() {
            self.raw(if index == 0 { r#","properties":{"# } else { "," });
            self.json(key);
            self.raw(":");
            match value {
                Value::Text(text) => self.json(text),
                Value::Json(json) => self.raw(json),
            }
        }
        if !properties.is_empty() {
            self.raw("}");
        }
    }

    fn id(&mut self, name: &str, Id { space, text }: Id) {
        match space {
            Some(space) => self.field(name, &[space, &text]),
            None => self.field(name, &text),
        }
    }

    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        [",\"", name, "\":"].into_iter().for_each(|part| self.raw(part));
        self.json(value);
    }

    fn json(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.block, value).expect("plain data serializes");
    }

    fn raw(&mut self, json: &str) {
        self.block.extend_from_slice(json.as_bytes());
    }
}
