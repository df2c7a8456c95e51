//! Loads that open twice as many connections as the server may have files.

use std::fs::File;
use std::thread;

use crate::host::Host;
use crate::noise::{Noise, SPELL, for_a_spell};
use crate::report::Report;
use crate::trial::Load;

const FEW_FILES: &[&str] = &["prlimit", "--nofile=1024:1024"];
const CONNECTIONS: usize = 2048;

pub fn audit_streams() -> Report {
    with_few_files(|noise| noise.stall(CONNECTIONS, "GET /api/v1/feed", ""))
}

pub fn silent() -> Report {
    with_few_files(|noise| {
        let _open = Vec::from_iter(for_a_spell(CONNECTIONS).map(|_| noise.connect()));
        thread::sleep(SPELL);
    })
}

fn with_few_files(run: fn(&Noise)) -> Report {
    // While this process's own table of descriptors grows, the quiet tenant can't open a socket.
    drop(Vec::from_iter((0..2 * CONNECTIONS).map(|_| File::open("/dev/null"))));
    Load::new(|_| {}, run).on(&mut Host::start(|server| server.under(FEW_FILES)))
}
