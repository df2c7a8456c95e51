//! The tokens that a parser has yet to read, and how it explains one that it didn't expect.

use graphfeed_actors::graph::Text;

use super::lexer::{Fault, Form, Parsed, Token, tokenize};

/// These can't name a variable unless they are in backticks.
const KEYWORDS: &str = "AND AS CASE CONTAINS DISTINCT ENDS FALSE IN IS MATCH NOT NULL OPTIONAL OR \
                        RETURN STARTS TRUE UNION WHERE WITH XOR";

/// Parts of Cypher that views lack, by the tokens that begin them.
const UNSUPPORTED: [(&str, &str); 10] = [
    ("CREATE MERGE SET DELETE DETACH REMOVE FOREACH", "a view only reads"),
    ("ORDER LIMIT SKIP OFFSET", "a view is a set of elements, which has no order"),
    ("DISTINCT ALL", "a view holds each element once anyway"),
    ("AS", "a view's elements have no column names"),
    ("WITH UNWIND CALL USE LOAD", "a query has only MATCH, OPTIONAL MATCH, WHERE and RETURN"),
    ("CASE XOR EXISTS", "combine comparisons with AND, OR and NOT"),
    ("!=", "write `<>`"),
    ("=~", "use STARTS WITH, ENDS WITH or CONTAINS"),
    ("+ / % ^", "a query has no arithmetic"),
    ("& !", "labels can only be combined with `|`"),
];

pub struct Tokens<'a> {
    all: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(query: &'a str) -> Parsed<Self> {
        Ok(Self { all: tokenize(query)?, next: 0 })
    }

    pub fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, count: usize) -> &Token<'a> {
        &self.all[(self.next + count).min(self.all.len() - 1)]
    }

    /// If the next token opens parentheses, the token after them. Otherwise the end.
    pub fn after_parentheses(&self) -> &Token<'a> {
        let mut depth = 0;
        let closes = |token: &Token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth <= 0
        };
        let length =
            self.all.iter().skip(self.next).position(closes).filter(|_| self.peek().is("("));
        self.ahead(length.map_or(self.all.len(), |length| length + 1))
    }

    pub fn take(&mut self) -> Token<'a> {
        self.next += 1;
        self.all[(self.next - 1).min(self.all.len() - 1)].clone()
    }

    /// Takes the next token if it is this keyword or symbol.
    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().is(text);
        self.next += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// A label, an edge type or a key.
    pub fn name(&mut self, what: &str) -> Parsed<Text> {
        let name = self.peek().name().ok_or_else(|| self.unexpected(what))?;
        self.next += 1;
        Ok(name)
    }

    /// Takes the next token if it can name a variable.
    pub fn variable(&mut self) -> Option<Mention> {
        let token = self.peek();
        let name = token.name().filter(|_| !token.is_any(KEYWORDS))?;
        Some(Mention { name, at: self.take().at })
    }

    /// A fault at the next token.
    pub fn fault(&self, reason: impl Into<String>) -> Fault {
        Fault::new(self.peek().at, reason)
    }

    pub fn unexpected(&self, expected: &str) -> Fault {
        let found = self.peek();
        self.fault(match UNSUPPORTED.iter().find(|(tokens, _)| found.is_any(tokens)) {
            Some((_, advice)) => format!("`{}` isn't supported: {advice}", found.text),
            None if found.form == Form::End => format!("expected {expected}, but the query ends"),
            None => format!("expected {expected}, but found `{}`", found.text.escape_debug()),
        })
    }
}

/// A variable's name, at one place in the query.
#[derive(Clone)]
pub struct Mention {
    pub name: Text,
    pub at: usize,
}

impl Mention {
    /// `complaint` follows the variable's name.
    pub fn fault(&self, complaint: &str) -> Fault {
        Fault::new(self.at, format!("`{}` {complaint}", self.name.escape_debug()))
    }
}

impl Token<'_> {
    /// Whether it is this keyword or symbol. Quotes are part of a token's text, so nothing that is
    /// quoted can pass for one.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &str) -> bool {
        texts.split(' ').any(|text| self.is(text))
    }

    fn name(&self) -> Option<Text> {
        match &self.form {
            Form::Word => Some(self.text.into()),
            Form::QuotedName(name) => Some(name.into()),
            _ => None,
        }
    }
}
