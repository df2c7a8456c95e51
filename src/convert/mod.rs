//! Turns CSV and GraphML files into the JSON Lines of one import, an element at a time.
//!
//! What takes memory for every element, such as joining edges to vertices, is left to the server.
//! Each line says where it came from, so that the server's refusals name the file and line too.

mod element;
mod graphml;
mod input;
mod output;
mod source;
mod table;
mod value;

use std::io::Write;

use anyhow::{Context, Result, bail};
use element::Element;
use graphml::Document;
pub use input::{Format, Input};
use output::Output;
use table::Table;

/// Takes an element, and the line of its file on which it starts.
type Emit<'a> = dyn FnMut(Element, usize) -> Result<()> + 'a;

/// The reader of one format.
trait Elements {
    /// Reads as far as it must to tell whether the file can only hold edges.
    fn start(&mut self) -> Result<bool>;

    fn read(&mut self, emit: &mut Emit) -> Result<()>;

    /// The line that an error is about.
    fn line(&self) -> usize;
}

/// After an error, what was written is only a part of the graph, and must not be imported.
pub fn convert(inputs: Vec<Input>, out: impl Write) -> Result<()> {
    let names = Vec::from_iter(inputs.iter().map(|input| input.name.clone()));
    let place = |file: usize, line| format!("{}, line {line}", names[file]);
    let (mut readers, mut is_edge_list) = (Vec::new(), true);
    for (file, input) in inputs.into_iter().enumerate() {
        let mut reader: Box<dyn Elements> = match input.format() {
            Format::Csv => Box::new(Table::new(input)),
            Format::GraphMl => Box::new(Document::new(input)),
            Format::JsonLines => bail!("{} is JSON Lines, so import it by itself", input.name),
        };
        is_edge_list &= reader.start().with_context(|| place(file, reader.line()))?;
        readers.push(reader);
    }
    let mut output = Output::start(out, &names, is_edge_list);
    for (file, mut reader) in readers.into_iter().enumerate() {
        let read = reader.read(&mut |element, line| output.add(element, file, line));
        read.with_context(|| place(file, reader.line()))?;
    }
    output.finish()
}

/// Quotes a text for a message. A cell can be megabytes long.
fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(60)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
