//! Splits a text into lines as its bytes arrive.

use encoding_rs::{Decoder, DecoderResult, UTF_8};

/// A line ends with LF, CRLF or a lone CR. A byte-order mark is honoured and removed.
pub struct LineReader {
    decoder: Decoder,
    /// The text after the last line that was given out.
    rest: String,
    lines_read: usize,
}

impl Default for LineReader {
    fn default() -> Self {
        Self { decoder: UTF_8.new_decoder(), rest: String::new(), lines_read: 0 }
    }
}

impl LineReader {
    /// The memory that the unfinished line takes.
    pub fn held_bytes(&self) -> usize {
        self.rest.len()
    }

    /// Calls `read` with each line that these bytes complete, and its number.
    pub fn feed(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        mut read: impl FnMut(&str, usize) -> Result<(), String>,
    ) -> Result<(), String> {
        // Only the last byte of the old text can be a line end: a CR, which an LF may follow.
        let searched = self.rest.len().saturating_sub(1);
        let room = self.decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        self.rest.reserve(room.expect("the bytes are in memory"));
        let (outcome, _) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.rest, is_last);
        let is_malformed = matches!(outcome, DecoderResult::Malformed(..));

        let new = &self.rest.as_bytes()[searched..];
        let new = if is_malformed { new } else { new.strip_suffix(b"\r").unwrap_or(new) };
        let whole = match memchr::memrchr2(b'\r', b'\n', new) {
            _ if is_last && !is_malformed => self.rest.len(),
            Some(line_end) => searched + line_end + 1,
            None => 0,
        };
        for line in lines(&self.rest[..whole]) {
            self.lines_read += 1;
            read(line, self.lines_read)?;
        }
        if whole > 0 {
            self.rest.drain(..whole);
            // The room of a long line would otherwise stay allocated, and count as nothing.
            self.rest.shrink_to_fit();
        }
        match is_malformed {
            true => Err(not_valid(self.lines_read + 1, self.decoder.encoding().name())),
            false => Ok(()),
        }
    }
}

pub(super) fn not_valid(line: usize, encoding: &str) -> String {
    format!("line {line} is not valid {encoding}; save the text as UTF-8")
}

/// As `str::lines`, but a lone CR ends a line too.
pub(super) fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let end = memchr::memchr2(b'\r', b'\n', text.as_bytes()).unwrap_or(text.len());
        let (line, rest) = text.split_at(end);
        text = rest.strip_prefix("\r\n").or(rest.get(1..)).unwrap_or_default();
        Some(line)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_lines_are_the_same_wherever_the_bytes_are_cut(
            text in "[aé😀\r\n]{0,30}",
            is_utf16: bool,
            piece in 1..8usize,
        ) {
            let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            let bytes: Vec<u8> = if is_utf16 { utf16 } else { text.clone().into() };
            let (mut reader, mut read) = (LineReader::default(), Vec::new());
            for bytes in bytes.chunks(piece).chain([&[][..]]) {
                let keep = |line: &str, number| {
                    read.push((line.to_owned(), number));
                    Ok(())
                };
                reader.feed(bytes, bytes.is_empty(), keep).unwrap();
            }
            prop_assert_eq!(read, Vec::from_iter(lines(&text).map(String::from).zip(1..)));
        }
    }
}
