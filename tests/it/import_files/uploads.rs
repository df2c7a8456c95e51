use std::io::Write;
use std::process::{Child, Stdio};

use super::*;

/// Rows of about a kilobyte.
fn rows(ids: std::ops::Range<usize>) -> String {
    ids.map(|id| format!("{id},{}\n", "x".repeat(1000))).collect()
}

/// An import from a pipe that has taken in more than its buffers hold, so the server has a part.
fn under_way(server: &Server, heading: &str, rows: &str) -> Child {
    let mut command = command(server, &["-"]);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    write!(child.stdin.as_mut().unwrap(), "Id,{heading}\n{rows}").unwrap();
    child
}

#[test]
fn a_late_fault_or_a_kill_imports_nothing() {
    let server = Server::start();
    let failed =
        under_way(&server, "text", &(rows(0..20_000) + "last\n")).wait_with_output().unwrap();
    let said = String::from_utf8(failed.stderr).unwrap();
    assert!(!failed.status.success() && said.contains("standard input, line 20002: "), "{said}");

    let mut killed = under_way(&server, "text", &rows(0..20_000));
    killed.kill().unwrap();
    killed.wait().unwrap();

    assert!(
        under_way(&server, "text", &rows(0..20_001)).wait_with_output().unwrap().status.success()
    );
    assert_eq!(server.read("/vertex/count"), 20_001);
}

#[test]
fn the_servers_refusal_of_an_early_row_arrives_after_a_long_upload() {
    let server = Server::start();
    let file = format!("Id,text\n0,twin\n{}", rows(0..20_000));
    refused(&server, &[("long.csv", file)], "long.csv, line 3", "is used");
}

#[test]
#[cfg(target_os = "linux")]
fn the_command_holds_neither_the_file_nor_an_endless_row() {
    let server = Server::start();
    let mut child = under_way(&server, ":IGNORE", &rows(0..10_000));
    let peak = |child: &Child| process_memory(child.id(), "VmHWM").unwrap();
    let early = peak(&child);
    child.stdin.as_mut().unwrap().write_all(rows(10_000..70_000).as_bytes()).unwrap();
    assert!(peak(&child) < early + (20 << 20));
    assert!(child.wait_with_output().unwrap().status.success());

    let open_quote = format!("Id,text\na,\"{}", rows(0..35_000));
    refused(&server, &[("open.csv", open_quote)], "open.csv, line 2", "32 MiB");
}
