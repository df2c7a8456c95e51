//! The ids of an import's file, which join its edges to its vertices.

use std::fmt;

use foldhash::{HashMap, HashSet};
use graphfeed_actors::graph::{ElementId, Text};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::{Key, Value};

pub enum FileId {
    Number(i64),
    Text(TextId),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TextId {
    /// Equal texts in different spaces are different ids.
    space: Option<Text>,
    text: Text,
}

/// Gives each id a slot when it is first seen, so that an edge may come before its ends. `P` is a
/// place in the file.
pub struct FileIds<P> {
    numbers: HashMap<i64, i32>,
    texts: HashMap<TextId, i32>,
    /// Other tools count edges and vertices apart, so an edge may have the text id of a vertex.
    edge_texts: HashSet<TextId>,
    slots: Vec<Slot<P>>,
    text_bytes: usize,
}

struct Slot<P> {
    is_taken: bool,
    /// The index of the vertex that has the id.
    vertex: Option<i32>,
    /// The first edge that ends here.
    wanted_at: Option<P>,
}

impl<P> Default for FileIds<P> {
    fn default() -> Self {
        let (numbers, texts, edge_texts) = Default::default();
        Self { numbers, texts, edge_texts, slots: Vec::new(), text_bytes: 0 }
    }
}

impl<P: Copy + Ord> FileIds<P> {
    /// The memory that the text ids take. That of a number is small beside its element's.
    pub fn bytes(&self) -> usize {
        self.text_bytes
    }

    /// Gives the id to the vertex with this index, or else to an edge.
    pub fn define(&mut self, id: &FileId, vertex: Option<i32>) -> Result<(), String> {
        let was_taken = match (id, vertex) {
            (FileId::Text(id), None) => {
                self.text_bytes += Self::bytes_of(id);
                !self.edge_texts.insert(id.clone())
            }
            _ => {
                let slot = self.slot(id);
                let slot = &mut self.slots[slot as usize];
                slot.vertex = vertex;
                std::mem::replace(&mut slot.is_taken, true)
            }
        };
        if was_taken { Err(format!("the id {id} is used by an earlier line too")) } else { Ok(()) }
    }

    /// Notes that an edge ends at the id. What it returns stands for that vertex.
    pub fn want(&mut self, id: &FileId, place: P) -> ElementId {
        let slot = self.slot(id);
        self.slots[slot as usize].wanted_at.get_or_insert(place);
        ElementId(slot)
    }

    /// The index of the vertex for which [`Self::want`] gave a stand-in, if it has been defined.
    pub fn vertex(&self, stand_in: ElementId) -> Option<ElementId> {
        self.slots[stand_in.0 as usize].vertex.map(ElementId)
    }

    /// The first end of an edge that is no vertex.
    pub fn first_missing(&self) -> Option<(P, FileId)> {
        let missing = self.slots.iter().zip(0..).filter(|(slot, _)| slot.vertex.is_none());
        let (place, slot) = missing.filter_map(|(slot, at)| Some((slot.wanted_at?, at))).min()?;
        let number = self.numbers.iter().find(|it| *it.1 == slot).map(|it| FileId::Number(*it.0));
        let text = self.texts.iter().find(|it| *it.1 == slot).map(|it| FileId::Text(it.0.clone()));
        Some((place, number.or(text).expect("each slot has an id")))
    }

    fn slot(&mut self, id: &FileId) -> i32 {
        let next = self.slots.len() as i32;
        let slot = match id {
            FileId::Number(number) => *self.numbers.entry(*number).or_insert(next),
            FileId::Text(id) => *self.texts.entry(id.clone()).or_insert_with(|| {
                self.text_bytes += Self::bytes_of(id);
                next
            }),
        };
        if slot == next {
            self.slots.push(Slot { is_taken: false, vertex: None, wanted_at: None });
        }
        slot
    }

    fn bytes_of(id: &TextId) -> usize {
        let texts = id.text.len() + id.space.as_ref().map_or(0, Text::len);
        size_of::<(TextId, i32)>() + size_of::<Slot<P>>() + texts
    }
}

impl FileId {
    /// The id as a property's value, without its space.
    pub fn value(&self) -> Value {
        match self {
            Self::Number(number) => Value::of(number),
            Self::Text(id) => Value::of(&id.text),
        }
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(TextId { space: None, text }) => write!(f, "{text:?}"),
            Self::Text(TextId { space: Some(space), text }) => write!(f, "{text:?} in {space:?}"),
        }
    }
}

impl<'de> Deserialize<'de> for FileId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdVisitor)
    }
}

struct IdVisitor;

impl<'de> Visitor<'de> for IdVisitor {
    type Value = FileId;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a 64-bit integer, a text, or an array of an id space and a text")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<FileId, E> {
        Ok(FileId::Number(number))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<FileId, E> {
        let too_large = |_| E::invalid_value(Unexpected::Unsigned(number), &self);
        number.try_into().map(FileId::Number).map_err(too_large)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<FileId, E> {
        let Key(text) = Text::from(text).try_into().map_err(E::custom)?;
        Ok(FileId::Text(TextId { space: None, text }))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, array: A) -> Result<FileId, A::Error> {
        let (Key(space), Key(text)) = Deserialize::deserialize(SeqAccessDeserializer::new(array))?;
        Ok(FileId::Text(TextId { space: Some(space), text }))
    }
}
