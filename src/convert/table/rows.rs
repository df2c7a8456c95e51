//! Splits a table into rows and cells.

use anyhow::{Result, bail, ensure};
use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord};

use crate::convert::Input;
use crate::convert::source::{NOT_UTF8, Source};

/// Of two that fit a header equally well, the later one is taken.
const DELIMITERS: [u8; 4] = *b"|\t;,";

pub struct Rows {
    reader: Reader<Source>,
    cells: StringRecord,
    preview: Preview,
}

/// The file's head, in which rows can be looked at before they are read.
#[derive(Default)]
pub struct Preview {
    head: Vec<u8>,
    delimiter: u8,
    is_whole_file: bool,
}

impl Rows {
    /// The delimiter is the one that makes a header of the first row, with the most columns.
    pub fn new(input: Input, is_header: fn(&StringRecord) -> bool) -> Self {
        let head = input.head_text();
        let fit = |delimiter: &u8| {
            filled_rows(&head, *delimiter).next().map(|names| (is_header(&names), names.len()))
        };
        let delimiter = DELIMITERS.into_iter().max_by_key(fit).expect("there are delimiters");
        Self {
            preview: Preview { head, delimiter, is_whole_file: input.ends_in_head() },
            reader: builder(delimiter).from_reader(Source::new(input)),
            cells: StringRecord::new(),
        }
    }

    pub fn take_preview(&mut self) -> Preview {
        std::mem::take(&mut self.preview)
    }

    /// The next row that has something in it, and its line.
    pub fn next(&mut self) -> Result<Option<(&StringRecord, usize)>> {
        loop {
            self.reader.get_mut().start_record();
            let read = self.reader.read_record(&mut self.cells);
            let end = self.reader.position().byte();
            let text = self.reader.get_mut().pass(end);
            match read {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => bail!(NOT_UTF8),
                Err(error) => bail!("{error}"),
            }
            ensure!(
                is_well_quoted(text, &self.cells),
                "a cell starts with a quote, but doesn't end with one. Within quotes, write \"\" \
                 for a quote"
            );
            if !is_blank(&self.cells) {
                return Ok(Some((&self.cells, self.line())));
            }
        }
    }

    pub fn line(&self) -> usize {
        self.reader.get_ref().line()
    }
}

impl Preview {
    /// The whole rows after the header.
    pub fn rows(&self) -> Vec<StringRecord> {
        let mut rows = Vec::from_iter(filled_rows(&self.head, self.delimiter).skip(1));
        if !self.is_whole_file {
            rows.pop();
        }
        rows
    }
}

fn filled_rows(text: &[u8], delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let rows = builder(delimiter).from_reader(text).into_records();
    rows.map_while(Result::ok).filter(|cells| !is_blank(cells))
}

fn builder(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

fn is_blank(cells: &StringRecord) -> bool {
    cells.as_slice().trim_start().is_empty()
}

/// The parser never refuses a text, so a stray quote would silently swallow the rows after it.
fn is_well_quoted(text: &[u8], cells: &StringRecord) -> bool {
    let mut start = 0;
    cells.iter().all(|cell| {
        if text.get(start) != Some(&b'"') {
            start += cell.len() + 1;
            return true;
        }
        let mut written = text[start + 1..].iter();
        let mut is_next = |byte| written.next() == Some(&byte);
        let is_same = cell.bytes().all(|byte| is_next(byte) && (byte != b'"' || is_next(byte)));
        let is_closed = is_same && is_next(b'"');
        start = text.len() - written.len() + 1;
        is_closed
    })
}
