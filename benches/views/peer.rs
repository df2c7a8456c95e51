//! Drasi on the teams workload, through `drasi_teams.py`.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use crate::stage::Stage;
use crate::support::*;

pub struct Drasi {
    python: OsString,
}

impl Drasi {
    /// Says how to install it if it is missing.
    pub fn find() -> Option<Self> {
        let python = std::env::var_os("DRASI_PYTHON").unwrap_or("python3".into());
        let import = Command::new(&python).args(["-c", "import drasi"]).output();
        if import.is_ok_and(|output| output.status.success()) {
            return Some(Self { python });
        }
        println!(
            "  Drasi is missing, so its bounds aren't checked. Run `pip install drasi-lib`, and \
             name that Python in DRASI_PYTHON."
        );
        None
    }

    /// It runs on the servers' core.
    pub fn changes_per_second(&self, stage: &Stage, views: usize, length: Duration) -> f64 {
        let mut command = Command::new(stage.launcher[0]);
        command.args(&stage.launcher[1..]).arg(&self.python);
        // The engine logs to standard output.
        command.env("RUST_LOG", "off").args(["-c", include_str!("drasi_teams.py")]);
        command.args([views.to_string(), length.as_secs_f64().to_string()]);
        services::run(&mut command).parse().unwrap()
    }
}
