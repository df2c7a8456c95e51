//! Reads a query's clauses and patterns.

use std::collections::{BTreeMap, BTreeSet};

use graphfeed_actors::graph::{self as feed, Text};

use super::condition::{Condition, Operand, Operator};
use super::expression::Expressions;
use super::lexer::{Fault, Form, Parsed};
use super::pattern::{Edge, Length, Part, Pattern, Projection};
use super::scope::{Binding, Scope};
use super::tokens::Tokens;
use super::{Parameters, Query};
use crate::graph::Direction;
use crate::json::Value;
use crate::limits;

struct Parser<'a> {
    tokens: Tokens<'a>,
    parameters: &'a Parameters,
    scope: Scope,
    /// These two are of the whole query, with all its unions.
    elements: usize,
    constant_bytes: usize,
}

/// What follows the variable in a vertex or an edge.
#[derive(Default)]
struct Details {
    names: Option<BTreeSet<Text>>,
    properties: BTreeMap<Text, Value>,
}

pub fn parse(text: &str, parameters: &Parameters) -> Parsed<Query> {
    let (tokens, scope) = (Tokens::new(text)?, Scope::default());
    let mut parser = Parser { tokens, parameters, scope, elements: 0, constant_bytes: 0 };
    let mut patterns = vec![parser.pattern()?];
    while parser.tokens.eat("UNION") {
        patterns.push(parser.pattern()?);
    }
    let expected = if parser.tokens.eat(";") { "nothing more" } else { "`,`, UNION or the end" };
    match parser.tokens.peek().form {
        Form::End => Ok(Query { patterns, constant_bytes: parser.constant_bytes }),
        _ => Err(parser.tokens.unexpected(expected)),
    }
}

impl<'a> Parser<'a> {
    fn pattern(&mut self) -> Parsed<Pattern> {
        self.tokens.expect("MATCH")?;
        self.clause()?;
        while !self.tokens.eat("RETURN") {
            let at = self.tokens.peek().at;
            if self.tokens.eat("OPTIONAL") {
                self.tokens.expect("MATCH")?;
                self.scope.begin_optional(at)?;
            } else if !self.tokens.eat("MATCH") {
                return Err(self.tokens.unexpected("RETURN or another MATCH"));
            } else if self.scope.is_optional() {
                return Err(Fault::new(at, "a MATCH after an OPTIONAL MATCH isn't supported"));
            }
            self.clause()?;
        }
        self.scope.end_tree()?;
        self.returned()?;
        while self.tokens.eat(",") {
            self.returned()?;
        }
        Ok(std::mem::take(&mut self.scope).into_pattern())
    }

    fn clause(&mut self) -> Parsed<()> {
        self.path()?;
        while self.tokens.eat(",") {
            self.path()?;
        }
        if self.tokens.eat("WHERE") {
            for term in self.expressions().terms()? {
                let subject = term.variable.map(|it| self.scope.subject(&it)).transpose()?;
                self.scope.require(subject, term.condition);
            }
        }
        Ok(())
    }

    fn path(&mut self) -> Parsed<()> {
        if self.tokens.ahead(1).is("=") {
            return Err(self.tokens.fault("naming a path isn't supported. Name its edges"));
        }
        let mut from = self.vertex()?;
        while self.tokens.peek().is_any("- <") {
            from = self.edge_from(from)?;
        }
        Ok(())
    }

    fn vertex(&mut self) -> Parsed<usize> {
        let at = self.tokens.peek().at;
        self.tokens.expect("(")?;
        let variable = self.tokens.variable();
        if variable.as_ref().is_none_or(|variable| !self.scope.knows(variable)) {
            self.count_element(at)?;
        }
        let vertex = self.scope.vertex(variable, at)?;
        let details = Details { names: self.names("a label")?, properties: self.properties()? };
        self.close(")")?;
        self.apply(details, Binding::Vertex(vertex));
        Ok(vertex)
    }

    /// Reads an edge and the vertex after it, and returns that vertex.
    fn edge_from(&mut self, from: usize) -> Parsed<usize> {
        let at = self.tokens.peek().at;
        self.count_element(at)?;
        let points_back = self.tokens.eat("<");
        self.tokens.expect("-")?;
        let (mut variable, mut details, mut length) = (None, Details::default(), None);
        if self.tokens.eat("[") {
            variable = self.tokens.variable();
            details.names = self.names("an edge type")?;
            length = self.length()?;
            details.properties = self.properties()?;
            self.close("]")?;
        }
        self.tokens.expect("-")?;
        let direction = match (points_back, self.tokens.eat(">")) {
            (true, true) => {
                return Err(Fault::new(at, "for either direction, leave both arrows out"));
            }
            (true, false) => Some(Direction::In),
            (false, true) => Some(Direction::Out),
            (false, false) => None,
        };
        let (to, part) = (self.vertex()?, Part::new(feed::Element::Edge));
        let edge = self.scope.link([from, to], Edge { part, direction, length }, variable, at)?;
        self.apply(details, edge);
        Ok(to)
    }

    fn names(&mut self, what: &str) -> Parsed<Option<BTreeSet<Text>>> {
        if !self.tokens.eat(":") {
            return Ok(None);
        }
        let mut names = BTreeSet::from([self.tokens.name(what)?]);
        while self.tokens.eat("|") {
            self.tokens.eat(":");
            names.insert(self.tokens.name(what)?);
        }
        if self.tokens.peek().is(":") {
            return Err(self
                .tokens
                .fault("an element has only one label or type. Write `:a|b` for either"));
        }
        Ok(Some(names))
    }

    fn length(&mut self) -> Parsed<Option<Length>> {
        let at = self.tokens.peek().at;
        if !self.tokens.eat("*") {
            return Ok(None);
        }
        let has_upper = !self.tokens.ahead(1).is("..") || self.tokens.ahead(2).form == Form::Number;
        let lower =
            self.bound(if has_upper { limits::WALK_BOUND } else { limits::WALK_LOWER_BOUND })?;
        let max = if self.tokens.eat("..") { self.bound(limits::WALK_BOUND)? } else { lower };
        let min = lower.unwrap_or(1);
        if max.is_some_and(|max| max < min) {
            return Err(Fault::new(at, "this walk's lower bound is above its upper bound"));
        }
        Ok(Some(Length { min, max }))
    }

    fn bound(&mut self, limit: usize) -> Parsed<Option<usize>> {
        if self.tokens.peek().form != Form::Number {
            return Ok(None);
        }
        let token = self.tokens.take();
        let bound = token.text.parse().ok().filter(|bound| *bound <= limit);
        let reason =
            format!("this bound must be a whole number up to {limit}. For any length, write `*`");
        bound.map(Some).ok_or_else(|| Fault::new(token.at, reason))
    }

    fn properties(&mut self) -> Parsed<BTreeMap<Text, Value>> {
        if matches!(self.tokens.peek().form, Form::Parameter(_)) {
            return Err(self
                .tokens
                .fault("a parameter can only be a value, as in `{key: $value}`"));
        }
        if self.tokens.eat("{") { self.expressions().entries() } else { Ok(BTreeMap::new()) }
    }

    fn close(&mut self, bracket: &str) -> Parsed<()> {
        if self.tokens.peek().is("WHERE") {
            return Err(self.tokens.fault("WHERE inside a pattern isn't supported. Put it after"));
        }
        self.tokens.expect(bracket)
    }

    fn apply(&mut self, Details { names, properties }: Details, subject: Binding) {
        names.into_iter().for_each(|names| self.scope.limit(subject, names));
        for (key, value) in properties {
            let (key, value) = (Operand::Property(key), Operand::Constant(value));
            self.scope.require(Some(subject), Condition::compare(key, Operator::Equal, value));
        }
    }

    fn returned(&mut self) -> Parsed<()> {
        let at = self.tokens.peek().at;
        if self.tokens.eat("*") {
            return self.scope.returns_all(at);
        }
        let variable =
            self.tokens.variable().ok_or_else(|| self.tokens.unexpected("a variable"))?;
        if self.tokens.peek().is("(") {
            return Err(
                variable.fault("is a function, which isn't supported: a view returns elements")
            );
        }
        if self.tokens.peek().is(".") {
            return Err(Fault::new(
                at,
                "returning a lone property isn't supported. Write `v{.key}` for an element with \
                 only that property",
            ));
        }
        let projection = if self.tokens.eat("{") { self.keys()? } else { Projection::All };
        self.scope.returns(&variable, projection)
    }

    fn keys(&mut self) -> Parsed<Projection> {
        let mut keys = BTreeSet::new();
        while !self.tokens.eat("}") {
            if !keys.is_empty() && !self.tokens.eat(",") {
                return Err(self.tokens.unexpected("`,` or `}`"));
            }
            if !self.tokens.eat(".") || self.tokens.peek().is("*") {
                return Err(self
                    .tokens
                    .fault("a projection only supports keys, as in `v{.a, .b}`"));
            }
            keys.insert(self.tokens.name("a key")?);
        }
        Ok(Projection::Only(keys))
    }

    fn count_element(&mut self, at: usize) -> Parsed<()> {
        self.elements += 1;
        match self.elements {
            0..=limits::PATTERN_ELEMENTS => Ok(()),
            _ => Err(Fault::new(at, "a query can have at most 16 vertices and edges in all")),
        }
    }

    fn expressions(&mut self) -> Expressions<'a, '_> {
        Expressions::new(&mut self.tokens, self.parameters, &mut self.constant_bytes)
    }
}
