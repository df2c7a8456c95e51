//! The filter grammar: values within a parameter are alternatives, and all parameters must hold.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error as NameError, StrDeserializer};

use super::{Element, ElementId, Kind, Text};

/// The most values that one filter may have, over all its parameters.
pub const MAX_FILTER_VALUES: usize = 1000;

const PARAMETERS: [&str; 7] =
    ["kinds", "elements", "labels", "keys", "ids", "edgeTypes", "commits"];

/// A choice of graph events. An empty set allows everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GraphFilter {
    /// Kinds of event. A resync passes whether or not it is here.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub kinds: BTreeSet<Kind>,
    /// Vertices, edges or both.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub elements: BTreeSet<Element>,
    /// Labels. An element without one doesn't match.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<Text>,
    /// Property keys. Only property events match.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub keys: BTreeSet<Text>,
    /// Elements by id.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ids: BTreeSet<ElementId>,
    /// Edge types. Only events of edges match.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub edge_types: BTreeSet<Text>,
    /// Whether each transaction ends with an `event: commit` frame.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub commits: bool,
}

/// Why query parameters don't make a valid filter.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidFilter(String);

impl GraphFilter {
    /// Reads a filter from percent-decoded query parameters. It ignores those that aren't its own,
    /// unless [they look mistyped](Self::recognize_parameter).
    ///
    /// Values are split at commas and trimmed. A backslash keeps the comma or space after it.
    pub fn from_query<'a>(
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, InvalidFilter> {
        let mut filter = Self::default();
        let mut room = MAX_FILTER_VALUES;
        for (name, list) in parameters {
            let Some(name) = Self::recognize_parameter(name, PARAMETERS)? else { continue };
            let text = |value: &str| Ok(Text::new(value));
            match name {
                "kinds" => extend(&mut filter.kinds, list, &mut room, named),
                "elements" => extend(&mut filter.elements, list, &mut room, named),
                "labels" => extend(&mut filter.labels, list, &mut room, text),
                "keys" => extend(&mut filter.keys, list, &mut room, text),
                "edgeTypes" => extend(&mut filter.edge_types, list, &mut room, text),
                "ids" => extend(&mut filter.ids, list, &mut room, |id| {
                    id.parse().map(ElementId).map_err(|_| format!("{id:?} is not an element id"))
                }),
                "commits" => (list.to_ascii_lowercase().parse())
                    .map(|commits| filter.commits = commits)
                    .map_err(|_| format!("{list:?} is neither true nor false")),
                _ => unreachable!("each of the parameters has an arm"),
            }
            .map_err(|cause| InvalidFilter(format!("`{name}`: {cause}")))?;
        }
        Ok(filter)
    }

    /// Which of the `known` query parameters `name` is, in any letter case.
    ///
    /// A name that is one edit or one swap of neighbours away from a known one, such as `id` or
    /// `lables`, is an error. Underscores, hyphens and an index don't count as edits, so
    /// `edge_type` and `labels[0]` are errors too, and so is `since` for `since_seq`. Any other
    /// name, such as a cache buster, is `None`.
    pub fn recognize_parameter<'k>(
        name: &str,
        known: impl IntoIterator<Item = &'k str> + Clone,
    ) -> Result<Option<&'k str>, InvalidFilter> {
        if let Some(same) = known.clone().into_iter().find(|it| it.eq_ignore_ascii_case(name)) {
            return Ok(Some(same));
        }
        let stem = name.split_once('[').filter(|_| name.ends_with(']')).map_or(name, |it| it.0);
        // Comparing the lengths first keeps a huge name cheap.
        let is_near = |known: &&str| {
            stem.len().abs_diff(known.len()) <= char::MAX.len_utf8()
                && (strsim::osa_distance(&plain(stem), &plain(known)) <= 1
                    || known.strip_suffix("_seq").is_some_and(|it| it.eq_ignore_ascii_case(stem)))
        };
        match known.into_iter().find(is_near) {
            Some(meant) => Err(InvalidFilter(format!(
                "`{name}`: there is no such parameter; did you mean `{meant}`?"
            ))),
            None => Ok(None),
        }
    }
}

/// The name without what differs between naming styles.
fn plain(name: &str) -> String {
    name.replace(['_', '-'], "").to_ascii_lowercase()
}

fn extend<V: Ord>(
    set: &mut BTreeSet<V>,
    list: &str,
    room: &mut usize,
    parse: impl Fn(&str) -> Result<V, String>,
) -> Result<(), String> {
    for value in values(list).filter(|value| !value.is_empty()) {
        *room = (room.checked_sub(1))
            .ok_or_else(|| format!("a filter takes at most {MAX_FILTER_VALUES} values"))?;
        set.insert(parse(&value)?);
    }
    Ok(())
}

/// The values between a list's commas, trimmed and with their escapes undone.
fn values(list: &str) -> impl Iterator<Item = String> {
    let mut characters = list.chars().peekable();
    std::iter::from_fn(move || {
        characters.peek()?;
        let (mut value, mut trimmed_length) = (String::new(), 0);
        while let Some(character) = characters.next().filter(|character| *character != ',') {
            if character.is_whitespace() {
                value.extend((!value.is_empty()).then_some(character));
                continue;
            }
            let is_escaped =
                |next: &char| character == '\\' && (*next == ',' || next.is_whitespace());
            value.push(characters.next_if(is_escaped).unwrap_or(character));
            trimmed_length = value.len();
        }
        value.truncate(trimmed_length);
        Some(value)
    })
}

fn named<V: DeserializeOwned>(name: &str) -> Result<V, String> {
    V::deserialize(StrDeserializer::<NameError>::new(name))
        .map_err(|error| error.to_string().replacen("variant", "value", 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(query: &str) -> Result<GraphFilter, InvalidFilter> {
        GraphFilter::from_query(query.split('&').filter_map(|pair| pair.split_once('=')))
    }

    #[test]
    fn values_repeat_split_and_keep_escaped_commas() {
        let filter = parse(r"labels=a,b\,c,,d\&labels=e&unknown=1").unwrap();
        assert_eq!(Vec::from_iter(filter.labels), ["a", "b,c", r"d\", "e"]);
    }

    #[test]
    fn names_take_any_case_and_values_are_trimmed_unless_escaped() {
        let filter = parse(r"LABELS= a , b c ,\ d\ , ,e\\ f&edgetypes=x&Ids=1, 2").unwrap();
        assert_eq!(Vec::from_iter(filter.labels), [" d ", "a", "b c", r"e\ f"]);
        assert_eq!((filter.edge_types.len(), filter.ids.len()), (1, 2));
    }

    #[test]
    fn errors_name_the_cause() {
        let too_many = format!("ids={}", "1,".repeat(MAX_FILTER_VALUES + 1));
        for (query, cause) in [
            ("kinds=VertexCreated", "`VertexCreated`"),
            ("elements=node", "`vertex` or `edge`"),
            ("label=person", "`labels`"),
            ("Lables=person", "`labels`"),
            ("id=0", "`ids`"),
            ("edge_types=x", "`edgeTypes`"),
            ("edge_type=x", "`edgeTypes`"),
            ("labels[]=x", "`labels`"),
            ("labels[0]=x", "`labels`"),
            ("id[12]=1", "`ids`"),
            ("ids=1,x", "\"x\""),
            ("commits=yes", "\"yes\""),
            (&too_many, "1000"),
        ] {
            let error = parse(query).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn since_is_a_near_miss_only_where_the_route_takes_since_seq() {
        let recognize = |name, known: &'static str| GraphFilter::recognize_parameter(name, [known]);
        assert!(recognize("Since", "since_seq").unwrap_err().to_string().contains("`since_seq`"));
        assert_eq!(recognize("since", "since"), Ok(Some("since")));
        for unrelated in ["_", "_t", "[]", "cb[0]", "agent"] {
            assert_eq!(recognize(unrelated, "ids"), Ok(None));
            assert_eq!(recognize(unrelated, "agent_profile"), Ok(None));
        }
    }

    proptest! {
        #[test]
        fn any_label_can_be_asked_for(label in r"(?s)(.|[ ,\\])+") {
            let escaped = String::from_iter(label.chars().flat_map(|character| {
                let needs_escape = character == ',' || character.is_whitespace();
                needs_escape.then_some('\\').into_iter().chain([character])
            }));
            let filter = GraphFilter::from_query([("labels", escaped.as_str())]).unwrap();
            prop_assert_eq!(Vec::from_iter(filter.labels), [label]);
        }
    }
}
