//! The tables, and the way from each format version to the next.

use super::database::Dialect;
use super::{Result, StorageError};

/// Entry `n` takes a database from version `n` to `n + 1`; a new database runs them all. A
/// released entry never changes. A new one also needs a sample in `tests/it/formats/`.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE logs (
        id {key}, seq BIGINT NOT NULL, position BIGINT NOT NULL, floor BIGINT NOT NULL
    );
    INSERT INTO logs VALUES (0, 0, 0, 0), (1, 0, 0, 0);
    CREATE TABLE records (
        log BIGINT NOT NULL, seq BIGINT NOT NULL, position BIGINT NOT NULL,
        events BIGINT NOT NULL, checksum BIGINT NOT NULL, body {bytes} NOT NULL,
        PRIMARY KEY (log, seq, position)
    );
    CREATE INDEX records_without_events ON records (log, seq, position) WHERE events = 0;
    CREATE TABLE images (
        id {key}, owner BIGINT NOT NULL, kind TEXT NOT NULL, created BIGINT NOT NULL,
        position BIGINT NOT NULL, records BIGINT NOT NULL, header {bytes} NOT NULL
    );
    CREATE INDEX images_by_owner ON images (owner, kind, position);
    CREATE TABLE namespaces (
        log {key}, version BIGINT NOT NULL, definition TEXT NOT NULL, epochs {bytes} NOT NULL
    );
    CREATE INDEX namespaces_by_version ON namespaces (version);
    CREATE TABLE dropped (name TEXT PRIMARY KEY, version BIGINT NOT NULL, seq BIGINT NOT NULL);
    CREATE INDEX dropped_by_version ON dropped (version);
    CREATE TABLE audit (
        seq {key}, log_id TEXT NOT NULL, origin TEXT NOT NULL, lane TEXT, sr_id {bytes},
        event_type {bytes} NOT NULL, actor_profile {bytes}, from_peer BIGINT NOT NULL,
        body TEXT NOT NULL, UNIQUE (log_id, origin)
    );
    CREATE INDEX audit_by_lane ON audit (lane, seq) WHERE lane IS NOT NULL;
    CREATE INDEX audit_by_record ON audit (sr_id, seq) WHERE sr_id IS NOT NULL;
",
    // A node of version 1 that is still running wouldn't keep the summaries up to date. Renaming a
    // column that it reads makes it refuse its requests instead.
    "
    ALTER TABLE logs RENAME COLUMN floor TO history_floor;
    ALTER TABLE logs ADD COLUMN summary {bytes};
    ALTER TABLE images ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;
    UPDATE images SET bytes =
        (SELECT COALESCE(SUM(LENGTH(body)), 0) FROM records WHERE log = images.id);
    CREATE TABLE history (
        log BIGINT NOT NULL, seq BIGINT NOT NULL, checksum BIGINT NOT NULL, body {bytes} NOT NULL,
        PRIMARY KEY (log, seq)
    );
",
    // The renaming stops a running node of an older version from appending events without a time.
    // `audit::backfill` fills the new columns.
    "
    ALTER TABLE audit RENAME COLUMN from_peer TO is_copy;
    ALTER TABLE audit ADD COLUMN time BIGINT;
    ALTER TABLE audit ADD COLUMN target_id {bytes};
    INSERT INTO meta SELECT 'audit_unfilled', CAST(seq AS TEXT) FROM audit
        ORDER BY audit.seq DESC LIMIT 1;
    UPDATE audit SET lane = '' WHERE lane IS NULL;
    DROP INDEX audit_by_record;
    CREATE TABLE erasures (
        lane TEXT PRIMARY KEY, through_seq BIGINT NOT NULL, through_time BIGINT NOT NULL,
        cleared_seq BIGINT NOT NULL
    );
    CREATE INDEX erasures_by_seq ON erasures (through_seq);
",
    // The indexes leave out the newest events, as `audit::indexing` explains. Only a database that
    // has run in version 3 has those that are dropped with `IF EXISTS`. A catalog entry's version
    // moves to its log's row, so that an append checks and locks only that one.
    "
    ALTER TABLE logs ADD COLUMN entry_version BIGINT;
    UPDATE logs SET entry_version = (SELECT version FROM namespaces WHERE log = id);
    CREATE INDEX logs_by_entry_version ON logs (entry_version);
    DROP INDEX namespaces_by_version;
    ALTER TABLE namespaces DROP COLUMN version;
    ALTER TABLE audit ADD COLUMN is_indexed BIGINT NOT NULL DEFAULT 1;
    DROP INDEX audit_by_lane;
    DROP INDEX IF EXISTS audit_by_sr_id;
    DROP INDEX IF EXISTS audit_by_target_id;
    DROP INDEX IF EXISTS audit_by_event_type;
    DROP INDEX IF EXISTS audit_by_actor_profile;
    DROP INDEX IF EXISTS audit_by_time;
    CREATE INDEX audit_by_lane ON audit (lane, seq) WHERE {indexed} AND lane IS NOT NULL;
    CREATE INDEX audit_by_sr_id ON audit ((seq / 8192), sr_id, lane, seq)
        WHERE {indexed} AND sr_id IS NOT NULL;
    CREATE INDEX audit_by_target_id ON audit ((seq / 8192), target_id, lane, seq)
        WHERE {indexed} AND target_id IS NOT NULL;
    CREATE INDEX audit_by_event_type ON audit ((seq / 8192), event_type, lane, seq) WHERE {indexed};
    CREATE INDEX audit_by_actor_profile ON audit ((seq / 8192), actor_profile, lane, seq)
        WHERE {indexed} AND actor_profile IS NOT NULL;
    CREATE INDEX audit_by_time ON audit ((seq / 8192), time) WHERE {indexed} AND time IS NOT NULL;
",
];

pub const READ_VERSION: &str = "SELECT value FROM meta WHERE key = 'format'";

pub const TABLES: [&str; 9] =
    ["meta", "logs", "records", "history", "images", "namespaces", "dropped", "audit", "erasures"];

/// The SQL that brings a database up to date, to be run in one transaction. `stored` is its
/// version, or `None` for a new one.
pub fn upgrade(stored: Option<&str>, dialect: &Dialect) -> Result<Option<String>> {
    let current = MIGRATIONS.len();
    let version = stored.map_or(Ok(0), str::parse::<usize>);
    let version = version.map_err(|_| StorageError::Damaged("its format is no number".into()))?;
    let Some(pending) = MIGRATIONS.get(version..) else {
        return Err(StorageError::Unavailable(format!(
            "the data has format version {version}, from a newer graphfeed. This one reads up to \
             version {current}; run the newer one"
        )));
    };
    if pending.is_empty() {
        return Ok(None);
    }
    let steps = pending.concat().replace("{key}", dialect.key).replace("{bytes}", dialect.bytes);
    let steps = steps.replace("{indexed}", dialect.indexed());
    Ok(Some(format!(
        "{steps} DELETE FROM meta WHERE key = 'format'; \
         INSERT INTO meta VALUES ('format', '{current}');"
    )))
}
