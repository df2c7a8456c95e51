//! Finding the content and the end of an HTTP/1.1 reply's body, without copying it.

use anyhow::{Context, Result, bail};
use httparse::Header;

/// The value of a header, if it is there and is text.
pub fn header<'a>(headers: &[Header<'a>], name: &str) -> Option<&'a str> {
    let header = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
    str::from_utf8(header.value).ok()
}

/// What comes next in a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    /// This many bytes, then the end.
    Sized(u64),
    /// Everything until the server closes the connection.
    UntilClose,
    /// More digits of a chunk's size, which is this much so far.
    ChunkSize(u64),
    /// The rest of the line that gave a chunk this size.
    ChunkSizeEnd(u64),
    /// This many bytes of a chunk.
    Chunk(u64),
    /// The line end after a chunk.
    ChunkEnd { last: bool },
    /// Nothing.
    Done,
}

impl Body {
    /// The body that follows this head.
    pub fn after(status: u16, headers: &[Header]) -> Result<Self> {
        if status == 204 {
            return Ok(Self::Done);
        }
        if header(headers, "transfer-encoding").is_some() {
            return Ok(Self::ChunkSize(0));
        }
        let Some(length) = header(headers, "content-length") else { return Ok(Self::UntilClose) };
        Ok(match length.parse().context("the reply has a malformed Content-Length")? {
            0 => Self::Done,
            length => Self::Sized(length),
        })
    }

    /// Takes the next bytes from the socket, and passes on the content among them.
    pub fn decode(
        &mut self,
        mut input: &[u8],
        mut content: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while let Some((&byte, rest)) = input.split_first() {
            match *self {
                Self::UntilClose => return content(input),
                Self::Sized(left) | Self::Chunk(left) => {
                    let (piece, rest) = input.split_at(left.min(input.len() as u64) as usize);
                    content(piece)?;
                    *self = self.with_left(left - piece.len() as u64);
                    input = rest;
                }
                _ => {
                    *self = self.after_framing(byte)?;
                    input = rest;
                }
            }
        }
        Ok(())
    }

    fn with_left(self, left: u64) -> Self {
        match (self, left) {
            (Self::Chunk(_), 0) => Self::ChunkEnd { last: false },
            (Self::Chunk(_), _) => Self::Chunk(left),
            (_, 0) => Self::Done,
            _ => Self::Sized(left),
        }
    }

    fn after_framing(self, byte: u8) -> Result<Self> {
        Ok(match (self, byte) {
            (Self::ChunkSize(size), b'\r' | b';') => Self::ChunkSizeEnd(size),
            (Self::ChunkSize(size), _) => {
                let digit = char::from(byte).to_digit(16);
                let size = digit.and_then(|digit| Some(size.checked_mul(16)? + u64::from(digit)));
                Self::ChunkSize(size.context("the reply has a malformed chunk size")?)
            }
            (Self::ChunkSizeEnd(0), b'\n') => Self::ChunkEnd { last: true },
            (Self::ChunkSizeEnd(size), b'\n') => Self::Chunk(size),
            (Self::ChunkSizeEnd(_), _) | (Self::ChunkEnd { .. }, b'\r') => self,
            (Self::ChunkEnd { last: true }, b'\n') => Self::Done,
            (Self::ChunkEnd { last: false }, b'\n') => Self::ChunkSize(0),
            _ => bail!("the reply is longer than it said"),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decode(mut body: Body, wire: &[u8], read_size: usize) -> Result<(Vec<u8>, Body)> {
        let mut content = Vec::new();
        for read in wire.chunks(read_size) {
            body.decode(read, |piece| {
                content.extend_from_slice(piece);
                Ok(())
            })?;
        }
        Ok((content, body))
    }

    #[test]
    fn a_sized_body_ends_at_its_length() {
        assert_eq!(decode(Body::Sized(3), b"abc", 2).unwrap(), (b"abc".to_vec(), Body::Done));
        assert!(decode(Body::Sized(2), b"abc", 3).is_err());
    }

    #[test]
    fn malformed_chunks_are_errors() {
        for wire in ["x\r\n", "11111111111111111\r\n", "1\r\nab\r\n"] {
            assert!(decode(Body::ChunkSize(0), wire.as_bytes(), 64).is_err(), "{wire:?}");
        }
    }

    proptest! {
        #[test]
        fn chunks_survive_any_read_size(
            chunks in prop::collection::vec("[a-f0-9\r\n]{1,40}", 0..8),
            read_size in 1..100usize,
        ) {
            let framed = chunks.iter().map(|chunk| format!("{:X}\r\n{chunk}\r\n", chunk.len()));
            let wire = framed.collect::<String>() + "0\r\n\r\n";
            let decoded = decode(Body::ChunkSize(0), wire.as_bytes(), read_size).unwrap();
            prop_assert_eq!(decoded, (chunks.concat().into_bytes(), Body::Done));
        }
    }
}
