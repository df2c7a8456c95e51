//! An import of CSV, against one of JSON Lines.

use std::fmt::Write;
use std::time::Instant;

use crate::graph::cli;
use crate::support::*;
use crate::{data, report, timed};

/// The same graph from each format, each into a new server.
pub fn run() {
    for size in [100_000, 1_000_000] {
        let lines = data::file(size);
        let [vertices, edges] = tables(&lines);
        let seconds = |what, files: &[(&str, &str)]| {
            let (server, mut arguments) = (Server::single(""), vec!["import"]);
            for (name, text) in files {
                std::fs::write(server.path(name), text).unwrap();
                arguments.push(name);
            }
            let start = Instant::now();
            timed(what, size, || cli(&server, &arguments));
            start.elapsed().as_secs_f64()
        };
        let json = seconds("graphfeed import, JSON Lines", &[("graph.jsonl", &lines)]);
        let csv =
            seconds("graphfeed import, CSV", &[("nodes.csv", &vertices), ("edges.csv", &edges)]);
        report(
            "CSV's rate, which must be half of JSON Lines' or more",
            format_args!("{:.0}%", 100.0 * json / csv),
        );
    }
}

/// The vertices and the edges of an import file as CSV, with Neo4j's headers.
fn tables(file: &str) -> [String; 2] {
    let mut vertices = String::from(":ID,:LABEL,name,score:double,tags:int[]\n");
    let mut edges = String::from(":START_ID,:END_ID,:TYPE,weight:int\n");
    for line in file.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let cell = |path| line.pointer(path).unwrap().to_string().replace('"', "");
        if line["type"] == "vertex" {
            let cells = ["/id", "/label", "/properties/name", "/properties/score"].map(cell);
            let tags = ["/properties/tags/0", "/properties/tags/1"].map(cell);
            writeln!(vertices, "{},{}", cells.join(","), tags.join(";")).unwrap();
        } else {
            let cells = ["/source", "/target", "/edgePropertyId", "/properties/weight"].map(cell);
            writeln!(edges, "{}", cells.join(",")).unwrap();
        }
    }
    [vertices, edges]
}
