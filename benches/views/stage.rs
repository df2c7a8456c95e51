//! Where the servers run, and where the figures go.

use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;

use crate::data;
use crate::process::{Cores, pin_self};
use crate::report::Report;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Volatile,
    /// The default. A write is answered only after an fsync.
    Durable,
}

pub struct Stage {
    /// The start of a command that runs on the servers' core.
    pub launcher: [&'static str; 3],
    has_missed: AtomicBool,
}

impl Stage {
    /// Moves this process to the load's core.
    pub fn take() -> Self {
        let Cores { server, load } = Cores::all().unwrap().one_each().unwrap();
        pin_self(&load).unwrap();
        println!("Servers run on core {server}, and the load on core {load}.");
        let launcher = ["taskset", "--cpu-list", &*server.leak()];
        Self { launcher, has_missed: AtomicBool::new(false) }
    }

    pub fn server(&self, storage: Storage) -> Server {
        let mut server = Server::prepare_single("").under(&self.launcher);
        // The system's temporary directory may be in memory, where an fsync costs nothing.
        server.directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let is_volatile = matches!(storage, Storage::Volatile);
        server.env("GRAPHFEED__Durability__Volatile", &is_volatile.to_string()).started()
    }

    /// A volatile server with a random graph. The first fifth of its ids are vertices.
    pub fn server_with(&self, elements: usize) -> Server {
        let server = self.server(Storage::Volatile);
        server.send("POST", "/bulk/import", data::file(elements)).expect(200);
        server
    }

    pub fn print(&self, what: &str, report: Report) {
        println!("  {what:<44}{report}");
        self.has_missed.fetch_or(report.is_missed(), Ordering::Relaxed);
    }

    pub fn has_missed(&self) -> bool {
        self.has_missed.load(Ordering::Relaxed)
    }
}
