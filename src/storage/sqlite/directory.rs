//! The data directory: making it, locking it, checking it and copying it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::reserve::Reserve;
use crate::storage::database::Dialect;
use crate::storage::{Result, StorageError, lineage, schema};

const DATABASE: &str = "graphfeed.db";
const WRITE_AHEAD_LOG: &str = "graphfeed.db-wal";
/// A database gets its real name only when it is whole, so an empty one is a damaged one.
const NEW_DATABASE: &str = "new.db";
const UNFINISHED_BACKUP: &str = "unfinished.db";
const LOCK: &str = "lock";
/// The `user_version` of a file in which all that was ever deleted has been overwritten.
const SCRUBBED: i32 = 1;

pub const DIALECT: Dialect = Dialect {
    key: "INTEGER PRIMARY KEY",
    bytes: "BLOB",
    merges_unions: true,
    by_index: |index| format!("INDEXED BY {index}"),
    has_costly_statements: false,
    defers_indexing: true,
    commits_of_one_tenant: 512,
};
/// Up to this size every page is checked at the start. In a larger database, a start checks what
/// it reads, and other damage shows when it is read.
const FULLY_CHECKED_BYTES: u64 = 64 << 20;

pub struct Opened {
    pub connection: Connection,
    pub path: PathBuf,
    pub lock: File,
    pub reserve: Reserve,
}

pub fn open(directory: &Path) -> Result<Opened> {
    let lock = create_and_lock(directory)?;
    let path = directory.join(DATABASE);
    if !path.try_exists()? {
        if directory.join(WRITE_AHEAD_LOG).try_exists()? {
            return Err(StorageError::Damaged(format!("{DATABASE} is missing")));
        }
        if directory.join(UNFINISHED_BACKUP).try_exists()? {
            return Err(StorageError::Unavailable(
                "it is a backup that was never finished; make the backup again, or use another"
                    .into(),
            ));
        }
        put_in_place(directory, NEW_DATABASE, |new| create_tables(&mut Connection::open(new)?))?;
    }
    let mut reserve = Reserve::open(directory)?;
    // Even reading a database in WAL mode takes a little room.
    if reserve.is_disk_nearly_full() {
        reserve.release();
    }
    let bytes = fs::metadata(&path)?.len();
    // SQLite would take this for a new database, and delete the write-ahead log beside it.
    if bytes == 0 {
        return Err(StorageError::Damaged(format!("{DATABASE} is empty")));
    }
    let mut connection = connect(&path)?;
    let version = stored_version(&connection)?;
    if bytes <= FULLY_CHECKED_BYTES {
        let verdict: String =
            connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(StorageError::Damaged(verdict));
        }
    }
    upgrade(&mut connection, Some(&version))?;
    if let Err(error) = scrub(&connection) {
        tracing::warn!(%error, "deleted data may stay in {DATABASE}; the next start tries again");
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "journal_size_limit", 8 << 20)?;
    // In KiB. An audit append touches an index page for each of its events.
    connection.pragma_update(None, "cache_size", -16_384)?;
    // Otherwise a statement that changes many pages copies them to a temporary file first. This
    // comes after the upgrade and the scrub, whose temporary data can be as large as the database.
    connection.pragma_update(None, "temp_store", "MEMORY")?;
    reserve.refill();
    Ok(Opened { connection, path, lock, reserve })
}

pub fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    // On macOS, a plain fsync leaves the data in the drive's cache.
    connection.pragma_update(None, "fullfsync", true)?;
    connection.pragma_update(None, "secure_delete", true)?;
    // Otherwise SQLite plans a statement anew whenever its `LIMIT` is bound.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

pub fn create_tables(connection: &mut Connection) -> Result<()> {
    connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    connection.pragma_update(None, "user_version", SCRUBBED)?;
    upgrade(connection, None)
}

/// Makes `target` a data directory with one consistent copy of `source`, which may be in use.
pub fn backup(source: &Path, target: &Path) -> Result<()> {
    let refuse = |cause: String| Err(StorageError::Unavailable(cause));
    check_exists(source)?;
    if target.join(DATABASE).try_exists()? || target.join(WRITE_AHEAD_LOG).try_exists()? {
        return refuse(format!("{} holds data already; name a new directory", target.display()));
    }
    let _lock = create_and_lock(target)?;
    put_in_place(target, UNFINISHED_BACKUP, |unfinished| {
        let original = connect(&source.join(DATABASE))?;
        schema::upgrade(Some(&stored_version(&original)?), &DIALECT)?;
        original.execute("VACUUM INTO ?1", [std::path::absolute(unfinished)?.to_string_lossy()])?;
        let mark = lineage::backup_mark();
        connect(unfinished)?.execute(&mark.sql, params_from_iter(&mark.parameters))?;
        Ok(())
    })
}

pub fn check_exists(directory: &Path) -> Result<()> {
    let cause = || format!("{} is not a data directory; see --data-dir", directory.display());
    directory
        .join(DATABASE)
        .try_exists()?
        .then_some(())
        .ok_or_else(|| StorageError::Unavailable(cause()))
}

fn create_and_lock(directory: &Path) -> Result<File> {
    let mut builder = DirBuilder::new();
    // It holds every tenant's data, and the key that signs session cookies.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)?;
    let lock = File::create(directory.join(LOCK))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(error)) => Err(error.into()),
        Err(TryLockError::WouldBlock) => Err(StorageError::Unavailable(
            "it is in use by another graphfeed; stop that one, or choose another --data-dir".into(),
        )),
    }
}

fn put_in_place(
    directory: &Path,
    name: &str,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let unfinished = directory.join(name);
    // SQLite takes an empty file for a new database, and this one may be left from a crash.
    let file = File::create(&unfinished)?;
    write(&unfinished)?;
    file.sync_all()?;
    fs::rename(unfinished, directory.join(DATABASE))?;
    #[cfg(unix)]
    File::open(directory)?.sync_all()?;
    Ok(())
}

fn stored_version(connection: &Connection) -> Result<String> {
    let read = connection.query_row(schema::READ_VERSION, [], |row| row.get(0));
    read.map_err(|error| StorageError::Damaged(format!("its format can't be read: {error}")))
}

fn upgrade(connection: &mut Connection, version: Option<&str>) -> Result<()> {
    if let Some(steps) = schema::upgrade(version, &DIALECT)? {
        let transaction = connection.transaction()?;
        transaction.execute_batch(&steps)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Rewrites a file of format 1 or 2, whose unused space may have copies of any of its data.
fn scrub(connection: &Connection) -> rusqlite::Result<()> {
    if connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))? == SCRUBBED
    {
        return Ok(());
    }
    tracing::info!("rewriting {DATABASE} without its deleted data, once");
    connection.execute_batch("VACUUM")?;
    connection.pragma_update(None, "user_version", SCRUBBED)
}
