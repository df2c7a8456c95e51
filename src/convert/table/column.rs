//! One column, from its heading: `name:type(space)[]{options}`, of which any part may be absent.

use anyhow::{Context, Result, bail, ensure};

use crate::convert::quoted;
use crate::convert::value::Kind;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Id,
    Source,
    Target,
    /// Labels with semicolons between them, or the type of an edge.
    Labels,
    /// One label, which may hold a semicolon.
    Label,
    Type,
    /// Gephi's direction, or else the type of an edge.
    DirectionOrType,
    Property,
    Ignored,
}

pub struct Column {
    pub heading: String,
    pub role: Role,
    /// The key of the column's property. It is empty if the heading names none.
    pub name: String,
    pub kind: Option<Kind>,
    pub is_array: bool,
    pub space: Option<String>,
    /// The label that an id column gives to all its vertices.
    pub label: Option<String>,
    /// What follows a colon, if that is no type. It stays a part of the name, as in `dc:title`.
    pub unknown_type: Option<String>,
    options: String,
}

impl Column {
    /// Beside Gephi's headings, `rdfs:label` is a plain name, though Neo4j would take it for `:LABEL`.
    pub fn parse(heading: &str, has_plain_ids: bool) -> Self {
        let heading = heading.trim();
        let plain = Self {
            heading: heading.into(),
            role: Role::Property,
            name: heading.replace("\\:", ":"),
            kind: None,
            is_array: false,
            space: None,
            label: None,
            unknown_type: None,
            options: String::new(),
        };
        if let Some(role) = gremlin_role(heading) {
            return Self { role, name: String::new(), ..plain };
        }
        let (rest, options) = split_bracket(heading, '{', '}');
        let (rest, is_array) = rest.strip_suffix("[]").map_or((rest, false), |rest| (rest, true));
        // After a property's type, this is Neptune's cardinality, which changes no value.
        let (rest, space) = split_bracket(rest, '(', ')');
        let Some((name, type_name)) = rest.rsplit_once(':').filter(|it| !it.0.ends_with('\\'))
        else {
            return plain;
        };
        let is_plain = has_plain_ids && !name.is_empty() && type_name.contains(char::is_lowercase);
        let role = neo4j_role(type_name.trim()).filter(|_| !is_plain);
        let kind = Kind::named(type_name.trim());
        if role.is_none() && kind.is_none() {
            return Self { unknown_type: Some(type_name.into()), ..plain };
        }
        Self {
            role: role.unwrap_or(Role::Property),
            name: name.trim_end().replace("\\:", ":"),
            kind,
            is_array,
            space: role.and(space).map(String::from),
            options: options.unwrap_or_default().into(),
            ..plain
        }
    }

    /// Takes in Neo4j's options, as in `:ID{label:Person, id-type:long}`.
    pub fn apply_options(&mut self) -> Result<()> {
        for option in self.options.split(',').filter(|option| !option.trim().is_empty()) {
            let (name, value) = option.split_once(':').unwrap_or((option, ""));
            let value = value.trim().trim_matches(['\'', '"']);
            match (name.trim(), self.role) {
                ("label", Role::Id) => self.label = Some(value.into()),
                ("id-type", Role::Id | Role::Source | Role::Target) => {
                    self.kind = Some(Kind::named(value).with_context(|| not_a_type(value))?);
                }
                _ => bail!("the option {} is not supported", quoted(name.trim())),
            }
        }
        Ok(())
    }

    /// In a header that declares things, an unknown type or `~` word is most likely a mistake.
    pub fn check_declaration(&self) -> Result<()> {
        if let Some(name) = &self.unknown_type {
            bail!("{}. If the colon is a part of the name, add :string", not_a_type(name));
        }
        ensure!(!self.name.starts_with('~'), "it is none of ~id, ~label, ~from and ~to");
        Ok(())
    }

    /// For the context of an error.
    pub fn mention(&self) -> String {
        format!("column {}", quoted(&self.heading))
    }
}

fn not_a_type(name: &str) -> String {
    format!("{} is not a type, such as string, int, double or boolean", quoted(name))
}

fn gremlin_role(heading: &str) -> Option<Role> {
    Some(match heading.to_ascii_lowercase().as_str() {
        "~id" => Role::Id,
        "~from" => Role::Source,
        "~to" => Role::Target,
        "~label" => Role::Labels,
        _ => return None,
    })
}

fn neo4j_role(type_name: &str) -> Option<Role> {
    Some(match type_name.to_ascii_uppercase().as_str() {
        "ID" => Role::Id,
        "START_ID" => Role::Source,
        "END_ID" => Role::Target,
        "LABEL" => Role::Labels,
        "TYPE" => Role::Type,
        "IGNORE" => Role::Ignored,
        _ => return None,
    })
}

/// Splits off the bracket at the end of a text, if it has one.
fn split_bracket(text: &str, open: char, close: char) -> (&str, Option<&str>) {
    match text.strip_suffix(close).and_then(|text| text.rsplit_once(open)) {
        Some((before, inside)) => (before.trim_end(), Some(inside)),
        None => (text, None),
    }
}
