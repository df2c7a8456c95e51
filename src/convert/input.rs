//! A file to import, whose first bytes tell its format.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

const HEAD_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    JsonLines,
    GraphMl,
    Csv,
}

pub struct Input {
    pub name: String,
    head: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

impl Input {
    /// The file is read only once, so it may be a pipe.
    pub fn new(name: String, mut file: impl Read + Send + 'static) -> io::Result<Self> {
        let mut head = Vec::new();
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { name, head, rest: Box::new(file) })
    }

    /// The name is no guide: a pipe has none, and Excel calls its tables with tabs `.txt`.
    pub fn format(&self) -> Format {
        match self.head_text().trim_ascii_start().first() {
            None | Some(b'{' | b'[') => Format::JsonLines,
            Some(b'<') => Format::GraphMl,
            Some(_) => Format::Csv,
        }
    }

    pub fn into_bytes(self) -> impl Read {
        Cursor::new(self.head).chain(self.rest)
    }

    pub(super) fn into_text(self) -> impl Read {
        decoded(self.into_bytes())
    }

    pub(super) fn ends_in_head(&self) -> bool {
        (self.head.len() as u64) < HEAD_BYTES
    }

    pub(super) fn head_text(&self) -> Vec<u8> {
        let mut text = Vec::new();
        decoded(&self.head[..]).read_to_end(&mut text).expect("the bytes are in memory");
        text
    }
}

/// UTF-8 passes unchecked, so that a parser refuses a bad byte where a decoder would replace it.
fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
