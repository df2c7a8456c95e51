//! What a query asks of one element, in Cypher's logic of true, false and null.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use graphfeed_actors::graph::{self as feed, ElementId, Text};

use crate::graph::Element;
use crate::json::{Datum, Value, all_hold, any_holds};

/// Reading this many bytes of a value counts as one step of work.
const STEP_BYTES: usize = 64;
/// The values of an element up to this weight take no steps of their own.
const SMALL_WEIGHT: usize = 512;

/// The elements that one vertex or edge of a pattern can match.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selector {
    pub kind: feed::Element,
    /// A vertex's label, or an edge's type, must be one of these.
    pub names: Option<BTreeSet<Text>>,
    terms: Vec<Condition>,
    /// The steps that testing a small element takes.
    steps: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    IsNull(Operand),
    IsTrue(Operand),
    Compare(Operand, Operator, Operand),
    /// `IN` a constant list of texts, numbers and booleans, which is sorted by their fingerprints.
    Among(Operand, Vec<(u64, Value)>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Property(Text),
    Id,
    Constant(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    StartsWith,
    EndsWith,
    Contains,
}

impl Selector {
    pub fn any(kind: feed::Element) -> Self {
        Self { kind, names: None, terms: Vec::new(), steps: 0 }
    }

    pub(super) fn limit(&mut self, mut names: BTreeSet<Text>) {
        self.names.iter().for_each(|earlier| names.retain(|name| earlier.contains(name)));
        self.names = Some(names);
    }

    pub(super) fn require(&mut self, condition: Condition) {
        self.steps += condition.steps(None);
        self.terms.push(condition);
    }

    pub fn selects_all(&self) -> bool {
        self.names.is_none() && self.terms.is_empty()
    }

    pub fn selects(&self, id: ElementId, element: &Element) -> bool {
        let has_name =
            |names: &BTreeSet<_>| element.class_name().is_some_and(|it| names.contains(it));
        element.kind() == self.kind
            && self.names.as_ref().is_none_or(has_name)
            && self.terms.iter().all(|term| term.holds(id, element) == Some(true))
    }

    /// Roughly the most work that testing this element takes.
    pub fn steps_for(&self, element: &Element) -> usize {
        match self.steps {
            0 => 1,
            steps if element.weight() <= SMALL_WEIGHT => steps,
            _ => self.terms.iter().map(|term| term.steps(Some(element))).sum(),
        }
    }

    pub fn term_count(&self) -> usize {
        self.terms.len()
    }

    /// The keys of the properties that it tests.
    pub fn keys(&self) -> Vec<&Text> {
        let mut keys = Vec::new();
        self.terms.iter().for_each(|term| term.add_keys(&mut keys));
        keys
    }

    /// For each term that lets an id or a property have only a few values, those values.
    pub fn equalities(&self) -> impl Iterator<Item = (&Operand, Vec<&Value>)> {
        self.terms.iter().filter_map(Condition::equality)
    }

    pub(super) fn size(&self) -> usize {
        1 + self.steps + self.names.as_ref().map_or(0, BTreeSet::len)
    }
}

impl Condition {
    pub fn all(mut terms: Vec<Self>) -> Self {
        if terms.len() == 1 { terms.remove(0) } else { Self::All(terms) }
    }

    pub fn compare(left: Operand, operator: Operator, right: Operand) -> Self {
        if let (Operator::In, Operand::Constant(list)) = (operator, &right)
            && let Datum::List(list) = Datum::of(list.as_str())
            && list.items().all(|item| item == "null" || Datum::of(item).is_scalar())
        {
            let keyed = |item| (Datum::of(item).fingerprint(), Value::from_stored(item));
            let mut choices =
                Vec::from_iter(list.items().filter(|item| *item != "null").map(keyed));
            choices.sort_by_key(|(fingerprint, _)| *fingerprint);
            choices.dedup_by(|a, b| {
                Datum::of(a.1.as_str()).equals(&Datum::of(b.1.as_str())) == Some(true)
            });
            if !choices.is_empty() {
                let among = Self::Among(left, choices);
                let unknown = Self::IsTrue(Operand::Constant(Value::from_stored("null")));
                return if list.items().any(|item| item == "null") {
                    Self::Any(vec![among, unknown])
                } else {
                    among
                };
            }
        }
        Self::Compare(left, operator, right)
    }

    fn holds(&self, id: ElementId, element: &Element) -> Option<bool> {
        match self {
            Self::All(terms) => all_hold(terms.iter().map(|term| term.holds(id, element))),
            Self::Any(terms) => any_holds(terms.iter().map(|term| term.holds(id, element))),
            Self::Not(term) => term.holds(id, element).map(|holds| !holds),
            Self::IsNull(operand) => Some(matches!(operand.of(id, element), Datum::Null)),
            Self::IsTrue(operand) => match operand.of(id, element) {
                Datum::Boolean(value) => Some(value),
                _ => None,
            },
            Self::Compare(left, operator, right) => {
                operator.apply(&left.of(id, element), &right.of(id, element))
            }
            Self::Among(operand, choices) => match operand.of(id, element) {
                Datum::Null => None,
                value => {
                    let wanted = value.fingerprint();
                    let from = &choices[choices.partition_point(|choice| choice.0 < wanted)..];
                    let alike = from.iter().take_while(|choice| choice.0 == wanted);
                    any_holds(alike.map(|choice| value.equals(&Datum::of(choice.1.as_str()))))
                }
            },
        }
    }

    fn equality(&self) -> Option<(&Operand, Vec<&Value>)> {
        let found = match self {
            Self::Compare(subject, Operator::Equal, Operand::Constant(value))
            | Self::Compare(Operand::Constant(value), Operator::Equal, subject) => {
                (subject, vec![value])
            }
            Self::Among(subject, choices) => (subject, choices.iter().map(|it| &it.1).collect()),
            Self::Any(terms) => {
                let (subject, mut values) = terms.first()?.equality()?;
                for term in &terms[1..] {
                    values.extend(term.equality().filter(|other| other.0 == subject)?.1);
                }
                (subject, values)
            }
            _ => return None,
        };
        Some(found).filter(|(subject, _)| !matches!(subject, Operand::Constant(_)))
    }

    /// Without an element, its properties count as small.
    fn steps(&self, element: Option<&Element>) -> usize {
        let bytes = |operand: &Operand| operand.json(element).len();
        match self {
            Self::All(terms) | Self::Any(terms) => {
                terms.iter().map(|term| term.steps(element)).sum()
            }
            Self::Not(term) => 1 + term.steps(element),
            Self::IsNull(only) | Self::IsTrue(only) | Self::Among(only, _) => {
                1 + bytes(only) / STEP_BYTES
            }
            Self::Compare(left, Operator::In, right) => {
                // A list or a map is read again for each item, and an item may have only two bytes.
                let is_reread = left.json(element).starts_with(['[', '{']);
                let each = if is_reread { 1 + bytes(left) / STEP_BYTES } else { 1 };
                1 + bytes(left) / STEP_BYTES + each * bytes(right) / 4
            }
            Self::Compare(left, _, right) => 1 + (bytes(left) + bytes(right)) / STEP_BYTES,
        }
    }

    fn add_keys<'a>(&'a self, keys: &mut Vec<&'a Text>) {
        match self {
            Self::All(terms) | Self::Any(terms) => {
                terms.iter().for_each(|term| term.add_keys(keys))
            }
            Self::Not(term) => term.add_keys(keys),
            Self::IsNull(only) | Self::IsTrue(only) | Self::Among(only, _) => {
                keys.extend(only.key())
            }
            Self::Compare(left, _, right) => keys.extend(left.key().into_iter().chain(right.key())),
        }
    }
}

impl Operand {
    fn key(&self) -> Option<&Text> {
        if let Self::Property(key) = self { Some(key) } else { None }
    }

    /// It is empty for an id, and for a property that isn't there.
    fn json<'a>(&'a self, element: Option<&'a Element>) -> &'a str {
        match self {
            Self::Property(key) => {
                element.and_then(|it| it.properties.get(key)).map_or("", Value::as_str)
            }
            Self::Id => "",
            Self::Constant(value) => value.as_str(),
        }
    }

    /// Whether it may turn out to be null, or of the type that `is_wanted` accepts.
    pub(super) fn can_be(&self, is_wanted: fn(&Datum) -> bool) -> bool {
        match self {
            Self::Property(_) => true,
            Self::Id => false,
            Self::Constant(value) => {
                value.as_str() == "null" || is_wanted(&Datum::of(value.as_str()))
            }
        }
    }

    fn of<'a>(&'a self, id: ElementId, element: &'a Element) -> Datum<'a> {
        match self {
            Self::Property(key) => {
                element.properties.get(key).map_or(Datum::Null, |value| Datum::of(value.as_str()))
            }
            Self::Id => Datum::Number(id.0.into()),
            Self::Constant(value) => Datum::of(value.as_str()),
        }
    }
}

impl Operator {
    fn apply(self, left: &Datum, right: &Datum) -> Option<bool> {
        match (self, left, right) {
            (Self::Equal, ..) => left.equals(right),
            (Self::NotEqual, ..) => left.equals(right).map(|is_equal| !is_equal),
            (Self::Less, ..) => left.order(right).map(Ordering::is_lt),
            (Self::LessOrEqual, ..) => left.order(right).map(Ordering::is_le),
            (Self::Greater, ..) => left.order(right).map(Ordering::is_gt),
            (Self::GreaterOrEqual, ..) => left.order(right).map(Ordering::is_ge),
            (Self::In, _, Datum::List(list)) => {
                any_holds(list.items().map(|item| left.equals(&Datum::of(item))))
            }
            (Self::StartsWith, Datum::Text(a), Datum::Text(b)) => Some(a.starts_with(&**b)),
            (Self::EndsWith, Datum::Text(a), Datum::Text(b)) => Some(a.ends_with(&**b)),
            (Self::Contains, Datum::Text(a), Datum::Text(b)) => Some(a.contains(&**b)),
            _ => None,
        }
    }
}
