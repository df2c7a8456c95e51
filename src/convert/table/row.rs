//! The element that a row describes.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use super::column::{Column, Role};
use super::header::Header;
use crate::convert::element::{Edge, Element, Id};
use crate::convert::value::{Kind, Value, without_zero_fraction};
use crate::graph::ID_KEY;

#[derive(Default)]
struct Row<'a> {
    is_edge: bool,
    element: Element<'a>,
    source: Option<Id<'a>>,
    target: Option<Id<'a>>,
    edge_type: Option<&'a str>,
    is_undirected: bool,
}

pub fn element<'a>(header: &'a Header, cells: &'a StringRecord) -> Result<Element<'a>> {
    let (found, wanted) = (cells.len(), header.columns.len());
    ensure!(
        found >= wanted && cells.iter().skip(wanted).all(str::is_empty),
        "the header has {wanted} columns, but this row has {found}"
    );
    let mut row = Row { is_edge: header.is_of_edges, ..Row::default() };
    for (column, cell) in header.columns.iter().zip(cells) {
        row.add(column, cell).with_context(|| column.mention())?;
    }
    let Row { mut element, source, target, edge_type, is_undirected, .. } = row;
    element.edge = source.zip(target).map(|(source, target)| Edge {
        source,
        target,
        edge_type,
        is_undirected,
    });
    Ok(element)
}

impl<'a> Row<'a> {
    fn add(&mut self, column: &'a Column, cell: &'a str) -> Result<()> {
        let is_text =
            column.role == Role::Property && column.kind.is_none_or(|it| it == Kind::Text);
        let cell = if is_text { cell } else { cell.trim() };
        match column.role {
            Role::Source | Role::Target if cell.is_empty() => bail!("an edge needs both its ends"),
            Role::Id if cell.is_empty() && !self.is_edge => bail!("a vertex needs its id"),
            _ if cell.is_empty() => {}
            Role::Ignored => {}
            Role::Id => self.add_id(column, cell)?,
            Role::Source => self.source = Some(id(column, cell)?),
            Role::Target => self.target = Some(id(column, cell)?),
            Role::Labels if !self.is_edge => {
                cell.split(';').for_each(|label| self.add_label(label))
            }
            Role::Labels | Role::Label => self.add_label(cell),
            Role::DirectionOrType if is_any(cell, &["directed", "mixed"]) => {}
            Role::DirectionOrType if is_any(cell, &["undirected"]) => self.is_undirected = true,
            Role::DirectionOrType | Role::Type => self.edge_type = Some(cell),
            Role::Property => {
                ensure!(!column.name.is_empty(), "it has a value, so the header must name it");
                self.element.properties.push((&column.name, value(column, cell)?));
            }
        }
        Ok(())
    }

    fn add_id(&mut self, column: &'a Column, cell: &'a str) -> Result<()> {
        self.element.id = Some(id(column, cell)?);
        self.element.id_key = Some(column.name.as_str()).filter(|name| !name.is_empty());
        // The server keeps an id as a text, so one of another type goes as a property too.
        if let Some(kind) = column.kind.filter(|kind| *kind != Kind::Text) {
            self.element.properties.push((self.element.id_key.unwrap_or(ID_KEY), kind.read(cell)?));
        }
        column.label.iter().for_each(|label| self.add_label(label));
        Ok(())
    }

    fn add_label(&mut self, label: &'a str) {
        let label = label.trim();
        if !label.is_empty() && !self.element.labels.contains(&label) {
            self.element.labels.push(label);
        }
    }
}

fn is_any(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn id<'a>(column: &'a Column, cell: &'a str) -> Result<Id<'a>> {
    // Ids that are declared as numbers are equal if their values are.
    let text = match column.kind {
        Some(kind @ (Kind::Integer | Kind::Real)) => {
            kind.read(without_zero_fraction(cell))?.into_json()
        }
        _ => cell.into(),
    };
    Ok(Id { space: column.space.as_deref(), text })
}

fn value<'a>(column: &Column, cell: &'a str) -> Result<Value<'a>> {
    let kind = column.kind.unwrap_or(Kind::Text);
    if !column.is_array {
        return kind.read(cell);
    }
    // Neptune writes a semicolon within an item as `\;`.
    let mut previous = ' ';
    let items = cell.split(|c| (std::mem::replace(&mut previous, c) != '\\') && c == ';');
    let mut list = String::new();
    for item in items {
        let item =
            if item.contains('\\') { item.replace("\\;", ";").into() } else { Cow::from(item) };
        list.push(if list.is_empty() { '[' } else { ',' });
        list.push_str(&kind.read(&item)?.into_json());
    }
    Ok(Value::Json((list + "]").into()))
}
