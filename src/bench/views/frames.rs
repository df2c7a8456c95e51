//! Reads the frames of a team's view.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use memchr::memchr;
use serde::Deserialize;

use crate::client::ViewFrame;

const DATA: &[u8] = b"data: ";
/// Subscribers of one view are rarely further apart than this many frames.
const MOST_REMEMBERED: usize = 512;

pub type Frame = ViewFrame<Person>;

#[derive(Deserialize)]
pub struct Person {
    pub id: u32,
    pub properties: Properties,
}

#[derive(Deserialize)]
pub struct Properties {
    pub score: Option<u64>,
}

/// Finds the `data:` lines of one stream, which may be cut into pieces anywhere.
#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    pub fn scan(
        &mut self,
        mut piece: &[u8],
        mut data: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while let Some(end) = memchr(b'\n', piece) {
            let mut joined = std::mem::take(&mut self.unfinished);
            let mut line = &piece[..end];
            if !joined.is_empty() {
                joined.extend_from_slice(line);
                line = &joined;
            }
            line.strip_prefix(DATA).map(&mut data).transpose()?;
            piece = &piece[end + 1..];
        }
        self.unfinished.extend_from_slice(piece);
        Ok(())
    }
}

/// Parses the frames of one view. Its subscribers mostly get the same bytes, and parsing those for
/// each of them would make the load slower than the server.
pub struct Parser {
    /// By `seq`. It is absent if the view has only one subscriber.
    recent: Option<BTreeMap<u64, Parsed>>,
}

struct Parsed {
    data: Box<[u8]>,
    frame: Rc<Frame>,
}

impl Parser {
    pub fn new(subscribers: usize) -> Self {
        Self { recent: (subscribers > 1).then(BTreeMap::new) }
    }

    pub fn parse(&mut self, data: &[u8]) -> Result<Rc<Frame>> {
        let known = self.recent.as_ref().and_then(|recent| recent.get(&leading_seq(data)?));
        if let Some(known) = known.filter(|known| *known.data == *data) {
            return Ok(known.frame.clone());
        }
        let frame: Frame = serde_json::from_slice(data).context("a view has a malformed frame")?;
        let frame = Rc::new(frame);
        if let Some(recent) = &mut self.recent {
            recent.insert(frame.seq, Parsed { data: data.into(), frame: frame.clone() });
            if recent.len() > MOST_REMEMBERED {
                recent.pop_first();
            }
        }
        Ok(frame)
    }
}

fn leading_seq(data: &[u8]) -> Option<u64> {
    let rest = data.strip_prefix(br#"{"seq":"#)?;
    str::from_utf8(&rest[..memchr(b',', rest)?]).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_found_wherever_the_stream_is_cut() {
        let text = b": keepalive\n\ndata: one\nid: a\n\ndata: two\nid: b\n\ndata: unfinished";
        for piece_size in 1..=text.len() {
            let (mut lines, mut found) = (Lines::default(), Vec::new());
            for piece in text.chunks(piece_size) {
                let note = |data: &[u8]| {
                    found.push(data.to_vec());
                    Ok(())
                };
                lines.scan(piece, note).unwrap();
            }
            assert_eq!(found, [b"one", b"two"], "pieces of {piece_size}");
        }
    }

    #[test]
    fn another_frame_with_the_same_seq_is_parsed_by_itself() {
        let mut parser = Parser::new(2);
        assert_eq!(parser.parse(br#"{"seq":1,"remove":[1],"put":[]}"#).unwrap().remove, [1]);
        assert_eq!(parser.parse(br#"{"seq":1,"remove":[2],"put":[]}"#).unwrap().remove, [2]);
    }
}
