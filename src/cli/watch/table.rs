//! Lays out vertices or edges as a table, with a column for each property key.

use std::collections::BTreeSet;

use console::{Alignment, measure_text_width, pad_str};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::cli::terminal::escape;
use crate::client::Element;

const GAP: &str = "  ";
/// A column isn't cut to less than this, which is enough for any id.
const NARROWEST: usize = 10;
/// No more of a value is looked at, since it may be megabytes long.
const MOST_CELL_BYTES: usize = 1024;

/// The heading, and then a line for each element. Wide columns are cut to fit `columns`, and the
/// heading counts the keys for which there is still no room.
pub fn lines(elements: &[&Element], columns: usize) -> Vec<String> {
    let mut table = own_columns(elements);
    let properties = Vec::from_iter(elements.iter().map(|element| element.properties()));
    let keys = BTreeSet::from_iter(properties.iter().flat_map(|properties| properties.keys()));
    let mut left_out = keys.len();
    for key in keys {
        let cells = properties.iter().map(|it| it.get(key).map(|json| show(json)));
        table.push(Column::new(key, cells));
        if width(&table, NARROWEST) + note(left_out - 1).len() > columns {
            table.pop();
            break;
        }
        left_out -= 1;
    }

    let note = note(left_out);
    let fits = |widest: &usize| width(&table, *widest) + note.len() <= columns;
    let widest = (NARROWEST..=columns).rev().find(fits).unwrap_or(NARROWEST);
    let line = |row: usize| {
        let cells = table.iter().map(|column| {
            pad_str(&column.cells[row], column.width.min(widest), Alignment::Left, Some("…"))
        });
        let line = Vec::from_iter(cells).join(GAP) + if row == 0 { &note } else { "" };
        line.trim_end().to_owned()
    };
    (0..=elements.len()).map(line).collect()
}

struct Column {
    /// The first is the heading.
    cells: Vec<String>,
    width: usize,
}

impl Column {
    fn new(heading: &str, cells: impl Iterator<Item = Option<impl ToString>>) -> Self {
        let cells = cells.map(|cell| cell.map(|cell| cell.to_string()).unwrap_or_default());
        let cells = [heading.to_owned()].into_iter().chain(cells);
        let cells = Vec::from_iter(cells.map(|cell| match cell.len() {
            ..=MOST_CELL_BYTES => escape(&cell),
            _ => escape(&cell[..cell.floor_char_boundary(MOST_CELL_BYTES)]) + "…",
        }));
        let width = cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or(0);
        Self { cells, width }
    }
}

/// The columns that aren't properties. Those that no element has a value for are left out.
fn own_columns(elements: &[&Element]) -> Vec<Column> {
    let each = || elements.iter();
    let has_edges = each().any(|element| element.ends().is_some());
    let mut columns = vec![
        Column::new(if has_edges { "EDGE" } else { "VERTEX" }, each().map(|it| Some(it.id()))),
        Column::new("FROM", each().map(|it| Some(it.ends()?.0))),
        Column::new("TYPE", each().map(|it| it.edge_type())),
        Column::new("TO", each().map(|it| Some(it.ends()?.1))),
        Column::new("LABEL", each().map(|it| it.label())),
    ];
    columns.retain(|column| column.cells[1..].iter().any(|cell| !cell.is_empty()));
    columns
}

/// A text loses its quotes, unless it could then be taken for another value or for none.
fn show(json: &RawValue) -> String {
    let is_plain = |text: &String| {
        !text.is_empty() && text.trim() == text && serde_json::from_str::<IgnoredAny>(text).is_err()
    };
    serde_json::from_str(json.get()).ok().filter(is_plain).unwrap_or_else(|| json.get().into())
}

fn width(table: &[Column], widest: usize) -> usize {
    let columns: usize = table.iter().map(|column| column.width.min(widest) + GAP.len()).sum();
    columns.saturating_sub(GAP.len())
}

fn note(keys_left_out: usize) -> String {
    if keys_left_out == 0 { String::new() } else { format!("{GAP}+{keys_left_out} more") }
}
