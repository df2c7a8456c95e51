//! One update of a view, as the frames that its clients get.

use std::fmt;
use std::io::Write;
use std::iter::Peekable;
use std::str::FromStr;

use bytes::Bytes;
use graphfeed_actors::graph::ElementId;
use graphfeed_actors::{Seq, write_json_fragment};

use super::contents::Elements;
use crate::graph::Element;
use crate::graph::render::{Answer, Item};

const FRAME_BYTES: usize = 1 << 20;
const IDS_IN_AN_ITEM: usize = 256;

/// The `id:` of an update. The view's number is random, and is new each time that a view is opened. So
/// it stands for the server's run, the namespace's history, the query and the parameters.
#[derive(Clone, Copy)]
pub struct UpdateId {
    pub view: u64,
    pub position: Seq,
}

/// It is written in pieces of bounded size, which needn't end where a frame does.
pub struct Update {
    json: Answer,
    /// The rest of a large value.
    unsent: Bytes,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub id: UpdateId,
    pub seq: Seq,
    pub is_reset: bool,
}

struct Items {
    header: Header,
    removed: std::vec::IntoIter<ElementId>,
    put: Peekable<Elements>,
    place: Place,
    /// Roughly what the current frame has so far.
    frame_bytes: usize,
}

#[derive(Clone, Copy)]
enum Place {
    BeforeFrame,
    InRemove { is_first: bool },
    InPut,
    End,
}

impl Update {
    pub fn new(header: Header, removed: Vec<ElementId>, put: Elements) -> Self {
        let (removed, put) = (removed.into_iter(), put.peekable());
        let items = Items { header, removed, put, place: Place::BeforeFrame, frame_bytes: 0 };
        Self { json: Answer::of_view(items), unsent: Bytes::new() }
    }

    pub fn into_text(mut self) -> String {
        let pieces = std::iter::from_fn(|| self.next_piece(FRAME_BYTES));
        let whole = pieces.reduce(|mut whole, piece| {
            whole.extend(piece);
            whole
        });
        String::from_utf8(whole.unwrap_or_default()).expect("JSON is UTF-8")
    }

    /// A piece of at most about twice this size.
    pub fn next_piece(&mut self, bytes: usize) -> Option<Vec<u8>> {
        if self.unsent.is_empty() {
            self.unsent = self.json.next_piece(bytes)?;
        }
        let most = &self.unsent[..self.unsent.len().min(2 * bytes)];
        // The last character may be cut, and then goes with the next piece.
        let text = most.utf8_chunks().next()?.valid();
        let mut piece = Vec::with_capacity(text.len());
        write_json_fragment(&mut piece, text).expect("a Vec takes any write");
        // An empty slice would keep the buffer alive.
        self.unsent = if text.len() == self.unsent.len() {
            Bytes::new()
        } else {
            self.unsent.slice(text.len()..)
        };
        Some(piece)
    }
}

impl Iterator for Items {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let is_full = self.frame_bytes >= FRAME_BYTES;
        let mut text = Vec::new();
        self.place = match self.place {
            Place::End => return None,
            Place::BeforeFrame => {
                let reset =
                    if std::mem::take(&mut self.header.is_reset) { "\"reset\":true," } else { "" };
                put(
                    &mut text,
                    format_args!("data: {{\"seq\":{},{reset}\"remove\":[", self.header.seq),
                );
                Place::InRemove { is_first: true }
            }
            Place::InRemove { is_first } if !is_full && self.removed.len() > 0 => {
                for (index, id) in self.removed.by_ref().take(IDS_IN_AN_ITEM).enumerate() {
                    put(
                        &mut text,
                        format_args!("{}{id}", if is_first && index == 0 { "" } else { "," }),
                    );
                }
                self.frame_bytes += text.len();
                Place::InRemove { is_first: false }
            }
            Place::InRemove { .. } => {
                text.extend(b"],\"put\":[");
                Place::InPut
            }
            Place::InPut => {
                if let Some((id, element)) = self.put.next_if(|_| !is_full) {
                    self.frame_bytes += json_bytes(&element);
                    return Some(Item::Element(id, element));
                }
                self.end_frame(&mut text)
            }
        };
        Some(Item::Text(text))
    }
}

impl Items {
    /// The `id:` comes last, so that a client can't have it without the data.
    fn end_frame(&mut self, text: &mut Vec<u8>) -> Place {
        self.frame_bytes = 0;
        if self.removed.len() == 0 && self.put.peek().is_none() {
            put(text, format_args!("]}}\nid: {}\n\n", self.header.id));
            return Place::End;
        }
        // This is no valid id, so a client that resumes from it gets a reset.
        put(text, format_args!("],\"more\":true}}\nid: {}+\n\n", self.header.id));
        Place::BeforeFrame
    }
}

/// Roughly its size in a frame.
pub fn json_bytes(element: &Element) -> usize {
    element.weight()
        + 2 * element.properties.iter().len()
        + if element.ends.is_some() { 80 } else { 16 }
}

fn put(text: &mut Vec<u8>, arguments: fmt::Arguments) {
    text.write_fmt(arguments).expect("a Vec takes any write");
}

impl fmt::Display for UpdateId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}-{}", self.view, self.position)
    }
}

impl FromStr for UpdateId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (view, position) = text.split_once('-').ok_or(())?;
        let view = u64::from_str_radix(view, 16).map_err(drop)?;
        Ok(Self { view, position: position.parse().map_err(drop)? })
    }
}
