//! Compares JSON values by what they mean, as Cypher does. `None` stands for Cypher's null.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use serde_json::value::RawValue;

use super::Decimal;

/// A value that is ready to be compared. Lists and maps are read only as far as that needs.
pub enum Datum<'a> {
    Null,
    Boolean(bool),
    Number(Decimal),
    Text(Cow<'a, str>),
    List(Sequence<'a>),
    Map(Sequence<'a>),
    /// A number whose exponent is past 64 bits. It equals only its own spelling, and has no order.
    Vast(&'a str),
}

/// What stands between the brackets of a list, or the braces of a map.
#[derive(Clone, Copy)]
pub struct Sequence<'a>(&'a str);

impl<'a> Datum<'a> {
    /// `json` must be the text of a [`Value`](super::Value), or an item of one.
    pub fn of(json: &'a str) -> Self {
        let inside = || &json[1..json.len() - 1];
        match json.as_bytes()[0] {
            b'n' => Self::Null,
            b't' => Self::Boolean(true),
            b'f' => Self::Boolean(false),
            b'"' => Self::Text(unescape(json)),
            b'[' => Self::List(Sequence(inside())),
            b'{' => Self::Map(Sequence(inside())),
            _ => Decimal::parse(json).map_or(Self::Vast(json), Self::Number),
        }
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Null | Self::List(_) | Self::Map(_))
    }

    /// Whether it is null, or has a null anywhere inside. Such a value equals nothing.
    pub fn has_null(&self) -> bool {
        self.equals(self).is_none()
    }

    /// Values of different types are not equal.
    pub fn equals(&self, other: &Datum) -> Option<bool> {
        self.compare(other, false)
    }

    /// As [`Datum::equals`], but null is a value like any other.
    pub fn is_same_as(&self, other: &Datum) -> bool {
        self.compare(other, true) == Some(true)
    }

    fn compare(&self, other: &Datum, is_null_a_value: bool) -> Option<bool> {
        let equals = |a, b| Datum::of(a).compare(&Datum::of(b), is_null_a_value);
        match (self, other) {
            (Self::Null, Datum::Null) if is_null_a_value => Some(true),
            (Self::Null, _) | (_, Datum::Null) => None,
            (Self::List(a), Datum::List(b)) => {
                let pairs = a.paired_with(*b);
                all_hold(pairs.map(|(a, b)| a.zip(b).map_or(Some(false), |(a, b)| equals(a, b))))
            }
            (Self::Map(a), Datum::Map(b)) => match (a.entries(), b.entries()) {
                (a, b) if !a.keys().eq(b.keys()) => Some(false),
                (a, b) => all_hold(a.into_values().zip(b.into_values()).map(|(a, b)| equals(a, b))),
            },
            (Self::Vast(a), Datum::Vast(b)) => Some(a == b),
            _ => Some(self.order(other) == Some(Ordering::Equal)),
        }
    }

    /// Values of different types have no order, and neither have maps.
    pub fn order(&self, other: &Datum) -> Option<Ordering> {
        match (self, other) {
            (Self::Boolean(a), Datum::Boolean(b)) => Some(a.cmp(b)),
            (Self::Number(a), Datum::Number(b)) => Some(a.cmp(b)),
            (Self::Text(a), Datum::Text(b)) => Some(a.as_ref().cmp(b.as_ref())),
            (Self::List(a), Datum::List(b)) => {
                let mut orders = a.paired_with(*b).map(|pair| match pair {
                    (Some(a), Some(b)) => Datum::of(a).order(&Datum::of(b)),
                    (a, b) => Some(a.is_some().cmp(&b.is_some())),
                });
                orders
                    .find(|order| *order != Some(Ordering::Equal))
                    .unwrap_or(Some(Ordering::Equal))
            }
            _ => None,
        }
    }

    /// Equal values have the same one. It differs from one run of the server to the next.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = secret_hasher();
        std::mem::discriminant(self).hash(&mut hasher);
        match self {
            Self::Null => {}
            Self::Boolean(value) => value.hash(&mut hasher),
            Self::Number(value) => value.hash(&mut hasher),
            Self::Text(value) => value.hash(&mut hasher),
            Self::Vast(value) => value.hash(&mut hasher),
            Self::List(list) => {
                list.items().for_each(|item| hasher.write_u64(Datum::of(item).fingerprint()));
            }
            Self::Map(map) => (map.entries().into_iter())
                .for_each(|(key, value)| (key, Datum::of(value).fingerprint()).hash(&mut hasher)),
        }
        hasher.finish()
    }
}

impl<'a> Sequence<'a> {
    /// The JSON of each item of a list. For a map, keys and values take turns.
    pub fn items(self) -> impl Iterator<Item = &'a str> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
            let item = values.next()?.ok()?.get();
            rest = rest.get(item.len() + 1..).unwrap_or_default();
            Some(item)
        })
    }

    /// Goes on until both have ended.
    fn paired_with<'b>(
        self,
        other: Sequence<'b>,
    ) -> impl Iterator<Item = (Option<&'a str>, Option<&'b str>)> {
        let (mut own, mut other) = (self.items(), other.items());
        std::iter::repeat_with(move || (own.next(), other.next()))
            .take_while(|pair| *pair != (None, None))
    }

    fn entries(self) -> BTreeMap<Cow<'a, str>, &'a str> {
        let mut items = self.items();
        std::iter::from_fn(|| Some((unescape(items.next()?), items.next()?))).collect()
    }
}

/// A hasher whose seed clients don't know, so that they can't choose values that collide.
pub fn secret_hasher() -> impl Hasher {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    SEED.build_hasher()
}

/// Cypher's `AND`.
pub fn all_hold(terms: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    any_holds(terms.map(|term| term.map(|holds| !holds))).map(|any_fails| !any_fails)
}

/// Cypher's `OR`.
pub fn any_holds(terms: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut outcome = Some(false);
    for term in terms {
        match term {
            Some(true) => return term,
            Some(false) => {}
            None => outcome = None,
        }
    }
    outcome
}

fn unescape(string: &str) -> Cow<'_, str> {
    let decoded = string.contains('\\').then(|| serde_json::from_str(string).ok()).flatten();
    decoded.map_or(Cow::Borrowed(&string[1..string.len() - 1]), Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equality_goes_by_meaning_and_equal_values_share_a_fingerprint() {
        for (a, b, expected) in [
            ("1", "1.0", Some(true)),
            ("9007199254740993", "9007199254740992", Some(false)),
            (r#""é/""#, r#""\u00e9\/""#, Some(true)),
            ("1", r#""1""#, Some(false)),
            ("true", "1", Some(false)),
            ("null", "null", None),
            (r#"[1,"a,]",[2]]"#, r#"[1e0,"a,]",[2.0]]"#, Some(true)),
            ("[1,null]", "[1,null]", None),
            ("[1,null]", "[2,null]", Some(false)),
            ("[null]", "[null,1]", Some(false)),
            (r#"{"a":1,"b":{}}"#, r#"{"b":{},"\u0061":1.0}"#, Some(true)),
            (r#"{"a":1}"#, r#"{"b":1}"#, Some(false)),
            ("[]", "{}", Some(false)),
        ] {
            let (left, right) = (Datum::of(a), Datum::of(b));
            assert_eq!((left.equals(&right), right.equals(&left)), (expected, expected), "{a} {b}");
            assert!(expected != Some(true) || left.fingerprint() == right.fingerprint(), "{a} {b}");
        }
    }

    #[test]
    fn only_values_of_one_type_have_an_order() {
        let numbers = ["-1e3", "-2.5", "-0.01", "0", "1e-400", "0.1", "0.11", "2", "10", "1e400"];
        let texts = [r#""""#, r#""Z""#, r#""\u0061""#, r#""b""#, r#""\uffff""#, r#""😀""#];
        let types = [&numbers[..], &texts, &["false", "true"], &["[]", "[1]", "[1,0]", "[2]"]];
        let all = || {
            (0..).zip(types).flat_map(|(kind, values)| (0..).zip(values).map(move |it| (kind, it)))
        };
        for ((kind, (rank, a)), (other_kind, (other_rank, b))) in
            all().flat_map(|a| all().map(move |b| (a, b)))
        {
            let expected = (kind == other_kind).then(|| i32::cmp(&rank, &other_rank));
            assert_eq!(Datum::of(a).order(&Datum::of(b)), expected, "{a} {b}");
        }
        assert_eq!(Datum::of("[null]").order(&Datum::of("[1]")), None);
    }
}
