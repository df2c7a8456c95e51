//! A column of edge ends that pandas has turned into floats, as it does after a gap.

use anyhow::{Result, anyhow};
use csv::StringRecord;

use super::column::{Column, Role};
use super::rows::Preview;
use crate::convert::value::{Kind, is_integer, without_zero_fraction};

/// Such a column is read as if its heading had `:int`.
pub struct FloatIds {
    column: usize,
}

impl FloatIds {
    /// All its ids end in `.0`, beside plain whole numbers at the other end. That tells it from ids
    /// such as versions, where `1` and `1.0` may differ.
    pub fn detect(columns: &mut [Column], preview: &Preview) -> Option<Self> {
        let position =
            |role| columns.iter().position(|column| column.role == role && column.kind.is_none());
        let (source, target) = position(Role::Source).zip(position(Role::Target))?;
        let rows = Some(preview.rows()).filter(|rows| !rows.is_empty())?;
        let holds_only = |column, fits: fn(&str) -> bool| {
            rows.iter().all(|cells| cells.get(column).is_some_and(|cell| fits(cell.trim())))
        };
        let (column, _) = [(source, target), (target, source)]
            .into_iter()
            .find(|&(end, other)| holds_only(end, is_float_id) && holds_only(other, is_integer))?;
        columns[column].kind = Some(Kind::Integer);
        Some(Self { column })
    }

    /// Refuses a later row that shows that the guess was wrong. It leaves an empty or missing
    /// cell to `row::element`.
    pub fn check(&self, columns: &[Column], cells: &StringRecord) -> Result<()> {
        if cells.get(self.column).map(str::trim).is_none_or(|it| it.is_empty() || is_float_id(it)) {
            return Ok(());
        }
        let error = anyhow!(
            "the ids before this one all end in `.0`, so they were read as whole numbers. Add \
             `:string` to the heading to keep them as they are, or `:int` if all are whole"
        );
        Err(error.context(columns[self.column].mention()))
    }
}

fn is_float_id(cell: &str) -> bool {
    without_zero_fraction(cell) != cell
}
