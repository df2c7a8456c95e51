//! Group commit: all that arrives during one fsync shares the next.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior, params_from_iter};
use tokio::sync::oneshot;

use super::closed;
use crate::offload::offload;
use crate::storage::{Result, Statement};

/// A group is closed at this size, so that the first in it doesn't wait long.
const GROUP_BYTES: usize = 1 << 20;
/// Free pages that are kept for reuse. The rest go back to the system.
const SPARE_PAGES: i64 = 1024;
const IDLE: Duration = Duration::from_secs(1);

pub struct Writer(Mutex<Option<(mpsc::Sender<Job>, JoinHandle<()>)>>);

struct Job {
    statements: Vec<Statement>,
    done: oneshot::Sender<Result<u64>>,
}

impl Writer {
    pub fn start(connection: Arc<Mutex<Connection>>) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("sqlite-writer".into());
        let thread = thread.spawn(move || run(&connection, &queue))?;
        Ok(Self(Mutex::new(Some((jobs, thread)))))
    }

    pub async fn commit(&self, statements: Vec<Statement>) -> Result<u64> {
        let (done, outcome) = oneshot::channel();
        if let Some((jobs, _)) = &*self.0.lock() {
            let _ = jobs.send(Job { statements, done });
        } else {
            drop(done);
        }
        outcome.await.map_err(|_| closed())?
    }

    pub async fn stop(&self) {
        let thread = self.0.lock().take().map(|(_, thread)| thread);
        offload(|| thread.map(JoinHandle::join)).await;
    }
}

fn run(connection: &Mutex<Connection>, queue: &mpsc::Receiver<Job>) {
    while let Some(first) = next_job(connection, queue) {
        let size = |job: &Job| job.statements.iter().map(Statement::bytes).sum::<usize>();
        let (mut bytes, mut group) = (size(&first), vec![first]);
        while bytes < GROUP_BYTES
            && let Ok(job) = queue.try_recv()
        {
            bytes += size(&job);
            group.push(job);
        }
        let mut connection = connection.lock();
        let outcomes: Vec<_> = match write(&mut connection, &group) {
            Ok(changes) => changes.into_iter().map(Ok).collect(),
            Err(error) if group.len() == 1 => vec![Err(error)],
            // One job that doesn't fit must not fail the others.
            Err(_) => group.chunks(1).map(|job| Ok(write(&mut connection, job)?[0])).collect(),
        };
        for (job, outcome) in group.into_iter().zip(outcomes) {
            let _ = job.done.send(outcome);
        }
    }
}

/// The file only shrinks at a checkpoint, which SQLite itself puts off until much more is written.
fn next_job(connection: &Mutex<Connection>, queue: &mpsc::Receiver<Job>) -> Option<Job> {
    if let Ok(job) = queue.recv_timeout(IDLE) {
        return Some(job);
    }
    // If this fails, the commits are safe in the write-ahead log.
    let _ = connection.lock().pragma(None, "wal_checkpoint", "PASSIVE", |_| Ok(()));
    queue.recv().ok()
}

fn write(connection: &mut Connection, jobs: &[Job]) -> Result<Vec<u64>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut has_freed_pages = false;
    let mut execute = |statement: &Statement| -> Result<u64> {
        let mut prepared = transaction.prepare_cached(&statement.sql)?;
        let changed = prepared.execute(params_from_iter(&statement.parameters))?;
        has_freed_pages |= changed > 0 && statement.sql.starts_with("DELETE");
        Ok(changed as u64)
    };
    let changes = jobs.iter().map(|job| job.statements.iter().map(&mut execute).sum());
    let changes = changes.collect::<Result<_>>()?;
    if has_freed_pages {
        let free: i64 = transaction.pragma_query_value(None, "freelist_count", |row| row.get(0))?;
        if free > SPARE_PAGES {
            transaction.pragma(None, "incremental_vacuum", free - SPARE_PAGES, |_| Ok(()))?;
        }
    }
    transaction.commit()?;
    Ok(changes)
}
