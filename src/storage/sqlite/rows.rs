//! Turns cells into SQLite's values, and back.

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ToSql, params_from_iter};

use crate::storage::database::Cell;
use crate::storage::{Result, Row, Statement};

pub fn read(prepared: &mut rusqlite::Statement<'_>, query: &Statement) -> Result<Vec<Row>> {
    let columns = prepared.column_count();
    let mut found = prepared.query(params_from_iter(&query.parameters))?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while query.byte_limit.is_none_or(|limit| bytes < limit)
        && let Some(row) = found.next()?
    {
        let cells: Vec<_> = (0..columns).map(|index| cell(row.get_ref_unwrap(index))).collect();
        let row = Row(cells.into_iter());
        bytes += row.bytes();
        rows.push(row);
    }
    Ok(rows)
}

/// A value that we never store becomes `Null`, which its reader then reports as damage.
fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Text(text) => str::from_utf8(text).ok().into(),
        ValueRef::Blob(bytes) => Cell::Blob(bytes.into()),
        ValueRef::Null | ValueRef::Real(_) => Cell::Null,
    }
}

impl ToSql for Cell {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => parameter.assign_null(),
            Self::Integer(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Blob(bytes) => bytes.to_sql(parameter),
            Self::List(_) => unreachable!("only a shared database is sent arrays"),
        }
    }
}
