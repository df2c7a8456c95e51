//! Strict reading of JSON input, within the limits.

mod comparison;
mod decimal;
mod lines;
mod value;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

pub use comparison::{Datum, all_hold, any_holds, secret_hasher};
pub use decimal::Decimal;
use graphfeed_actors::graph::{ElementId, Text};
pub use lines::LineReader;
use lines::{lines, not_valid};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;
pub use value::{Json, Value};

use crate::limits;

/// Decodes UTF-8, or UTF-16 if a byte-order mark says so. The mark is removed.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    let line = lines(&text).take_while(|line| !line.contains('\u{fffd}')).count() + 1;
    Err(not_valid(line, encoding.name()))
}

/// Parses JSON, with an error that names the field at fault.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path slows parsing, so it is only done to explain a failure.
        let again = &mut serde_json::Deserializer::from_str(text);
        match serde_path_to_error::deserialize::<_, T>(again) {
            Err(at) if error.is_data() && at.path().iter().len() > 0 => at.to_string(),
            _ if error.is_data() => error.to_string(),
            _ => format!("not valid JSON: {error}"),
        }
    })
}

/// For `deserialize_with`, on a field where `null` isn't the same as absent.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A request's body, once it is parsed.
pub trait Input: DeserializeOwned + Send + 'static {
    /// The memory that it takes apart from its texts. For many small items, that is far more than
    /// the body.
    fn overhead(&self) -> usize {
        size_of::<Self>()
    }
}

impl Input for ElementId {}

impl<T: DeserializeOwned + Send + 'static> Input for Object<T> {}

impl<T: Input> Input for Items<T> {
    fn overhead(&self) -> usize {
        self.0.iter().map(T::overhead).sum()
    }
}

/// A struct that must be written as an object. serde alone also takes an array of its fields.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

/// An array that is refused as soon as it passes the limit on a batch.
pub struct Items<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Items<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bounded<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Vec<T>, A::Error> {
                let mut items = Vec::new();
                while let Some(item) = array.next_element()? {
                    if items.len() == limits::BATCH_ITEMS {
                        let limit = limits::BATCH_ITEMS;
                        return Err(Error::custom(format!("a batch takes at most {limit} items")));
                    }
                    items.push(item);
                }
                Ok(items)
            }
        }

        deserializer.deserialize_seq(Bounded(PhantomData)).map(Self)
    }
}

/// Text of at most 1,024 bytes.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(try_from = "Text")]
#[schema(value_type = String, max_length = 1024)]
pub struct Label(pub Text);

impl TryFrom<Text> for Label {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        match text.len() {
            0..=limits::NAME_BYTES => Ok(Self(text)),
            length => Err(format!("{length} bytes is past the limit of {}", limits::NAME_BYTES)),
        }
    }
}

/// Text of 1 to 1,024 bytes.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(try_from = "Text")]
#[schema(value_type = String, min_length = 1, max_length = 1024)]
pub struct Key(pub Text);

impl TryFrom<Text> for Key {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        if text.is_empty() {
            return Err("it must not be empty".into());
        }
        Label::try_from(text).map(|label| Self(label.0))
    }
}
