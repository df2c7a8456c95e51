//! Samples a server's resident memory, and kills the server before it can exhaust the machine.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::support::process_memory;

const CEILING: usize = 8 << 30;
const INTERVAL: Duration = Duration::from_millis(10);

/// Drop it before its process is reaped, since the pid may then be reused.
pub struct Watch {
    peak: Arc<AtomicUsize>,
    stop: Sender<()>,
    sampler: Option<JoinHandle<()>>,
}

impl Watch {
    pub fn start(pid: u32) -> Self {
        let (peak, (stop, stopped)) = (Arc::new(AtomicUsize::new(0)), mpsc::channel());
        let highest = peak.clone();
        let sampler = thread::spawn(move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let resident = process_memory(pid, "VmRSS").unwrap_or(0);
                highest.fetch_max(resident, Relaxed);
                if resident > CEILING {
                    let script = format!("kill -KILL {pid}");
                    Command::new("sh").args(["-c", &script]).status().unwrap();
                    eprintln!("The server passed {} GiB, and was killed.", CEILING >> 30);
                    return;
                }
            }
        });
        Self { peak, stop, sampler: Some(sampler) }
    }

    /// The highest sample since the last call, in bytes.
    pub fn take_peak(&self) -> usize {
        self.peak.swap(0, Relaxed)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.sampler.take().map(JoinHandle::join);
    }
}
