//! JSON values, kept as their text so that no number loses a digit.

use graphfeed_actors::graph::Text;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::limits;

/// Valid JSON on one line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value(Text);

impl Value {
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self(serde_json::to_string(value).expect("plain data serializes").into())
    }

    pub fn from_raw(raw: &RawValue) -> Result<Self, String> {
        let text = raw.get();
        if text.starts_with(['[', '{']) || text.contains('\\') {
            compact(text)
        } else {
            Ok(Self(text.into()))
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        Self::from_raw(serde_json::from_str(text).map_err(|error| error.to_string())?)
    }

    /// The text must be one that [`Value::as_str`] gave.
    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<[u8]> for Value {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// Drops the white space between tokens, and checks the depth and the escapes on the way.
fn compact(json: &str) -> Result<Value, String> {
    let mut compacted = String::new();
    let (mut depth, mut copied, mut string_start, mut is_escaped) = (0, 0, None, false);
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => match string_start.take() {
                None => string_start = Some(at),
                Some(start) => check_escapes(&json[start..=at])?,
            },
            _ if string_start.is_some() => {}
            b'[' | b'{' if depth == limits::JSON_DEPTH => {
                return Err(format!("JSON nesting is past the limit of {depth} levels"));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b' ' | b'\t' | b'\r' | b'\n' => {
                compacted.push_str(&json[copied..at]);
                copied = at + 1;
            }
            _ => {}
        }
    }
    Ok(Value(if copied == 0 { json.into() } else { (compacted + &json[copied..]).into() }))
}

/// Refuses half a surrogate pair. Once stored, it would make a client with a strict parser refuse
/// every answer that holds it, including the whole graph.
fn check_escapes(string: &str) -> Result<(), String> {
    if string.contains("\\u") && serde_json::from_str::<String>(string).is_err() {
        return Err("a string has a \\u escape that is half of a surrogate pair".into());
    }
    Ok(())
}

/// Any JSON value, nested at most 64 deep.
#[derive(Clone, ToSchema)]
#[schema(value_type = Value)]
pub struct Json(pub Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::from_raw(Deserialize::deserialize(deserializer)?).map(Self).map_err(Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_space_between_tokens_is_dropped() {
        let value = Value::parse("{ \"a [\\\" b\\\\\" :\r\n\t[ 1.10 , 1e400 ] }").unwrap();
        assert_eq!(value.as_str(), r#"{"a [\" b\\":[1.10,1e400]}"#);
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth| Value::parse(&("[".repeat(depth) + &"]".repeat(depth)));
        assert!(nested(limits::JSON_DEPTH).is_ok());
        assert!(nested(limits::JSON_DEPTH + 1).unwrap_err().contains("64"));
    }
}
