//! Runs a load beside the quiet tenant, and measures what it costs in memory.

use std::time::Duration;

use crate::host::{Host, NOISY, Tenant};
use crate::noise::Noise;
use crate::quiet::{self, Task};
use crate::report::{GROWTH_BOUND, MIB, Report};

/// How a load is measured.
#[derive(Clone, Copy)]
pub struct Trial {
    /// What the quiet tenant does.
    pub tasks: &'static [Task],
    /// The time between its small requests of one kind.
    pub pace: Duration,
    /// If so, a restart afterwards shows how much of the growth is the graphs' own.
    pub adds_to_graphs: bool,
}

impl Trial {
    pub const USUAL: Self =
        Self { tasks: quiet::USUAL, pace: Duration::from_millis(10), adds_to_graphs: false };

    pub fn run(self, host: &mut Host, load: impl FnOnce(&Host, &Noise)) -> Report {
        self.run_after(host, || {}, load)
    }

    /// As `run`, with a step between the server's fresh start and the quiet tenant's first request.
    pub fn run_after(
        self,
        host: &mut Host,
        step: impl FnOnce(),
        load: impl FnOnce(&Host, &Noise),
    ) -> Report {
        let before = host.memory_of_graphs();
        step();
        let noise = Noise::new(&host.server.address, NOISY);
        host.take_peak_memory();
        let report = quiet::observe(host, self.tasks, self.pace, || load(host, &noise));
        let (report, growth) =
            (noise.add_to(report), host.take_peak_memory().saturating_sub(before));
        if host.memory("VmRSS").is_none() {
            return report.check(false, format_args!("the server died at +{} MiB", growth / MIB));
        }
        if !self.adds_to_graphs {
            return report
                .check(growth < GROWTH_BOUND, format_args!("memory +{} MiB", growth / MIB));
        }
        let graphs = host.memory_of_graphs().saturating_sub(before);
        let beyond = growth.saturating_sub(graphs);
        let figure = format!("memory +{} MiB beyond +{} MiB of graphs", beyond / MIB, graphs / MIB);
        report.check(beyond < GROWTH_BOUND, figure)
    }
}

/// A load that needs no special server, and so can run alone or beside others.
pub struct Load {
    pub prepare: fn(&Tenant),
    pub run: fn(&Noise),
    pub trial: Trial,
}

impl Load {
    pub const fn new(prepare: fn(&Tenant), run: fn(&Noise)) -> Self {
        Self { prepare, run, trial: Trial::USUAL }
    }

    pub const fn beside(mut self, tasks: &'static [Task]) -> Self {
        self.trial.tasks = tasks;
        self
    }

    pub const fn adding_to_graphs(mut self) -> Self {
        self.trial.adds_to_graphs = true;
        self
    }

    pub fn alone(&self) -> Report {
        self.on(&mut Host::start(|server| server))
    }

    pub fn on(&self, host: &mut Host) -> Report {
        (self.prepare)(&host.tenant(NOISY));
        self.trial.run(host, |_, noise| (self.run)(noise))
    }
}
