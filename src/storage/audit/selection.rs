//! Which audit events a read wants, as SQL that an index answers.
//!
//! The indexes of fields and of times are divided into *blocks* of consecutive seqs. An append then
//! changes only the few pages of the newest block, however random its values and however long the
//! log. A read pays with a look-up in each block.

use std::ops::Range;
use std::str::FromStr;

use graphfeed_actors::Timestamp;

use super::Fields;
use super::indexing::Part;
use crate::storage::database::{Cell, Dialect};
use crate::storage::{Statement, statement};

/// Part of the stored format.
pub const BLOCK: u64 = 8192;
pub const BLOCKS_AT_ONCE: u64 = 128;
/// The most events that one statement scans where no index helps, so that it doesn't hold a
/// database connection for long.
const SCAN_EVENTS: usize = 50_000;
/// Up to here, each lane is looked up in an index. With more, each event's lane is checked.
const FEW_LANES: usize = 32;

/// What a read is limited to. What is `None` doesn't limit it.
#[derive(Clone, Default)]
pub struct Selection {
    pub lanes: Option<Vec<String>>,
    pub fields: Fields,
    /// Events of this time are in.
    pub since_time: Option<Timestamp>,
    /// Events of this time are out.
    pub until_time: Option<Timestamp>,
    pub order: Order,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    OldestFirst,
    NewestFirst,
}

impl FromStr for Order {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "asc" => Ok(Self::OldestFirst),
            "desc" => Ok(Self::NewestFirst),
            _ => Err(()),
        }
    }
}

impl Selection {
    pub(super) fn has_lane(&self, lane: &str) -> bool {
        self.lanes.as_ref().is_none_or(|lanes| lanes.iter().any(|own| own == lane))
    }

    pub(super) fn times(&self) -> Option<Range<i64>> {
        self.since_time.or(self.until_time)?;
        let or = |time: Option<Timestamp>, end| time.map_or(end, |time| time.0);
        Some(or(self.since_time, i64::MIN)..or(self.until_time, i64::MAX))
    }

    pub(super) fn is_everything(&self) -> bool {
        self.lanes.is_none() && self.fields.is_empty() && self.times().is_none()
    }

    fn has_many_lanes(&self) -> bool {
        self.lanes.as_ref().is_some_and(|lanes| lanes.len() > FEW_LANES)
    }

    /// The longest range that one statement may be given, if there is a limit.
    pub(super) fn longest_range(&self) -> Option<usize> {
        match self.fields.given().count() {
            0 => self.has_many_lanes().then_some(SCAN_EVENTS),
            1 => Some((BLOCKS_AT_ONCE * BLOCK) as usize),
            _ => Some(SCAN_EVENTS),
        }
    }

    /// The part's range excludes its start and includes its end, as cursors do.
    pub(super) fn statement(&self, part: &Part, limit: usize, dialect: &Dialect) -> Statement {
        let (range, indexed) = (part.range(), dialect.indexed());
        let is_scan = matches!(part, Part::InLastLot(_));
        let by_field = self.fields.given().next().filter(|_| !is_scan).map(|(column, _)| column);
        let by_lane = !is_scan && !self.has_many_lanes();
        let mut parameters: Vec<Cell> = vec![range.start.into(), range.end.into(), limit.into()];
        let mut bind = |cell: Cell| {
            parameters.push(cell);
            format!("?{}", parameters.len())
        };
        let direction = match self.order {
            Order::OldestFirst => "ASC",
            Order::NewestFirst => "DESC",
        };
        let order = &format!("ORDER BY seq {direction} LIMIT ?3");
        // With a field, the blocks stand for the range, which would lure PostgreSQL to another index.
        let in_range = "seq > ?1 AND seq <= ?2";
        let mut conditions =
            vec![if by_field.is_none() { in_range.into() } else { without_index(in_range) }];
        for (place, (column, value)) in self.fields.given().enumerate() {
            let equals = format!("{column} = {}", bind(value.as_bytes().to_vec().into()));
            conditions.push(if place == 0 { equals } else { without_index(&equals) });
        }
        if let Some(Range { start, end }) = self.times() {
            let (start, end) = (bind(start.into()), bind(end.into()));
            conditions.push(without_index(&format!("time >= {start} AND time < {end}")));
        }
        let conditions = conditions.join(" AND ");
        let select = format!("SELECT seq, lane, body FROM audit WHERE {conditions}");
        let lanes = self.lanes.iter().flatten().map(|lane| bind(lane.as_str().into()));
        let lanes = Vec::from_iter(lanes);
        let in_lanes = format!("lane IN ({})", lanes.join(", "));
        let in_lanes = if by_lane { in_lanes } else { without_index(&in_lanes) };
        let sql = match by_field {
            _ if lanes.is_empty() => format!("{select} {order}"),
            None if !by_lane => format!("{select} AND {in_lanes} {order}"),
            None => merged(
                lanes.iter().map(|lane| format!("{select} AND {indexed} AND lane = {lane}")),
                order,
                dialect,
            ),
            Some(column) => {
                // The text is the same for every range, so that it is prepared only once.
                let count = self.longest_range().unwrap_or(0) / BLOCK as usize + 2;
                let blocks = (range.start.0 / BLOCK..).take(count).map(|block| {
                    bind((block <= range.end.0 / BLOCK).then_some(block as i64).into())
                });
                let blocks = Vec::from_iter(blocks).join(", ");
                let index = (dialect.by_index)(&format!("audit_by_{column}"));
                // Within a block, only the seqs are sorted, and not the events.
                format!(
                    "SELECT seq, lane, body FROM audit WHERE seq IN (SELECT seq FROM audit {index} \
                     WHERE {indexed} AND seq / {BLOCK} IN ({blocks}) AND {conditions} AND {in_lanes} \
                     ORDER BY seq / {BLOCK} {direction}, seq {direction} LIMIT ?3) {order}"
                )
            }
        };
        Statement { parameters, ..statement!(sql) }
    }
}

/// The same condition, in a form that the planner doesn't choose an index for.
pub(super) fn without_index(condition: &str) -> String {
    format!("COALESCE({condition}, FALSE)")
}

fn merged(selects: impl Iterator<Item = String>, order: &str, dialect: &Dialect) -> String {
    if dialect.merges_unions {
        return format!("{} {order}", Vec::from_iter(selects).join(" UNION ALL "));
    }
    let union = Vec::from_iter(selects.map(|select| format!("({select} {order})")));
    format!("SELECT * FROM ({}) AS lanes {order}", union.join(" UNION ALL "))
}
