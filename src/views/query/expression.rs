//! Reads a `WHERE`, and the constants in a pattern.

use std::collections::BTreeMap;

use graphfeed_actors::graph::Text;

use super::Parameters;
use super::condition::{Condition, Operand, Operator};
use super::lexer::{Fault, Form, Parsed};
use super::tokens::{Mention, Tokens};
use crate::json::{Datum, Value};
use crate::limits;

const COMPARISONS: [(&str, Operator); 6] = [
    ("=", Operator::Equal),
    ("<>", Operator::NotEqual),
    ("<", Operator::Less),
    ("<=", Operator::LessOrEqual),
    (">", Operator::Greater),
    (">=", Operator::GreaterOrEqual),
];
const OPERATOR_STARTS: &str = "= <> < <= > >= IN IS STARTS ENDS CONTAINS";

pub struct Expressions<'a, 'p> {
    tokens: &'p mut Tokens<'a>,
    parameters: &'p Parameters,
    constant_bytes: &'p mut usize,
    depth: usize,
}

/// A condition that is about one variable, or about none.
pub struct Term {
    pub condition: Condition,
    pub variable: Option<Mention>,
}

type Side = (Operand, Option<Mention>);

impl<'a, 'p> Expressions<'a, 'p> {
    pub fn new(
        tokens: &'p mut Tokens<'a>,
        parameters: &'p Parameters,
        constant_bytes: &'p mut usize,
    ) -> Self {
        Self { tokens, parameters, constant_bytes, depth: 0 }
    }

    /// Reads a condition, and returns the terms of its outermost `AND`.
    pub fn terms(&mut self) -> Parsed<Vec<Term>> {
        let first = self.conjunction()?;
        if !self.tokens.peek().is("OR") {
            return Ok(first);
        }
        let mut alternatives = vec![join(first, Condition::all)?];
        while self.tokens.eat("OR") {
            alternatives.push(join(self.conjunction()?, Condition::all)?);
        }
        Ok(vec![join(alternatives, Condition::Any)?])
    }

    /// A literal or a parameter.
    pub fn constant(&mut self) -> Parsed<Value> {
        let at = self.tokens.peek().at;
        let value = match self.tokens.peek().form.clone() {
            Form::Symbol if self.tokens.eat("[") => return self.nested(Self::list),
            Form::Symbol if self.tokens.eat("{") => return self.nested(Self::map),
            Form::Symbol
                if self.tokens.ahead(1).form == Form::Number
                    && self.tokens.peek().is_any("- +") =>
            {
                number(self.tokens.take().text.trim_matches('+'), self.tokens.peek().text)
            }
            Form::Number => number("", self.tokens.peek().text),
            Form::Text(text) => Value::of(&text),
            Form::Word if self.tokens.peek().is_any("true false null") => {
                Value::from_stored(&self.tokens.peek().text.to_ascii_lowercase())
            }
            Form::Parameter(name) => match self.parameters.get(&name) {
                Some(value) => value.0.clone(),
                None => return Err(Fault::new(at, format!("the parameter {name:?} is missing"))),
            },
            _ => return Err(self.tokens.unexpected("a literal or a parameter")),
        };
        if matches!(Datum::of(value.as_str()), Datum::Vast(_)) {
            return Err(Fault::new(at, "this number's exponent doesn't fit in 64 bits"));
        }
        self.tokens.take();
        *self.constant_bytes += value.as_str().len();
        if *self.constant_bytes > limits::QUERY_VALUE_BYTES {
            return Err(Fault::new(at, "a query's values can be at most 256 KiB in all"));
        }
        Ok(value)
    }

    fn conjunction(&mut self) -> Parsed<Vec<Term>> {
        let mut terms = self.factor()?;
        while self.tokens.eat("AND") {
            terms.extend(self.factor()?);
        }
        Ok(terms)
    }

    fn factor(&mut self) -> Parsed<Vec<Term>> {
        if self.tokens.eat("NOT") {
            let negate = |all| Condition::Not(Condition::all(all).into());
            return Ok(vec![join(self.nested(Self::factor)?, negate)?]);
        }
        if self.tokens.after_parentheses().is_any(OPERATOR_STARTS) || !self.tokens.eat("(") {
            return self.predicate();
        }
        let terms = self.nested(Self::terms)?;
        self.tokens.expect(")").map(|()| terms)
    }

    /// `1 < v.x < 5` is two terms.
    fn predicate(&mut self) -> Parsed<Vec<Term>> {
        let (mut left, mut terms) = (self.operand()?, Vec::new());
        while let Some((_, operator)) = COMPARISONS.iter().find(|it| self.tokens.eat(it.0)) {
            let right = self.operand()?;
            terms.push(compare(std::mem::replace(&mut left, right.clone()), *operator, right)?);
        }
        if terms.is_empty() {
            terms.push(self.test(left)?);
        }
        self.refuse_operator()?;
        Ok(terms)
    }

    fn refuse_operator(&self) -> Parsed<()> {
        match self.tokens.peek().is_any(OPERATOR_STARTS) {
            true => Err(self.tokens.fault("comparing a comparison's result isn't supported")),
            false => Ok(()),
        }
    }

    /// What may follow an operand, other than a comparison.
    fn test(&mut self, (operand, variable): Side) -> Parsed<Term> {
        if self.tokens.eat("IS") {
            let is_negated = self.tokens.eat("NOT");
            self.tokens.expect("NULL")?;
            let is_null = Condition::IsNull(operand);
            let condition = if is_negated { Condition::Not(is_null.into()) } else { is_null };
            return Ok(Term { condition, variable });
        }
        let operator = if self.tokens.eat("IN") {
            Operator::In
        } else if self.tokens.eat("CONTAINS") {
            Operator::Contains
        } else if self.tokens.eat("STARTS") {
            self.tokens.expect("WITH").map(|()| Operator::StartsWith)?
        } else if self.tokens.eat("ENDS") {
            self.tokens.expect("WITH").map(|()| Operator::EndsWith)?
        } else if self.tokens.peek().is("NOT") {
            return Err(self.tokens.fault("NOT goes in front, as in `NOT v.key IN [1, 2]`"));
        } else if operand.can_be(|it| matches!(it, Datum::Boolean(_))) {
            return Ok(Term { condition: Condition::IsTrue(operand), variable });
        } else {
            return Err(self.tokens.unexpected("a comparison"));
        };
        if operator == Operator::In && self.tokens.eat("[") {
            return self.among((operand, variable));
        }
        let (at, right) = (self.tokens.peek().at, self.operand()?);
        if operator == Operator::In && !right.0.can_be(|it| matches!(it, Datum::List(_))) {
            return Err(Fault::new(at, "IN needs a list here"));
        }
        compare((operand, variable), operator, right)
    }

    /// The list after an `IN`, which may have properties in it.
    fn among(&mut self, left: Side) -> Parsed<Term> {
        let (mut constants, mut terms) = (Vec::new(), Vec::new());
        for item in self.sequence("]", Self::operand)? {
            match item {
                (Operand::Constant(value), _) => constants.push(value),
                other => terms.push(compare(left.clone(), Operator::Equal, other)?),
            }
        }
        let listed = compare(left, Operator::In, (Operand::Constant(list_of(&constants)), None))?;
        if terms.is_empty() {
            return Ok(listed);
        }
        terms.push(listed);
        join(terms, Condition::Any)
    }

    fn operand(&mut self) -> Parsed<Side> {
        let side = match self.tokens.variable() {
            None if self.tokens.eat("(") => {
                let inner = self.nested(Self::operand)?;
                self.refuse_operator()?;
                self.tokens.expect(")").map(|()| inner)?
            }
            None => (Operand::Constant(self.constant()?), None),
            Some(variable) if self.tokens.eat(".") => {
                (Operand::Property(self.tokens.name("a key")?), Some(variable))
            }
            Some(function) if self.tokens.eat("(") => {
                if !function.name.eq_ignore_ascii_case("id") {
                    return Err(function.fault("isn't supported: the only function is `id`"));
                }
                let variable = self.tokens.variable();
                let variable = variable.ok_or_else(|| self.tokens.unexpected("a variable"))?;
                self.tokens.expect(")").map(|()| (Operand::Id, Some(variable)))?
            }
            Some(variable) => {
                return Err(variable.fault(
                    "alone isn't supported in WHERE, which tests `v.key` and `id(v)`. Labels and \
                     edges go in the pattern, and a text goes in quotes",
                ));
            }
        };
        match self.tokens.peek().text {
            "-" | "*" => Err(self.tokens.fault("arithmetic isn't supported")),
            "." | "[" => Err(self.tokens.fault("looking inside a value isn't supported")),
            _ => Ok(side),
        }
    }

    fn list(&mut self) -> Parsed<Value> {
        Ok(list_of(&self.sequence("]", Self::constant)?))
    }

    fn map(&mut self) -> Parsed<Value> {
        let json = |(key, value): (Text, Value)| {
            format!("{}:{}", Value::of(&key).as_str(), value.as_str())
        };
        let entries = Vec::from_iter(self.entries()?.into_iter().map(json));
        Ok(Value::from_stored(&format!("{{{}}}", entries.join(","))))
    }

    /// What follows a `{`.
    pub fn entries(&mut self) -> Parsed<BTreeMap<Text, Value>> {
        let mut entries = BTreeMap::new();
        let entry = |this: &mut Self| {
            let (at, key) = (this.tokens.peek().at, this.tokens.name("a key")?);
            this.tokens.expect(":")?;
            Ok((at, key, this.constant()?))
        };
        for (at, key, value) in self.sequence("}", entry)? {
            if entries.insert(key, value).is_some() {
                return Err(Fault::new(at, "this key is given twice"));
            }
        }
        Ok(entries)
    }

    /// Items with commas between them, up to and including `end`.
    fn sequence<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.eat(end) {
            if !items.is_empty() && !self.tokens.eat(",") {
                return Err(self.tokens.unexpected(&format!("`,` or `{end}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, read: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == limits::JSON_DEPTH {
            return Err(self.tokens.fault("a query can be nested at most 64 levels deep"));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }
}

fn list_of(items: &[Value]) -> Value {
    Value::from_stored(&format!("[{}]", Vec::from_iter(items.iter().map(Value::as_str)).join(",")))
}

/// JSON needs a digit in front of the point.
fn number(sign: &str, digits: &str) -> Value {
    Value::from_stored(&[sign, if digits.starts_with('.') { "0" } else { "" }, digits].concat())
}

fn compare(left: Side, operator: Operator, right: Side) -> Parsed<Term> {
    let variable = one_variable([left.1, right.1])?;
    Ok(Term { condition: Condition::compare(left.0, operator, right.0), variable })
}

fn join(terms: Vec<Term>, combine: impl FnOnce(Vec<Condition>) -> Condition) -> Parsed<Term> {
    let (conditions, variables): (_, Vec<_>) =
        terms.into_iter().map(|term| (term.condition, term.variable)).unzip();
    Ok(Term { variable: one_variable(variables)?, condition: combine(conditions) })
}

fn one_variable(mentions: impl IntoIterator<Item = Option<Mention>>) -> Parsed<Option<Mention>> {
    let mut mentions = mentions.into_iter().flatten();
    let Some(first) = mentions.next() else { return Ok(None) };
    match mentions.find(|other| other.name != first.name) {
        None => Ok(Some(first)),
        Some(other) => Err(other.fault(&format!(
            "is in one term with `{}`, which isn't supported: each term of the outermost AND must \
             be about one variable",
            first.name.escape_debug()
        ))),
    }
}
