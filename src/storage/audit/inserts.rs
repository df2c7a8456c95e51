//! The statements that append to the audit log.

use std::sync::LazyLock;

use graphfeed_actors::Seq;

use super::indexing::{index_completed_lots, index_last_lot};
use super::{NO_LANE, NewRow, OWN_SEQ, StoredRow, bytes, fields};
use crate::storage::database::Cell;
use crate::storage::{LogId, Result, Statement, Store, statement};

const INTO: &str = "INSERT INTO audit (seq, log_id, origin, lane, sr_id, target_id, event_type, \
    actor_profile, time, is_copy, body, is_indexed)";
/// The columns between `seq` and `is_indexed`.
const CELLS: usize = 10;
const NEXT_SEQ: &str = "COALESCE((SELECT MAX(seq) + 1 FROM audit WHERE seq >= ?1), ?1)";
const FIRST_SEQ: Seq = Seq(1);
const ONCE: &str = "ON CONFLICT (log_id, origin) DO NOTHING";
const ROWS_AT_ONCE: usize = 16;

static ONE: LazyLock<String> =
    LazyLock::new(|| format!("{INTO} VALUES ({NEXT_SEQ}, {}) {ONCE}", places(0)));
static MANY: LazyLock<String> = LazyLock::new(|| {
    let rows =
        (0..ROWS_AT_ONCE).map(|row| format!("((SELECT seq FROM next) + {row}, {})", places(row)));
    format!(
        "WITH next(seq) AS (SELECT {NEXT_SEQ}) {INTO} VALUES {} {ONCE}",
        Vec::from_iter(rows).join(", ")
    )
});
/// A peer may still have events that were erased here.
static UNLESS_ERASED: LazyLock<String> = LazyLock::new(|| {
    let erasure = "SELECT 1 FROM erasures WHERE lane = ?4 AND through_time >= ?9";
    format!("{INTO} SELECT {NEXT_SEQ}, {} WHERE NOT EXISTS ({erasure}) {ONCE}", places(0))
});

impl Store {
    /// Appends the rows that aren't there yet. Each takes the next seq, in a cluster under the log's
    /// row lock. So seqs are in commit order, and no reader sees one before all that are lower.
    pub fn audit_inserts(&self, rows: Vec<NewRow>) -> Vec<Statement> {
        self.audit_inserts_from(FIRST_SEQ, rows)
    }

    /// Commits at least one row of this server's own, all with new ids. Returns the first seq and
    /// the rows. Those are left out if a commit in doubt has stored some, which may be erased by now.
    pub async fn append_audit_rows(&self, rows: Vec<NewRow>) -> Result<(Seq, Vec<StoredRow>)> {
        let read_first = statement!(OWN_SEQ, rows[0].log_id.as_str(), rows[0].origin.as_str());
        let sent = rows
            .iter()
            .map(|row| (row.lane.clone().unwrap_or_else(|| NO_LANE.into()), row.body.clone()));
        let sent = Vec::from_iter(sent);
        let mut statements = self.audit_inserts(rows);
        statements.push(read_first);
        let mut committed = self.commit_repeatable(statements).await?;
        let first: Seq = committed.found[0].take()?;
        // Only a cluster repeats a commit. There, the update that locks the log changes a row too.
        if self.is_shared() && committed.changed <= sent.len() as u64 {
            return Ok((first, Vec::new()));
        }
        let stored = |(place, (lane, body))| StoredRow::new(first.plus(place), lane, body);
        Ok((first, sent.into_iter().enumerate().map(stored).collect()))
    }

    /// As [`Store::audit_inserts`], with no seq below `lowest`.
    pub fn audit_inserts_from(&self, lowest: Seq, rows: Vec<NewRow>) -> Vec<Statement> {
        let (dialect, count) = (self.database().dialect(), rows.len());
        // Only some of a peer's rows may be new, and the others would leave gaps in the seqs.
        let can_join = dialect.has_costly_statements && !rows.iter().any(|row| row.from_peer);
        let lock =
            || statement!("UPDATE logs SET position = position + 1 WHERE id = ?1", LogId::AUDIT);
        let (mut statements, mut rows) =
            (Vec::from_iter(self.is_shared().then(lock)), rows.into_iter());
        statements.extend((dialect.defers_indexing && lowest > FIRST_SEQ).then(index_last_lot));
        while let Some(next) = rows.as_slice().first() {
            let (sql, count): (&'static String, _) = match next.from_peer {
                true => (&UNLESS_ERASED, 1),
                false if can_join && rows.len() >= ROWS_AT_ONCE => (&MANY, ROWS_AT_ONCE),
                false => (&ONE, 1),
            };
            let parameters =
                [lowest.into()].into_iter().chain(rows.by_ref().take(count).flat_map(cells));
            statements
                .push(Statement { parameters: parameters.collect(), ..statement!(sql.as_str()) });
        }
        statements
            .extend(dialect.defers_indexing.then(|| index_completed_lots(count, self.purpose)));
        statements
    }
}

/// The values of a statement's row, after its seq. Its parameters follow `?1`.
fn places(row: usize) -> String {
    Vec::from_iter((0..CELLS).map(|cell| format!("?{}", 2 + row * CELLS + cell))).join(", ") + ", 0"
}

fn cells(row: NewRow) -> [Cell; CELLS] {
    let (target_id, time) = row.target_and_time.unwrap_or_else(|| {
        let (fields, time) = fields::read(&row.body);
        (fields.target_id, time)
    });
    [
        row.log_id.into(),
        row.origin.into(),
        row.lane.unwrap_or_else(|| NO_LANE.into()).into(),
        bytes(row.sr_id).into(),
        bytes(target_id).into(),
        row.event_type.into_bytes().into(),
        bytes(row.actor_profile).into(),
        time.0.into(),
        row.from_peer.into(),
        row.body.into(),
    ]
}
