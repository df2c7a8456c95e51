//! `tail`, `import` and `export`, as a script uses them.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use futures_util::StreamExt;
use graphfeed::client::{Client, Update};

use crate::import::ring_file;
use crate::support::*;

pub fn client(server: &Server, arguments: &[&str]) -> Command {
    let mut command = server.command();
    command
        .args(arguments)
        .args(["--url", &server.url("")])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

#[track_caller]
pub fn printed(output: Output) -> Vec<Value> {
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    output.stdout.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
}

#[track_caller]
pub fn complaint(output: Output) -> String {
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// A `tail` that has connected.
struct Tail(Child, Option<Lines<BufReader<ChildStdout>>>);

impl Tail {
    fn start(server: &Server, api: &Api, arguments: &[&str]) -> Self {
        let mut child = client(server, &[&["tail"], arguments].concat()).spawn().unwrap();
        wait_until("it has connected", || api.subscriber_count() == 1);
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, Some(lines))
    }

    fn event(&mut self) -> Value {
        serde_json::from_str(&self.1.as_mut().unwrap().next().unwrap().unwrap()).unwrap()
    }

    fn finish(mut self) -> Output {
        wait_until("it exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait_with_output().unwrap()
    }
}

#[test]
fn tail_exits_quietly_when_its_reader_has_had_enough() {
    let server = Server::start();
    let mut tail =
        Tail::start(&server, &server, &["--labels", "a\\,b", "--kinds", "vertexCreated"]);
    server.vertex("a");
    server.vertex("a,b");
    assert_eq!(tail.event()["id"], 1);
    tail.1 = None;
    assert!(printed(tail.finish()).is_empty());
}

#[test]
fn the_cursor_file_neither_skips_nor_repeats() {
    let server = Server::start();
    // A run that sees no event must still leave its position.
    let idle = Tail::start(&server, &server, &["--cursor-file", "cursor"]);
    wait_until("the position is stored", || server.path("cursor").exists());
    signal(idle.0.id(), "TERM");
    printed(idle.finish());

    let head = server.vertices("v", 30);
    let run = || {
        printed(
            client(&server, &["tail", "--cursor-file", "cursor", "--count", "10", "--since", "25"])
                .output()
                .unwrap(),
        )
    };
    assert_eq!(seqs(&[run(), run(), run()].concat()), Vec::from_iter(1..=30));
    assert_eq!(std::fs::read_to_string(server.path("cursor")).unwrap().trim(), head);
    let unwritable = client(&server, &["tail", "--since", "0", "--cursor-file", "absent/cursor"])
        .output()
        .unwrap();
    assert!(unwritable.stdout.is_empty() && complaint(unwritable).contains("absent/cursor"));
}

#[test]
fn tail_rides_out_a_restart_and_a_disabled_feed_and_stops_at_a_drop() {
    let mut server = Server::with("[ChangeFeed]\nHistoryEvents = 100");
    let tenant = server.create_ns("a%20b", json!({}));
    let mut tail = Tail::start(&server, &tenant, &["--ns", "a b"]);
    tenant.vertex("v");
    assert_eq!(seq(&tail.event()), 1);
    server.crash_and_resume();
    tenant.vertex("after a restart");
    assert_eq!(seq(&tail.event()), 2);
    tenant.patch("", json!({ "feed": { "enabled": false } })).expect(200);
    tenant.act("/trim");
    tenant.patch("", json!({ "feed": null })).expect(200);
    assert_eq!(tail.event()["reason"], "trim");

    tenant.delete("").expect(204);
    let said = complaint(tail.finish());
    assert!(
        said.contains("503 Change feed disabled") && said.contains("503 Namespace dropped"),
        "{said}"
    );
}

#[test]
fn a_final_refusal_says_what_to_do() {
    let server = Server::with("[Security]\nApiKey = \"k\"");
    assert!(complaint(client(&server, &["tail"]).output().unwrap()).contains("GRAPHFEED_API_KEY"));
    let with_key = |arguments: &[&str]| {
        client(&server, arguments).env("GRAPHFEED_API_KEY", "k").output().unwrap()
    };
    assert!(complaint(with_key(&["tail", "--kinds", "x\u{1b}"])).contains("`x\\u{1b}`"));
    assert!(complaint(with_key(&["export", "--ns", "absent"])).contains("--ns"));
    assert!(complaint(with_key(&["import", "absent.jsonl"])).contains("absent.jsonl"));

    crate::audit::append(&server.key("k"), 3);
    assert_eq!(
        seqs(&printed(with_key(&["tail", "--audit", "--since", "1", "--count", "2"]))),
        [2, 3]
    );
}

#[test]
fn a_graph_goes_in_and_out_through_files_and_pipes() {
    let server = Server::start();
    let copy = server.create_ns("copy", json!({}));
    std::fs::write(server.path("ring.jsonl"), ring_file(5000)).unwrap();
    let counts = [json!({ "verticesCreated": 5000, "edgesCreated": 5000 })];
    assert_eq!(printed(client(&server, &["import", "ring.jsonl"]).output().unwrap()), counts);

    let mut export = client(&server, &["export"]).spawn().unwrap();
    let piped = client(&server, &["import", "-", "--ns", "copy"])
        .stdin(export.stdout.take().unwrap())
        .output();
    assert!(export.wait().unwrap().success());
    assert_eq!(printed(piped.unwrap()), counts);
    printed(client(&server, &["export", "--ns", "copy", "-o", "out.jsonl"]).output().unwrap());
    assert_eq!(
        std::fs::read_to_string(server.path("out.jsonl")).unwrap(),
        server.get("/bulk/export").text
    );

    std::fs::write(server.path("bad.jsonl"), "\n{").unwrap();
    assert!(
        complaint(client(&server, &["import", "bad.jsonl", "--ns", "copy"]).output().unwrap())
            .contains("line 2")
    );
    assert_eq!(copy.read("/vertex/count"), 5000);
}

#[test]
fn the_client_backs_off_from_a_server_that_answers_200_and_closes() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten().take(4) {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            let _ = socket
                .write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\nid: 1\n\n");
        }
    });
    let start = std::time::Instant::now();
    let pauses: Vec<_> = actix_web::rt::System::new().block_on(async {
        let updates = Client::new(url.parse().unwrap()).unwrap().follow_graph(&[], None);
        let pause = async |update| {
            if let Ok(Update::Interrupted { pause, .. }) = update { Some(pause) } else { None }
        };
        updates.filter_map(pause).take(4).collect().await
    });
    assert!(pauses.is_sorted() && pauses[3] > 3 * pauses[0], "{pauses:?}");
    assert!(start.elapsed() >= pauses[..3].iter().sum::<std::time::Duration>());
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let server = Server::single("");
    let url = server.url("");
    let refusal = |arguments: &[&str]| {
        let output = server.command().args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments:?}: {output:?}");
        complaint(output)
    };
    for flag in ["--config", "--listen", "--data-dir"] {
        for command in [
            &["tail", "--count", "0", "--url", &url][..],
            &["watch", "--count", "0", "--url", &url],
            &["import", "-", "--url", &url],
            &["export", "--url", &url],
            &["bench", "--url", &url],
            &["key", "new"],
            &["config", "check", flag, "again"],
        ] {
            assert!(refusal(&[&[flag, "x"], command].concat()).contains(flag));
        }
    }
    for command in [&["backup", "copy"][..], &["move-to-cluster"]] {
        let flag = ["--listen", "127.0.0.1:1"];
        assert!(refusal(&[&flag, command].concat()).contains("--listen"));
        assert!(refusal(&[command, &flag].concat()).contains("--listen"));
    }
    let checked = services::run(server.command().args(["--data-dir", "there", "config", "check"]));
    assert!(checked.contains("Directory = \"there\""), "{checked}");
}
