//! What the machine has, as far as this process may use it.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// File descriptors that are kept for storage and for the server's own requests.
const OWN_DESCRIPTORS: usize = 80;
/// For a system that doesn't tell how much memory it has.
const ASSUMED_MEMORY_BYTES: usize = 2 << 30;
/// What a connection can take in buffers that no tenant is charged for.
const CONNECTION_BYTES: usize = 48 << 10;

/// The memory of the machine, or the limit of this process's cgroup if that is lower.
pub fn memory_bytes() -> usize {
    let Ok(mut system) = System::new() else { return ASSUMED_MEMORY_BYTES };
    system.refresh_memory();
    let cgroup = sysinfo::get_current_pid().ok().and_then(|own| {
        let only_own = ProcessesToUpdate::Some(&[own]);
        system.refresh_processes_specifics(only_own, false, ProcessRefreshKind::nothing());
        system.process(own)?.cgroup_limits()
    });
    cgroup.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()) as usize
}

/// How many connections the limit on open files leaves room for.
pub fn descriptors_for_clients() -> usize {
    #[cfg(unix)]
    let all = rlimit::Resource::NOFILE.get_soft().map_or(usize::MAX, |soft| soft as usize);
    #[cfg(not(unix))]
    let all = usize::MAX;
    all.saturating_sub(OWN_DESCRIPTORS).max(all / 2)
}

/// How many clients may stay connected to a server that has this much memory. A few descriptors are
/// left over, so that a new client can be accepted, and an idle one closed to make room for it.
pub fn connection_limit(memory_bytes: usize) -> usize {
    (descriptors_for_clients() / 16 * 15).min(memory_bytes / CONNECTION_BYTES)
}
