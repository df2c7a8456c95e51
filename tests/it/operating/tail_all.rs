//! `graphfeed tail --all`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use super::*;
use crate::command_line::{client, complaint, printed};

const ARGUMENTS: [&str; 4] = ["tail", "--all", "--cursor-file", "cursors"];

struct Tail(Child, Receiver<Value>);

impl Tail {
    fn start(server: &Server) -> Self {
        let mut child = client(server, &ARGUMENTS).stderr(Stdio::null()).spawn().unwrap();
        let (lines, (sender, events)) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self(child, events)
    }

    #[track_caller]
    fn line(&self) -> Value {
        self.1.recv_timeout(PATIENCE).unwrap()
    }

    /// The next line's namespace, and its label or else its kind.
    #[track_caller]
    fn next(&self) -> String {
        let line = self.line();
        let what = line["label"].as_str().or(line["kind"].as_str()).unwrap();
        format!("{} {what}", line["namespace"].as_str().unwrap())
    }

    /// Returns the lines that hadn't been taken.
    fn stop(mut self) -> Vec<Value> {
        signal(self.0.id(), "TERM");
        assert!(self.0.wait().unwrap().success());
        self.1.iter().collect()
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn it_follows_creations_renames_and_drops_across_restarts_of_either_side() {
    let mut server = Server::with("[ChangeFeed]\nHistoryEvents = 100");
    server.create_ns("a", json!({})).vertex("early");
    let tail = Tail::start(&server);
    assert_eq!(tail.next(), "a early");
    server.create_ns("b", json!({})).vertex("new");
    assert_eq!(tail.next(), "b new");
    server.patch("/ns/a", json!({ "name": "c" })).expect(200);
    server.ns("c").vertex("renamed");
    assert_eq!(tail.next(), "c renamed");
    server.crash_and_resume();
    server.ns("c").vertex("restarted");
    assert_eq!(tail.next(), "c restarted");
    assert_eq!(resident(&server).into_iter().filter(|name| name == "default").count(), 0);
    assert!(tail.stop().is_empty());

    server.ns("b").delete("").expect(204);
    server.patch("/ns/c", json!({ "name": "b" })).expect(200);
    server.ns("b").vertex("meanwhile");
    let tail = Tail::start(&server);
    let mut lines = [tail.next(), tail.next()];
    lines.sort();
    assert_eq!(lines, ["b meanwhile", "b namespaceDropped"]);
    server.ns("b").delete("").expect(204);
    assert_eq!(tail.next(), "b namespaceDropped");
    assert!(tail.stop().is_empty());
}

#[test]
fn count_and_filters_apply_and_a_gap_is_a_resync() {
    let server = Server::start();
    let tenant = server.create_ns("a", json!({ "feed": { "bufferSize": 10 } }));
    let run = |count: &str| {
        let arguments = [&ARGUMENTS[..], &["--labels", "wanted", "--count", count]].concat();
        printed(client(&server, &arguments).output().unwrap())
    };
    tenant.vertices("other", 2);
    tenant.vertices("wanted", 3);
    assert_eq!((seqs(&run("2")), seqs(&run("1"))), (vec![3, 4], vec![5]));
    tenant.vertices("wanted", 11);
    assert_eq!(field(&run("1"), "reason"), json!(["seekOutOfRange"]));

    std::fs::write(server.path("cursors"), tenant.cursor()).unwrap();
    assert!(complaint(client(&server, &ARGUMENTS).output().unwrap()).contains("no cursor file"));
}

#[test]
fn an_external_namespace_does_not_stop_a_filter_on_edge_types() {
    let server = Server::start();
    let host = server.create_ns("host", json!({ "source": "external" }));
    host.post("/changefeed", json!([{ "kind": "vertexCreated", "id": 1 }])).expect(200);
    let arguments = ["tail", "--all", "--edge-types", "road", "--count", "1"];
    let mut child = client(&server, &arguments).spawn().unwrap();
    let note = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(note.contains("leaving out namespace host"), "{note}");
    server.edge(server.vertex("v"), "road", 0);
    assert_eq!(printed(child.wait_with_output().unwrap())[0]["edgePropertyId"], "road");

    // The refusal quotes the filter, which mustn't pass for that of an external namespace.
    let arguments = ["tail", "--all", "--kinds", "an external namespace"];
    let mut child = client(&server, &arguments).spawn().unwrap();
    wait_until("it exits", || child.try_wait().unwrap().is_some());
    assert!(complaint(child.wait_with_output().unwrap()).contains("Invalid change feed filter"));
}

/// Each event has a label of its own, so that a repeat shows.
fn follow_many(count: usize) {
    let mut server =
        Server::with("[ChangeFeed]\nHistoryEvents = 100\n[Namespaces]\nMaxNamespaces = 20000");
    let in_parallel = |server: &Api, work: &(dyn Fn(Api, usize) + Sync)| {
        std::thread::scope(|scope| {
            for first in 0..8 {
                scope.spawn(move || {
                    (first..count).step_by(8).for_each(|it| work(server.ns(&format!("n{it}")), it))
                });
            }
        });
    };
    let mut printed = HashMap::<String, usize>::new();
    let mut take = |tail: &Tail, lines| {
        for line in std::iter::repeat_with(|| tail.line()).take(lines) {
            let what = line["label"]
                .as_str()
                .map_or_else(|| format!("{} {}", line["kind"], line["namespace"]), String::from);
            *printed.entry(what).or_default() += 1;
        }
    };
    let tail = Tail::start(&server);
    in_parallel(&server, &|tenant, number| {
        tenant.put("", json!({})).expect(201);
        tenant.vertex(&format!("first {number}"));
    });
    take(&tail, count);
    assert!(tail.stop().is_empty());

    server.crash_and_resume();
    let tail = Tail::start(&server);
    in_parallel(&server, &|tenant, number| match number % 10 {
        0 => drop(tenant.delete("").expect(204)),
        1 => {
            tenant.vertex(&format!("second {number}"));
            tenant.patch("", json!({ "name": format!("renamed{number}") })).expect(200);
        }
        _ => {}
    });
    take(&tail, count / 5);
    assert!(resident(&server).iter().all(|name| name.starts_with("renamed")));
    #[cfg(target_os = "linux")]
    assert!(std::fs::read_dir(format!("/proc/{}/fd", tail.0.id())).unwrap().count() < 25);
    server.crash_and_resume();
    server.vertex("last");
    take(&tail, 1);
    assert!(tail.stop().is_empty());
    assert!(printed.contains_key("last") && !printed.keys().any(|what| what.contains("resync")));
    assert_eq!(printed.len(), count + count / 5 + 1);
}

#[test]
fn each_event_of_many_namespaces_is_printed_once() {
    follow_many(300);
}

#[test]
#[ignore = "takes a minute"]
fn each_event_of_ten_thousand_namespaces_is_printed_once() {
    follow_many(10_000);
}
