//! Splits a query's text into tokens.

use std::str::Chars;

const LONG_SYMBOLS: [&str; 6] = ["<>", "<=", ">=", "..", "!=", "=~"];

/// What is wrong with a query, and at which byte.
pub struct Fault {
    pub at: usize,
    pub reason: String,
}

pub type Parsed<T> = Result<T, Fault>;

impl Fault {
    pub fn new(at: usize, reason: impl Into<String>) -> Self {
        Self { at, reason: reason.into() }
    }
}

#[derive(Clone, PartialEq)]
pub enum Form {
    /// A keyword or a name.
    Word,
    /// A name in backticks, which is never a keyword.
    QuotedName(String),
    Parameter(String),
    Text(String),
    Number,
    Symbol,
    End,
}

#[derive(Clone)]
pub struct Token<'a> {
    pub form: Form,
    /// As it was written.
    pub text: &'a str,
    pub at: usize,
}

/// The last token is [`Form::End`].
pub fn tokenize(query: &str) -> Parsed<Vec<Token<'_>>> {
    let (mut lexer, mut tokens) = (Lexer { query, rest: query.chars() }, Vec::new());
    while tokens.last().is_none_or(|last: &Token| last.form != Form::End) {
        lexer.skip_blanks()?;
        let at = lexer.at();
        let form = lexer.form().map_err(|reason| Fault::new(at, reason))?;
        tokens.push(Token { form, text: &query[at..lexer.at()], at });
    }
    Ok(tokens)
}

struct Lexer<'a> {
    query: &'a str,
    rest: Chars<'a>,
}

impl<'a> Lexer<'a> {
    fn at(&self) -> usize {
        self.query.len() - self.rest.as_str().len()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.as_str().strip_prefix(prefix).map(|rest| self.rest = rest.chars()).is_some()
    }

    fn eat_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let all = self.rest.as_str();
        self.rest = all.trim_start_matches(belongs).chars();
        &all[..all.len() - self.rest.as_str().len()]
    }

    fn skip_blanks(&mut self) -> Parsed<()> {
        loop {
            self.eat_while(char::is_whitespace);
            let start = self.at();
            if self.eat("//") {
                self.eat_while(|c| !matches!(c, '\n' | '\r'));
            } else if self.eat("/*") {
                let split = self.rest.as_str().split_once("*/");
                self.rest = split.ok_or(Fault::new(start, "this comment has no `*/`"))?.1.chars();
            } else {
                return Ok(());
            }
        }
    }

    fn form(&mut self) -> Result<Form, String> {
        if starts_number(self.rest.as_str()) {
            return self.number();
        }
        if LONG_SYMBOLS.iter().any(|symbol| self.eat(symbol)) {
            return Ok(Form::Symbol);
        }
        Ok(match self.rest.next() {
            None => Form::End,
            Some(quote @ ('\'' | '"')) => Form::Text(self.text(quote)?),
            Some('`') => Form::QuotedName(self.quoted_name()?),
            Some('$') if self.eat("`") => Form::Parameter(self.quoted_name()?),
            Some('$') => match self.eat_while(continues_name) {
                "" => return Err("`$` needs a parameter's name right after it".into()),
                name => Form::Parameter(name.into()),
            },
            Some(quote @ ('‘' | '’' | '“' | '”' | '„')) => {
                return Err(format!("{quote} is a curly quote. Put a text in ' or \""));
            }
            Some(first) if continues_name(first) => {
                self.eat_while(continues_name);
                Form::Word
            }
            Some(_) => Form::Symbol,
        })
    }

    fn number(&mut self) -> Result<Form, String> {
        let is_digit = |c: char| c.is_ascii_digit();
        let whole = self.eat_while(is_digit);
        if starts_number(self.rest.as_str()) && self.eat(".") {
            self.eat_while(is_digit);
        }
        let lacks_exponent = (self.eat("e") || self.eat("E")) && {
            let _has_sign = self.eat("-") || self.eat("+");
            self.eat_while(is_digit).is_empty()
        };
        // In Cypher, 010 is octal.
        let has_leading_zero = whole.len() > 1 && whole.starts_with('0');
        if lacks_exponent || has_leading_zero || self.rest.as_str().starts_with(continues_name) {
            return Err("write a number in decimal, with no leading zero, like 12 or 1.5e3".into());
        }
        Ok(Form::Number)
    }

    fn quoted_name(&mut self) -> Result<String, String> {
        let mut name = String::new();
        loop {
            name += self.eat_while(|c| c != '`');
            if !self.eat("`") {
                return Err("this name has no closing backtick".into());
            }
            if !self.eat("`") {
                return Ok(name);
            }
            name.push('`');
        }
    }

    fn text(&mut self, quote: char) -> Result<String, String> {
        // Two `\u` escapes may make one character.
        let mut units = Vec::new();
        loop {
            let character = match self.rest.next().ok_or("this text has no closing quote")? {
                end if end == quote => break,
                '\\' if self.eat("u") => {
                    units.push(self.hex(4).ok_or("`\\u` needs four hex digits")? as u16);
                    continue;
                }
                '\\' => self.escape()?,
                plain => plain,
            };
            units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        }
        String::from_utf16(&units).map_err(|_| "this text has half of a surrogate pair".into())
    }

    fn escape(&mut self) -> Result<char, String> {
        Ok(match self.rest.next() {
            Some(own @ ('\\' | '\'' | '"')) => own,
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('U') => (self.hex(8).and_then(char::from_u32))
                .ok_or("`\\U` needs the eight hex digits of a character")?,
            _ => return Err("this text has an unknown escape. Write a backslash as `\\\\`".into()),
        })
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        (0..digits).try_fold(0, |value, _| Some(value << 4 | self.rest.next()?.to_digit(16)?))
    }
}

fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

fn continues_name(character: char) -> bool {
    unicode_ident::is_xid_continue(character)
}
