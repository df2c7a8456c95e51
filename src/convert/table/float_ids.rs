//! Recognises a column of edge ends that pandas has turned into floats, as it does after a gap.

use csv::StringRecord;

use super::column::{Column, Role};
use crate::convert::value::{is_integer, without_zero_fraction};

/// All its ids end in `.0`, beside plain whole numbers at the other end. That tells it from ids such
/// as versions, where `1` and `1.0` may differ.
pub fn mark(columns: &mut [Column], first_rows: &[StringRecord]) {
    let position =
        |role| columns.iter().position(|column| column.role == role && column.kind.is_none());
    let Some((source, target)) = position(Role::Source).zip(position(Role::Target)) else { return };
    let holds_only = |column, fits: fn(&str) -> bool| {
        first_rows.iter().all(|cells| cells.get(column).is_some_and(|cell| fits(cell.trim())))
    };
    for (end, other) in [(source, target), (target, source)] {
        columns[end].has_float_ids =
            !first_rows.is_empty() && holds_only(end, is_float_id) && holds_only(other, is_integer);
    }
}

pub fn is_float_id(cell: &str) -> bool {
    without_zero_fraction(cell) != cell
}
