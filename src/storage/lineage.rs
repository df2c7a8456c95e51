//! Tells whether the stored data is the same that clients last saw, or may lack later commits.

use graphfeed_actors::{Seq, Timestamp};

use super::LogId;
use super::logs::Point;
use super::{Result, Row, Statement, Store, delete, put, statement};

/// Set in a backup until it is first served. Its value is the time at which it was made.
const BACKUP_KEY: &str = "backup";
/// The start time of the PostgreSQL server, as of the last time that a node opened the data.
const STARTED_KEY: &str = "postgres_started";
const WATERMARK_KEY: &str = "watermark";

/// Reads what identifies the data: its *place* (the PostgreSQL installation and the tables), its
/// database and its timeline. A restored dump, an upgrade or a copy from a template changes one of
/// the first two. A promoted standby or a point-in-time recovery changes the timeline.
const WHEREABOUTS: &str = "
    SELECT system_identifier || '/' || 'meta'::regclass::oid,
        (SELECT oid::text FROM pg_database WHERE datname = current_database()),
        substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8),
        extract(epoch FROM pg_postmaster_start_time())::text, to_regclass('uninterrupted')::text
    FROM pg_control_system()";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lineage {
    /// Other nodes may be serving it right now.
    Shared,
    /// It has every commit, and nobody is serving it.
    Whole,
    /// It is the same installation's, and may have lost its latest commits.
    Rewound,
    /// It is a copy, and the original may have gone on. The time is that of the copy, if known.
    Copied(Option<Timestamp>),
}

/// How far a running node had followed the database.
pub struct Seen {
    pub logs: Vec<(LogId, Point)>,
    pub audit_head: Seq,
}

pub(super) fn backup_mark() -> Statement {
    put(BACKUP_KEY, Timestamp::now().0.to_string())
}

pub fn set_watermark(seq: Seq) -> Statement {
    put(WATERMARK_KEY, seq.to_string())
}

impl Store {
    /// The commits that restores have lost had no seq above this. It is 0 before any restore.
    pub async fn watermark(&self) -> Result<Seq> {
        Ok(self.get(WATERMARK_KEY).await?.and_then(|seq| seq.parse().ok()).unwrap_or_default())
    }

    /// Also returns the statements that record where the data is now, so that the same restore
    /// isn't noticed twice. `seen` is given by a node that was running before the database
    /// restarted.
    pub async fn lineage(&self, seen: Option<&Seen>) -> Result<(Lineage, Vec<Statement>)> {
        let (lineage, mut statements) = match self.is_shared() {
            true => self.lineage_in_postgres(seen).await?,
            false => (Lineage::Whole, Vec::new()),
        };
        let Some(time) = self.get(BACKUP_KEY).await? else { return Ok((lineage, statements)) };
        statements.push(delete(BACKUP_KEY));
        Ok((Lineage::Copied(time.parse().ok().map(Timestamp)), statements))
    }

    async fn lineage_in_postgres(&self, seen: Option<&Seen>) -> Result<(Lineage, Vec<Statement>)> {
        let read = |row: &mut Row| {
            let whereabouts = [row.take::<String>()?, row.take()?, row.take()?];
            Ok((whereabouts, row.take::<String>()?, row.take::<Option<String>>()?))
        };
        let (whereabouts, started, table) =
            self.query(statement!(WHEREABOUTS), read).await?.remove(0);
        let mut statements = Vec::new();

        // PostgreSQL empties an unlogged table after a crash, and leaves it out of a base backup.
        let was_interrupted = table.is_some()
            && self.query_all(vec![statement!("SELECT 'x' FROM uninterrupted")]).await?[0]
                .is_empty();
        if table.is_none() {
            statements.push(statement!("CREATE UNLOGGED TABLE uninterrupted AS SELECT true"));
        } else if was_interrupted {
            statements.push(statement!("INSERT INTO uninterrupted VALUES (true)"));
        }
        // If only one backend crashed, the same server is still running on the same files. After
        // any other crash, nobody can tell its files from an earlier snapshot of them. Even a node
        // that kept running can't, as it may have missed another node's last commits.
        let has_restarted = self.get(STARTED_KEY).await?.as_ref() != Some(&started);
        statements.extend(has_restarted.then(|| put(STARTED_KEY, started)));
        let may_have_lost_commits = match seen {
            _ if was_interrupted && has_restarted => true,
            Some(seen) => self.lacks(seen).await?,
            None => false,
        };

        let mut moves = [None; 3];
        let keys = ["place", "database", "timeline"];
        for ((key, now), has_moved) in keys.into_iter().zip(whereabouts).zip(&mut moves) {
            *has_moved = self.get(key).await?.map(|known| known != now);
            statements.extend((*has_moved != Some(false)).then(|| put(key, now)));
        }
        let lineage = match moves {
            [Some(true), ..] | [_, Some(true), _] => Lineage::Copied(None),
            [_, _, Some(true)] => Lineage::Rewound,
            _ if may_have_lost_commits => Lineage::Rewound,
            [None, ..] => Lineage::Whole,
            _ => Lineage::Shared,
        };
        Ok((lineage, statements))
    }

    async fn lacks(&self, seen: &Seen) -> Result<bool> {
        let heads = self.heads().await?;
        let is_behind =
            |(log, seen): &(LogId, Point)| heads.get(log).is_some_and(|head| head.point < *seen);
        Ok(seen.logs.iter().any(is_behind) || self.audit_head().await? < seen.audit_head)
    }
}
