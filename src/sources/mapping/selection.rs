//! Finds the tables and the columns that the settings name.

use crate::config::PostgresSource;
use crate::sources::halt::Fault;
use crate::sources::postgres::catalog::{Catalog, Column, Generation, Table};

/// A table, with what the settings say of it.
pub struct Selected<'a> {
    pub table: &'a Table,
    pub label: String,
    pub is_edge: bool,
    /// Each hidden column, with its name in the settings.
    pub hidden: Vec<(&'a Column, &'a String)>,
}

impl Selected<'_> {
    pub fn hides(&self, name: &str) -> bool {
        self.hidden.iter().any(|(column, _)| column.name == name)
    }

    pub fn shown(&self) -> impl Iterator<Item = &Column> {
        self.table.columns.iter().filter(|column| !self.hides(&column.name))
    }

    /// The shown columns that are generated, and how.
    pub fn generated(&self) -> impl Iterator<Item = (&Column, &Generation)> {
        self.shown().filter_map(|column| Some((column, column.generation.as_ref()?)))
    }

    /// The first shown column that is generated from this one.
    pub fn generated_from(&self, input: &Column) -> Option<&Column> {
        self.generated().find(|(_, how)| how.inputs.contains(&input.number)).map(|it| it.0)
    }
}

/// Whether an entry of `HideColumns` means this column of the table with this label.
pub fn names_column(entry: &str, label: &str, column: &str) -> bool {
    let table = entry.strip_suffix(column).and_then(|rest| rest.strip_suffix('.'));
    table.is_some_and(|table| table == label || table.strip_prefix("public.") == Some(label))
}

/// The tables of vertices come first.
pub fn select<'a>(
    source: &'a PostgresSource,
    catalog: &'a Catalog,
    faults: &mut Vec<Fault>,
) -> Vec<Selected<'a>> {
    if source.tables.is_empty() {
        faults
            .push(Fault::new("Tables names no table, and nothing is mirrored unless it is named."));
    }
    for (setting, entries) in [("Tables", &source.tables), ("EdgeTables", &source.edge_tables)] {
        let is_unmatched =
            |entry: &&String| !catalog.tables.iter().any(|it| closeness(entry, it) > 0);
        faults.extend(entries.iter().filter(is_unmatched).map(|entry| {
            Fault::new(format!(
                "{setting}: {entry:?} matches no table. Write `table`, `schema.table` or \
                 `schema.*`, in the letter case that the database has, and with no quotes inside."
            ))
        }));
    }
    let mut selected = Vec::from_iter(catalog.tables.iter().map(|table| {
        let best = |entries: &[String]| entries.iter().map(|it| closeness(it, table)).max();
        let (label, as_vertex, as_edge) =
            (table.label(), best(&source.tables), best(&source.edge_tables));
        if as_vertex == as_edge {
            faults.push(Fault::new(format!("{label} is in both Tables and EdgeTables.")));
        }
        let entry_of = |column: &'a Column| {
            let is_named = |entry: &&String| names_column(entry, &label, &column.name);
            Some((column, source.hide_columns.iter().find(is_named)?))
        };
        let hidden = table.columns.iter().filter_map(entry_of).collect();
        Selected { table, is_edge: as_edge > as_vertex, hidden, label }
    }));
    selected.sort_by_key(|it| it.is_edge);
    for entry in &source.hide_columns {
        let has_it = |it: &Selected| {
            it.hidden.iter().any(|(own, _)| names_column(entry, &it.label, &own.name))
        };
        if !selected.iter().any(has_it) {
            faults.push(Fault::new(format!(
                "HideColumns: {entry:?} matches no column of a mirrored table. If the column has a \
                 new name, hide that; nothing more is applied until then."
            )));
        }
    }
    selected
}

/// 2 if the entry is the table's name, 1 if it is its schema's wildcard, and else 0.
fn closeness(entry: &str, table: &Table) -> u8 {
    let in_schema = entry.strip_prefix(&table.schema).and_then(|rest| rest.strip_prefix('.'));
    let names = in_schema.into_iter().chain((table.schema == "public").then_some(entry));
    let rank =
        |name| if name == table.name { 2 } else { u8::from(name == "*" && !table.is_partition) };
    names.map(rank).max().unwrap_or(0)
}
