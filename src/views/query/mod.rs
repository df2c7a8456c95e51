//! A view's query: a subset of Cypher, read into patterns that hold no names and no parameters.

mod condition;
mod expression;
mod lexer;
mod parser;
mod pattern;
mod scope;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;

pub use condition::{Operand, Selector};
pub use pattern::{Edge, Length, Part, Pattern, Projection};

use self::lexer::Fault;
use crate::json::Json;
use crate::limits;
use crate::problem::{Problem, Result};

const WHOLE_GRAPH: &str = "MATCH (v) RETURN v UNION MATCH ()-[e]->() RETURN e";

pub type Parameters = BTreeMap<String, Json>;

/// Queries that differ only in spacing or in the names of variables and parameters are equal.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Query {
    /// The sides of its unions.
    pub patterns: Vec<Pattern>,
    /// The size of all its literals and parameters.
    constant_bytes: usize,
}

impl Query {
    /// With no text, it selects the whole graph.
    pub fn parse(text: Option<&str>, parameters: &Parameters) -> Result<Self> {
        let text = text.unwrap_or(WHOLE_GRAPH);
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let parsed = match text.len() {
            0..=limits::QUERY_BYTES => parser::parse(text, parameters),
            _ => Err(Fault::new(
                text.floor_char_boundary(limits::QUERY_BYTES),
                "a query can be at most 8 KiB long. Pass long values as parameters",
            )),
        };
        parsed.map_err(|Fault { at, reason }| {
            let before = text[..at].replace("\r\n", "\n");
            let lines = before.split(['\n', '\r']);
            let column = lines.clone().next_back().unwrap_or_default().chars().count() + 1;
            invalid(format!("At line {}, column {column}: {reason}.", lines.count()))
        })
    }

    /// Roughly the memory that it takes, with what a view derives from its constants.
    pub fn bytes(&self) -> usize {
        let terms: usize = self.patterns.iter().map(Pattern::terms).sum();
        512 * self.patterns.len() + 128 * terms + 32 * self.constant_bytes
    }
}

pub fn invalid(detail: impl Into<String>) -> Problem {
    Problem::new(400, "Invalid query", detail)
}
