//! Texts of a declared type, as JSON values. No number goes through a float, which would round it.

use std::borrow::Cow;

use anyhow::{Result, anyhow};

use super::quoted;

pub enum Value<'a> {
    Text(&'a str),
    /// Valid JSON on one line.
    Json(Cow<'a, str>),
}

impl<'a> Value<'a> {
    pub fn into_json(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => serde_json::to_string(text).expect("a text serializes").into(),
            Self::Json(json) => json,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Boolean,
    Integer,
    Real,
}

impl Kind {
    /// Knows the names of Neo4j, Neptune and GraphML.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "string" | "char" | "point" | "duration" => Self::Text,
            "date" | "time" | "localtime" | "datetime" | "localdatetime" => Self::Text,
            "boolean" | "bool" => Self::Boolean,
            "byte" | "short" | "int" | "integer" | "long" => Self::Integer,
            "float" | "double" => Self::Real,
            _ => return None,
        })
    }

    pub fn read(self, text: &str) -> Result<Value<'_>> {
        let (json, wanted) = match self {
            Self::Text => return Ok(Value::Text(text)),
            Self::Boolean => {
                (boolean(text).map(|it| if it { "true" } else { "false" }.into()), "true or false")
            }
            Self::Integer => (integer(without_zero_fraction(text.trim())), "a whole number"),
            Self::Real => (number(text.trim()), "a finite number, such as 1234.5"),
        };
        json.map(Value::Json).ok_or_else(|| anyhow!("{} is not {wanted}", quoted(text)))
    }
}

pub fn boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 2]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    is_any(["true", "1"]).then_some(true).or(is_any(["false", "0"]).then_some(false))
}

/// pandas writes 7 as `7.0` in a column that has gaps.
pub fn without_zero_fraction(text: &str) -> &str {
    text.strip_suffix(".0").filter(|whole| is_integer(whole)).unwrap_or(text)
}

fn integer(text: &str) -> Option<Cow<'_, str>> {
    is_integer(text).then(|| number(text))?
}

pub fn is_integer(text: &str) -> bool {
    let digits = unsigned(text);
    !digits.is_empty() && are_digits(digits)
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Also takes the spellings that JSON forbids, such as `+1`, `007`, `.5` and `5.`.
pub fn number(text: &str) -> Option<Cow<'_, str>> {
    let size = unsigned(text);
    let (mantissa, exponent) = size.split_at(size.find(['e', 'E']).unwrap_or(size.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let is_number = are_digits(whole)
        && are_digits(fraction)
        && whole.len() + fraction.len() > 0
        && (exponent.is_empty() || is_integer(&exponent[1..]));
    if !is_number {
        return None;
    }
    let plain = Some(whole.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
    if plain == whole && !text.starts_with('+') && !mantissa.ends_with('.') {
        return Some(text.into());
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    Some([sign, plain, point, fraction, exponent].concat().into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_number_is_what_rust_reads_and_becomes_equal_json(text in "[-+.eE019]{0,6}") {
            let json = number(&text);
            prop_assert_eq!(json.as_ref().map(|it| it.parse().unwrap()), text.parse::<f64>().ok());
            prop_assert!(json.is_none_or(|json| crate::json::Value::parse(&json).is_ok()));
        }
    }
}
