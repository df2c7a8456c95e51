//! Follows a parser through a text, to count its lines and to bound what it holds.

use std::io::{self, Read};

use super::Input;
use crate::limits;

pub const NOT_UTF8: &str = "this is not valid UTF-8; save the text as UTF-8";

pub struct Source {
    text: Box<dyn Read>,
    /// What the parser was given, from the offset `held_from` on.
    held: Vec<u8>,
    held_from: u64,
    /// How much of `held` has been passed.
    passed: usize,
    line_ends: LineEnds,
    line: usize,
    record_bytes: usize,
}

/// A line ends with LF, CRLF or a lone CR.
#[derive(Default)]
struct LineEnds {
    count: usize,
    is_after_cr: bool,
}

impl LineEnds {
    fn add(&mut self, text: &[u8]) {
        for at in memchr::memchr2_iter(b'\r', b'\n', text) {
            let is_after_cr = if at == 0 { self.is_after_cr } else { text[at - 1] == b'\r' };
            self.count += usize::from(text[at] == b'\r' || !is_after_cr);
        }
        self.is_after_cr = text.last().map_or(self.is_after_cr, |last| *last == b'\r');
    }
}

impl Source {
    pub fn new(input: Input) -> Self {
        Self {
            text: Box::new(input.into_text()),
            held: Vec::new(),
            held_from: 0,
            passed: 0,
            line_ends: LineEnds::default(),
            line: 1,
            record_bytes: 0,
        }
    }

    /// Says that the parser holds nothing of what it has read so far.
    pub fn start_record(&mut self) {
        self.record_bytes = 0;
    }

    /// Moves on to an offset in the text. Returns the piece before it, without leading line ends.
    pub fn pass(&mut self, offset: u64) -> &[u8] {
        let end =
            (offset.saturating_sub(self.held_from) as usize).clamp(self.passed, self.held.len());
        let piece = &self.held[std::mem::replace(&mut self.passed, end)..end];
        let (blank, piece) =
            piece.split_at(piece.iter().take_while(|byte| b"\r\n".contains(byte)).count());
        self.line_ends.add(blank);
        self.line = self.line_ends.count + 1;
        self.line_ends.add(piece);
        piece
    }

    /// The line on which the last piece starts.
    pub fn line(&self) -> usize {
        self.line
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.record_bytes > limits::CONVERTED_RECORD_BYTES {
            return Err(io::Error::other(format!(
                "a row or element is past the limit of {} MiB. Is a quote left open?",
                limits::CONVERTED_RECORD_BYTES >> 20
            )));
        }
        self.held.drain(..self.passed);
        self.held_from += std::mem::take(&mut self.passed) as u64;
        let length = self.text.read(buffer)?;
        self.held.extend_from_slice(&buffer[..length]);
        self.record_bytes += length;
        Ok(length)
    }
}
