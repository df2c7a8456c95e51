//! Loads on a slow disk, and loads that could fill a disk.

use std::thread;
use std::time::{Duration, Instant};

use crate::host::{Host, Tenant};
use crate::noise::{Noise, SPELL, flood};
use crate::report::{MIB, Report};
use crate::trial::{Load, Trial};
use crate::{bodies, data};

/// Each fsync takes 10 ms more. With `-D`, the process that is started is the server itself.
const SLOW_DISK: &[&str] = &[
    "strace",
    "-D",
    "-f",
    "-qq",
    "--seccomp-bpf",
    "--output=/dev/null",
    "--trace=fsync,fdatasync",
    "--inject=fsync,fdatasync:delay_exit=10000",
];
const REWRITING: Duration = Duration::from_secs(10);

pub fn saves() -> Report {
    on_a_slow_disk(
        |tenant| tenant.import(&data::file(10_000)),
        // A namespace may have no more checkpoints than this.
        |noise| flood(100, 1000, SPELL, |_| _ = noise.admin().call("PUT ~/save", "")),
    )
}

pub fn appends() -> Report {
    on_a_slow_disk(
        |_| {},
        |noise| {
            let (writer, events) = (noise.writer(), bodies::audit_events(500, 0));
            flood(64, 10_000, SPELL, |_| _ = writer.call("POST /api/v1/audit", &events));
        },
    )
}

fn on_a_slow_disk(prepare: fn(&Tenant), run: fn(&Noise)) -> Report {
    // At the usual pace, the quiet tenant would fall behind on its own.
    let trial = Trial { pace: Duration::from_millis(50), ..Trial::USUAL };
    Load { prepare, run, trial }.on(&mut Host::start(|server| server.under(SLOW_DISK)))
}

pub fn rewrites() -> Report {
    rewrites_on(&mut Host::start(|server| server), |host| host.server.disk_use() as usize)
}

/// Sixteen writers rewrite one value of 1 MiB. The bytes that are stored must level off.
pub fn rewrites_on(host: &mut Host, stored: impl Fn(&Host) -> usize) -> Report {
    let mut peaks = [0; 2];
    let report = Trial::USUAL.run(host, |host, noise| {
        let (writer, start) = (noise.writer(), Instant::now());
        let write = |round| _ = writer.call("PUT ~/graphelement/0/p", &bodies::value(round, MIB));
        thread::scope(|scope| {
            let writers = scope.spawn(|| flood(16, 10_000, REWRITING, write));
            while !writers.is_finished() {
                let peak = &mut peaks[usize::from(start.elapsed() > REWRITING / 2)];
                *peak = stored(host).max(*peak);
                thread::sleep(Duration::from_millis(250));
            }
        });
    });
    // Steady growth would double the peak.
    let [early, late] = peaks.map(|bytes| bytes / MIB);
    let figure = format!("disk peaks at {early} MiB in the first half, {late} MiB in the second");
    report.check(late <= early * 5 / 4 + 64, figure)
}
