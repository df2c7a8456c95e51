//! Fallen-8's typed properties, a .NET type name and a text, as JSON values.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use crate::json::Value;

pub const PREFIX: &str = "System.";

pub fn decode(type_name: &str, value: &Value) -> Result<Value, String> {
    let json = value.as_str();
    if json == "null" {
        return Ok(value.clone());
    }
    // The value is a string as a rule, but clients also send a bare number or boolean.
    let text = match serde_json::from_str::<&str>(json) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => serde_json::from_str(json).map_or(Cow::Borrowed(json), Cow::Owned),
    };
    let unknown = || format!("{type_name:?} is not a known property type");
    let name = type_name.strip_prefix(PREFIX).ok_or_else(unknown)?;
    let item = |kind: &DotNetType, text: &str| {
        kind.decode(text).ok_or_else(|| format!("{text:?} is not a {type_name} that JSON can hold"))
    };
    let Some(name) = name.strip_suffix("[]") else {
        return item(&DotNetType::of(name).ok_or_else(unknown)?, &text);
    };
    // A list of texts has no safe separator.
    let kind = DotNetType::of(name)
        .filter(|kind| !matches!(kind, DotNetType::Text))
        .ok_or_else(unknown)?;
    let list = text.trim();
    let list = list.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(list);
    let mut array = String::with_capacity(list.len() + 2) + "[";
    for text in list.split(',').filter(|_| !list.is_empty()) {
        array.extend([if array.len() > 1 { "," } else { "" }, item(&kind, text)?.as_str()]);
    }
    Value::parse(&(array + "]"))
}

enum DotNetType {
    Text,
    Boolean,
    Integer(RangeInclusive<i128>),
    Real,
}

impl DotNetType {
    fn of(name: &str) -> Option<Self> {
        let signed = |bits: u32| Self::Integer(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1);
        let unsigned = |bits: u32| Self::Integer(0..=(1 << bits) - 1);
        Some(match name {
            "String" | "Char" | "Guid" | "DateTime" | "DateTimeOffset" | "TimeSpan" => Self::Text,
            "Boolean" => Self::Boolean,
            "Single" | "Double" | "Decimal" => Self::Real,
            "SByte" => signed(8),
            "Int16" => signed(16),
            "Int32" => signed(32),
            "Int64" => signed(64),
            "Byte" => unsigned(8),
            "UInt16" => unsigned(16),
            "UInt32" => unsigned(32),
            "UInt64" => unsigned(64),
            _ => return None,
        })
    }

    fn decode(&self, text: &str) -> Option<Value> {
        let trimmed = text.trim();
        match self {
            Self::Text => Some(Value::of(text)),
            Self::Boolean => trimmed.to_ascii_lowercase().parse().ok().map(|b: bool| Value::of(&b)),
            Self::Integer(range) => {
                trimmed.parse().ok().filter(|n| range.contains(n)).map(|n| Value::of(&n))
            }
            // The digits stay as they are: going through a float would round them.
            Self::Real => Some(trimmed)
                .filter(|text| text.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
                .and_then(|text| Value::parse(text).ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(name: &str, text: &str) -> Result<String, String> {
        decode(&format!("{PREFIX}{name}"), &Value::of(text)).map(|value| value.as_str().to_owned())
    }

    #[test]
    fn values_keep_every_digit() {
        for (name, text, json) in [
            ("String", "a \"b\"", r#""a \"b\"""#),
            ("String", "12", r#""12""#),
            ("Boolean", "True", "true"),
            ("UInt64", "18446744073709551615", "18446744073709551615"),
            ("Decimal", "0.1000000000000000000000000001", "0.1000000000000000000000000001"),
            ("Double", "1E+20", "1E+20"),
            ("Single[]", "0.5, -1e-5", "[0.5,-1e-5]"),
            ("Single[]", "", "[]"),
        ] {
            assert_eq!(decoded(name, text).as_deref(), Ok(json));
        }
    }

    #[test]
    fn what_does_not_fit_its_type_is_refused() {
        for (name, text) in [
            ("Byte", "256"),
            ("Int32", "1.5"),
            ("Double", "1,5"),
            ("Double", "NaN"),
            ("Double", "[1]"),
            ("Single[]", "1,,2"),
            ("Object", "x"),
        ] {
            assert!(decoded(name, text).unwrap_err().contains(name));
        }
    }
}
