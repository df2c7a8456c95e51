//! Reads XML tag by tag. It knows XML's own five entities, and never looks at a DTD.

use std::io::BufReader;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Error, Reader, XmlVersion};

use crate::convert::source::{NOT_UTF8, Source};
use crate::convert::{Input, quoted};

pub struct Xml {
    reader: Reader<BufReader<Source>>,
    buffer: Vec<u8>,
    depth: usize,
}

/// A start tag.
pub struct Tag {
    /// Without its namespace's prefix.
    pub name: String,
    attributes: Vec<(String, String)>,
}

impl Xml {
    pub fn new(input: Input) -> Self {
        let mut reader = Reader::from_reader(BufReader::new(Source::new(input)));
        reader.config_mut().expand_empty_elements = true;
        Self { reader, buffer: Vec::new(), depth: 0 }
    }

    /// The next child of the open element, or `None` at its end.
    pub fn child(&mut self) -> Result<Option<Tag>> {
        let mut text = String::new();
        let tag = self.next_tag(&mut text)?;
        let text = text.trim();
        ensure!(text.is_empty(), "the text {} is outside any <data>", quoted(text));
        Ok(tag)
    }

    /// The text of the open element, up to its end.
    pub fn text(&mut self) -> Result<String> {
        let mut text = String::new();
        match self.next_tag(&mut text)? {
            Some(tag) => bail!("a value must be text, but this one holds <{}>", tag.name),
            None => Ok(text),
        }
    }

    /// Passes over the rest of the open element.
    pub fn skip(&mut self) -> Result<()> {
        let depth = self.depth;
        while self.depth >= depth {
            self.next_tag(&mut String::new())?;
        }
        Ok(())
    }

    pub fn start_record(&mut self) {
        self.reader.get_mut().get_mut().start_record();
    }

    pub fn line(&self) -> usize {
        self.reader.get_ref().get_ref().line()
    }

    /// Reads through the next tag, and adds what comes before it to `text`. An end tag is `None`,
    /// and so is the end of a whole document.
    fn next_tag(&mut self, text: &mut String) -> Result<Option<Tag>> {
        loop {
            self.buffer.clear();
            let event = self.reader.read_event_into(&mut self.buffer);
            let end = self.reader.buffer_position();
            self.reader.get_mut().get_mut().pass(end);
            match event.map_err(explain)? {
                Event::Start(start) => {
                    self.depth += 1;
                    return Tag::new(&start).map(Some).map_err(explain);
                }
                Event::End(_) => {
                    self.depth -= 1;
                    return Ok(None);
                }
                Event::Eof if self.depth == 0 => return Ok(None),
                Event::Eof => bail!("the file ends within an element. Was it cut short?"),
                Event::Text(part) => text.push_str(&part.xml10_content()),
                Event::CData(part) => text.push_str(&part.xml10_content()),
                Event::GeneralRef(reference) => add_reference(text, &reference)?,
                _ => {}
            }
        }
    }
}

fn add_reference(text: &mut String, reference: &BytesRef) -> Result<()> {
    match reference.resolve_char_ref().map_err(explain)? {
        Some(character) => text.push(character),
        None => text.push_str(resolve_xml_entity(reference).with_context(|| {
            format!("the entity {} is not resolved; write its text in its place", quoted(reference))
        })?),
    }
    Ok(())
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Encoding(_) => anyhow!(NOT_UTF8),
        Error::Io(error) => anyhow!("{error}"),
        error => anyhow::Error::from(error).context("not valid XML"),
    }
}

impl Tag {
    fn new(start: &BytesStart) -> Result<Self, Error> {
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            attributes.push((attribute.key.0.into(), value.into()));
        }
        Ok(Self { name: start.local_name().as_ref().into(), attributes })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn need(&self, name: &str) -> Result<&str> {
        self.get(name).with_context(|| format!("<{}> needs the attribute `{name}`", self.name))
    }
}
