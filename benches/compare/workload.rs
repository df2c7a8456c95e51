//! The rows of the comparison.

use std::num::NonZeroU32;

use graphfeed::bench::{Pace, Plan};

pub struct Workload {
    pub name: &'static str,
    pub description: &'static str,
    pub plan: Plan,
    pub storage: Storage,
    pub goal: Goal,
    /// Whether the server has one core and the load another. If not, both may use all cores.
    pub is_pinned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Memory,
    /// A commit is answered only after an fsync.
    Durable,
}

/// What a workload measures.
#[derive(Clone, Copy)]
pub enum Goal {
    Deliveries,
    Commits,
    Latency,
    /// The server's time for each delivery, with two workers and with one.
    Cpu,
    /// Deliveries to clients that connect after this many events.
    Replay {
        events: u64,
    },
    /// Memory for each subscriber, before and after this many events.
    Memory {
        burst: u64,
    },
}

pub const WORKLOADS: &[Workload] = &[
    unpinned("unpinned-32", "32 subscribers, on all cores", Plan::fan_out(32), Goal::Commits),
    unpinned(
        "unpinned-1000",
        "1,000 subscribers, on all cores",
        Plan::fan_out(1000),
        Goal::Deliveries,
    ),
    unpinned(
        "workers",
        "1,000 subscribers, with two workers and with one",
        Plan::fan_out(1000),
        Goal::Cpu,
    ),
    row("fanout-32", "32 subscribers", Plan::fan_out(32), Goal::Commits),
    row("fanout-100", "100 subscribers", Plan::fan_out(100), Goal::Deliveries),
    row("fanout-300", "300 subscribers", Plan::fan_out(300), Goal::Deliveries),
    row("fanout-1000", "1,000 subscribers", Plan::fan_out(1000), Goal::Deliveries),
    Workload {
        storage: Storage::Durable,
        ..row("durable", "32 subscribers, with fsync", Plan::fan_out(32), Goal::Commits)
    },
    row(
        "labels",
        "5,000 subscribers with a label each",
        Plan { labels: 5000, ..Plan::fan_out(5000) },
        Goal::Commits,
    ),
    row(
        "replay",
        "200 clients replay 8,000 events",
        Plan { pace: Pace::Backlog, ..Plan::fan_out(200) },
        Goal::Replay { events: 8000 },
    ),
    row("latency-20", "1,000 subscribers at 20 commits/s", paced(1000, 20), Goal::Latency),
    row("latency-500", "1,000 subscribers at 500 commits/s", paced(1000, 500), Goal::Latency),
    // Some servers keep a buffer as large as their largest write, so the burst's size matters.
    row(
        "memory-100",
        "10,000 subscribers, idle and after 100 commits",
        Plan::fan_out(10_000),
        Goal::Memory { burst: 100 },
    ),
    row(
        "memory-500",
        "10,000 subscribers, idle and after 500 commits",
        Plan::fan_out(10_000),
        Goal::Memory { burst: 500 },
    ),
];

const fn row(name: &'static str, description: &'static str, plan: Plan, goal: Goal) -> Workload {
    Workload { name, description, plan, storage: Storage::Memory, goal, is_pinned: true }
}

const fn unpinned(
    name: &'static str,
    description: &'static str,
    plan: Plan,
    goal: Goal,
) -> Workload {
    Workload { is_pinned: false, ..row(name, description, plan, goal) }
}

const fn paced(subscribers: usize, rate: u32) -> Plan {
    Plan { pace: Pace::Rate(NonZeroU32::new(rate).unwrap()), ..Plan::fan_out(subscribers) }
}
