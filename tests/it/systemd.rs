//! The documented unit is valid, and starts the server again for as long as that fails.

use std::process::Command;

use crate::support::*;

/// No systemd runs here, so this checks each link: a start without the database counts as a
/// failure, and the unit, as systemd reads it, answers every failure with another start.
#[test]
#[ignore = "needs systemd-analyze"]
fn the_unit_keeps_trying_while_postgres_is_down() {
    let absent = format!("postgres://postgres@127.0.0.1:{}/graphfeed", free_port());
    let mut server = Server::prepare_single("").env(POSTGRES_URL, &absent);
    assert!(server.try_resume().unwrap_err().contains("the cluster's database"));

    let unit = crate::proxy::documented("ini");
    let path = server.path("graphfeed.service");
    std::fs::write(&path, unit.replace("/usr/local/bin/graphfeed", binary().to_str().unwrap()))
        .unwrap();
    // It only warns of a key that it doesn't know, or that stands in the wrong section.
    let verified = Command::new("systemd-analyze").arg("verify").arg(path).output().unwrap();
    let warnings = String::from_utf8_lossy(&verified.stderr);
    assert!(verified.status.success() && !warnings.contains("graphfeed.service"), "{warnings}");
    for setting in ["Restart=on-failure", "StartLimitIntervalSec=0", "RestartSec=2"] {
        assert!(unit.lines().any(|line| line == setting), "the unit lacks {setting}");
    }
}
