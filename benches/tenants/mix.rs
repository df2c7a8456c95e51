//! The loads that want the most memory, all at once and each from its own tenant.

use crate::host::{Host, SMALL_MEMORY};
use crate::noise::together;
use crate::quiet::WITH_LARGE_WRITES;
use crate::report::{MIB, Report};
use crate::trial::{Load, Trial};
use crate::{audit, reads, writes};

const CAP: usize = 2048 * MIB;

const LOADS: [(&str, Load); 11] = [
    ("hub", reads::HUB),
    ("unread", reads::UNREAD_ANSWERS),
    ("filters", reads::RARE_FILTERS),
    ("graphs", reads::STALLED_GRAPHS),
    ("pages", reads::STALLED_PAGES),
    ("replays", audit::STALLED_REPLAYS),
    ("bodies", writes::TRICKLED_BODIES),
    ("imports", writes::TRICKLED_IMPORTS),
    ("abandoned", writes::ABANDONED),
    ("large", writes::LARGE),
    ("endless", writes::ENDLESS),
];

pub fn run() -> Report {
    let tenants = LOADS.map(|(tenant, _)| tenant);
    let mut host =
        Host::with_tenants(&tenants, |server| server.env(SMALL_MEMORY.0, SMALL_MEMORY.1));
    for (tenant, load) in LOADS {
        (load.prepare)(&host.tenant(tenant));
    }
    let trial = Trial { tasks: WITH_LARGE_WRITES, ..Trial::USUAL };
    let report = trial.run(&mut host, |_, noise| {
        // In the second round, the graphs that the first one grew leave less room.
        for _ in 0..2 {
            together(LOADS.len(), |index| (LOADS[index].1.run)(&noise.of_tenant(tenants[index])));
        }
    });
    // A server that all tenants have filled may refuse anyone, so only its peak has a bound.
    match host.memory("VmHWM") {
        Some(peak) => report.unbounded().check(peak < CAP, format_args!("peak {} MiB", peak / MIB)),
        None => report,
    }
}
