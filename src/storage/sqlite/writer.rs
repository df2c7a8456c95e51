//! Group commit: all that arrives during one fsync shares the next.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ffi, params_from_iter};
use tokio::sync::oneshot;

use super::reserve::Reserve;
use super::rows;
use super::wal::{self, Wal};
use crate::storage::database::{Committed, Purpose};
use crate::storage::{Result, Statement, StorageError};
use crate::threads::outcome;

/// A group is closed at this size, so that the first in it doesn't wait long.
const GROUP_BYTES: usize = 1 << 20;
/// A job of this size takes longer than an fsync, so it doesn't join a smaller group.
const LARGE_JOB_BYTES: usize = 128 << 10;
/// Free pages that are kept for reuse. The rest go back to the system.
const SPARE_PAGES: i64 = 1024;
const IDLE: Duration = Duration::from_secs(1);

pub struct WriterThread {
    /// It is taken when the writer stops.
    thread: Mutex<Option<(mpsc::Sender<Job>, JoinHandle<()>)>>,
    /// The size of a database in memory, as of the last commit.
    bytes_in_memory: Arc<AtomicU64>,
}

struct Job {
    statements: Vec<Statement>,
    done: oneshot::Sender<Result<Committed>>,
}

impl Job {
    fn frees_space(&self) -> bool {
        self.statements.iter().any(|statement| statement.purpose == Purpose::FreesSpace)
    }

    /// Roughly what it writes. Deleting overwrites data, of which the statements show no size.
    fn bytes(&self) -> usize {
        let overwritten = if self.frees_space() { LARGE_JOB_BYTES } else { 0 };
        overwritten + self.statements.iter().map(Statement::bytes).sum::<usize>()
    }
}

impl WriterThread {
    pub fn start(
        connection: Arc<Mutex<Connection>>,
        reserve: Reserve,
        wal: Arc<Wal>,
    ) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("sqlite-writer".into());
        let bytes_in_memory = Arc::<AtomicU64>::default();
        let size = bytes_in_memory.clone();
        let thread = thread.spawn(move || run(&connection, reserve, &wal, &queue, &size))?;
        Ok(Self { thread: Mutex::new(Some((jobs, thread))), bytes_in_memory })
    }

    pub fn bytes_in_memory(&self) -> u64 {
        self.bytes_in_memory.load(Ordering::Relaxed)
    }

    pub async fn commit(&self, statements: Vec<Statement>) -> Result<Committed> {
        let (done, answer) = oneshot::channel();
        if let Some((jobs, _)) = &*self.thread.lock() {
            let _ = jobs.send(Job { statements, done });
        } else {
            drop(done);
        }
        answer.await.map_err(|_| StorageError::closed())?
    }

    pub async fn stop(&self) {
        let thread = self.thread.lock().take().map(|(_, thread)| thread);
        outcome(tokio::task::spawn_blocking(|| thread.map(JoinHandle::join))).await;
    }
}

fn run(
    connection: &Mutex<Connection>,
    mut reserve: Reserve,
    wal: &Wal,
    queue: &mpsc::Receiver<Job>,
    bytes_in_memory: &AtomicU64,
) {
    let is_in_memory = connection.lock().path().is_none_or(str::is_empty);
    let mut left_over = None;
    while let Some(first) = left_over.take().or_else(|| next_job(connection, queue)) {
        let group;
        (group, left_over) = gather(first, queue);
        let connection = connection.lock();
        let mut write = |jobs: &[Job]| write_within_reserve(&connection, &mut reserve, jobs);
        let outcomes: Vec<_> = match write(&group) {
            Ok(committed) => committed.into_iter().map(Ok).collect(),
            Err(error) if group.len() == 1 || matches!(error, StorageError::InDoubt(_)) => {
                group.iter().map(|_| Err(error.clone())).collect()
            }
            // One job that doesn't fit must not fail the others.
            Err(_) => group.chunks(1).map(|job| Ok(write(job)?.remove(0))).collect(),
        };
        if is_in_memory && let Ok(bytes) = database_bytes(&connection) {
            bytes_in_memory.store(bytes, Ordering::Relaxed);
        }
        for (job, outcome) in group.into_iter().zip(outcomes) {
            let _ = job.done.send(outcome);
        }
        wal.measure();
    }
}

/// The group that `first` begins, and the job that must begin the next one, if any.
fn gather(first: Job, queue: &mpsc::Receiver<Job>) -> (Vec<Job>, Option<Job>) {
    let (mut bytes, mut group) = (first.bytes(), vec![first]);
    while bytes < GROUP_BYTES
        && let Ok(job) = queue.try_recv()
    {
        if bytes < LARGE_JOB_BYTES && job.bytes() >= LARGE_JOB_BYTES {
            return (group, Some(job));
        }
        bytes += job.bytes();
        group.push(job);
    }
    (group, None)
}

/// The file only shrinks at a WAL checkpoint, which SQLite puts off until much more is written. So
/// this runs one when the writer is idle.
fn next_job(connection: &Mutex<Connection>, queue: &mpsc::Receiver<Job>) -> Option<Job> {
    if let Ok(job) = queue.recv_timeout(IDLE) {
        return Some(job);
    }
    wal::fold(&connection.lock());
    queue.recv().ok()
}

/// Only jobs that free space may use the reserve, and no other job runs until it is whole again.
fn write_within_reserve(
    connection: &Connection,
    reserve: &mut Reserve,
    jobs: &[Job],
) -> Result<Vec<Committed>> {
    if !jobs.iter().all(Job::frees_space) {
        return match write_beside_reserve(connection, reserve, jobs) {
            // The write-ahead log itself may have filled the disk, and emptying it takes room.
            Err(StorageError::Full) if reserve.refill() => {
                reserve.release();
                let _ = shrink_files(connection, reserve);
                write_beside_reserve(connection, reserve, jobs)
            }
            outcome => outcome,
        };
    }
    if !reserve.is_disk_nearly_full() {
        match write(connection, jobs, SPARE_PAGES) {
            // A file system's quota doesn't show in the free space of the disk.
            Err(StorageError::Full) => {}
            outcome => return outcome,
        }
    }
    reserve.release();
    // Freed pages that stay in the file are overwritten, which takes as much room in the log again.
    let outcome = match write(connection, jobs, 0) {
        Err(StorageError::Full) => write(connection, jobs, i64::MAX),
        outcome => outcome,
    };
    // If this fails, the next job that frees space tries again.
    let _ = shrink_files(connection, reserve);
    reserve.refill();
    outcome
}

fn write_beside_reserve(
    connection: &Connection,
    reserve: &mut Reserve,
    jobs: &[Job],
) -> Result<Vec<Committed>> {
    if reserve.refill() { write(connection, jobs, SPARE_PAGES) } else { Err(StorageError::Full) }
}

/// Gives every free page, and the write-ahead log, back to the system.
fn shrink_files(connection: &Connection, reserve: &Reserve) -> Result<()> {
    let _ = connection.pragma(None, "incremental_vacuum", 0, |_| Ok(()));
    let needed = database_bytes(connection)?;
    let present = std::fs::metadata(connection.path().unwrap_or_default())?.len();
    // A WAL checkpoint that doesn't fit would use up the reserve, and free nothing.
    if needed <= present + reserve.available_bytes() {
        connection.pragma(None, "wal_checkpoint", "TRUNCATE", |_| Ok(()))?;
    }
    Ok(())
}

fn database_bytes(connection: &Connection) -> Result<u64> {
    let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    Ok(connection.prepare_cached(size)?.query_row([], |row| row.get::<_, i64>(0))? as u64)
}

/// Rolls back what hasn't committed. rusqlite's own transactions would parse `BEGIN` and `COMMIT`
/// each time.
struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            let _ = self.0.execute_batch("ROLLBACK");
        }
    }
}

fn write(connection: &Connection, jobs: &[Job], spare_pages: i64) -> Result<Vec<Committed>> {
    let execute = |sql| connection.prepare_cached(sql)?.execute([]);
    let rollback = Rollback(connection);
    execute("BEGIN IMMEDIATE")?;
    let committed = run_jobs(connection, jobs, spare_pages)?;
    let commit = execute("COMMIT");
    drop(rollback);
    commit.map(|_| committed).map_err(|error| undo_failed_commit(connection, error))
}

fn run_jobs(connection: &Connection, jobs: &[Job], spare_pages: i64) -> Result<Vec<Committed>> {
    let mut has_freed_pages = false;
    let mut run = |job: &Job| {
        let mut committed = Committed::default();
        for statement in &job.statements {
            let mut prepared = connection.prepare_cached(&statement.sql)?;
            if prepared.column_count() > 0 {
                committed.found = rows::read(&mut prepared, statement)?;
                continue;
            }
            let changed = prepared.execute(params_from_iter(&statement.parameters))?;
            has_freed_pages |= changed > 0 && statement.sql.starts_with("DELETE");
            committed.changed += changed as u64;
        }
        Ok(committed)
    };
    let committed = jobs.iter().map(&mut run).collect::<Result<_>>()?;
    if has_freed_pages {
        let free: i64 = connection.pragma_query_value(None, "freelist_count", |row| row.get(0))?;
        if free > spare_pages {
            connection.pragma(None, "incremental_vacuum", free - spare_pages, |_| Ok(()))?;
        }
    }
    Ok(committed)
}

/// A commit that fails at its fsync, or later, is whole in the write-ahead log, and a restart
/// would find it there. It is only gone once another commit has been written over it.
fn undo_failed_commit(connection: &Connection, error: rusqlite::Error) -> StorageError {
    let code = error.sqlite_error().map(|error| error.extended_code.get());
    let was_cut_short = matches!(code, Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE));
    let overwrite = "INSERT OR REPLACE INTO meta VALUES ('overwrite', hex(randomblob(8)))";
    if was_cut_short || connection.execute(overwrite, []).is_ok() {
        error.into()
    } else {
        StorageError::InDoubt(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::statement;

    fn job(bytes: usize, purpose: Purpose) -> Job {
        let statement = Statement { purpose, ..statement!("", vec![0u8; bytes]) };
        Job { statements: vec![statement], done: oneshot::channel().0 }
    }

    /// How many jobs join the first, and whether one is left over.
    fn gathered<const N: usize>(jobs: [Job; N]) -> (usize, bool) {
        let (sender, queue) = mpsc::channel();
        jobs.into_iter().for_each(|job| sender.send(job).unwrap());
        let (group, left_over) = gather(queue.recv().unwrap(), &queue);
        (group.len() - 1, left_over.is_some())
    }

    #[test]
    fn small_jobs_do_not_wait_for_a_slow_one_that_came_later() {
        let [small, large] =
            [10, LARGE_JOB_BYTES].map(|bytes| move || job(bytes, Purpose::Ordinary));
        assert_eq!(gathered([small(), small(), large(), small()]), (1, true));
        assert_eq!(gathered([small(), job(10, Purpose::FreesSpace)]), (0, true));
        assert_eq!(gathered([large(), small(), large()]), (2, false));
    }
}
