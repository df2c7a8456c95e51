//! Fuzzes the parser of view queries, and the conditions that it makes. An input is a query,
//! optionally followed by `§` and the parameters as JSON.
//!
//! The modules are the server's own source files, so the rest of the server needn't be compiled.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the server uses more of its modules than this does")]

mod graph;
#[path = "../src/json/mod.rs"]
mod json;
#[path = "../src/limits.rs"]
mod limits;
#[path = "../src/problem.rs"]
mod problem;
#[path = "../src/views/query/mod.rs"]
mod query;

use graph::{Element, Ends, Properties};
use graphfeed_actors::graph::ElementId;
use problem::Problem;
use query::{Parameters, Query};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let (text, parameters) = input.split_once('§').unwrap_or((&input, "{}"));
    let parameters = json::parse(parameters).unwrap_or_default();
    match Query::parse(Some(text), &parameters) {
        Ok(query) => {
            check_comment_changes_nothing(&query, text, &parameters);
            try_on_elements(&query, &parameters);
        }
        Err(problem) => check_refusal(&problem, text),
    }
});

/// A refusal names a line and a column that the query has.
fn check_refusal(problem: &Problem, text: &str) {
    assert_eq!((problem.status, problem.title), (400, "Invalid query"));
    let (line, rest) = problem.detail["At line ".len()..].split_once(", column ").unwrap();
    let [line, column]: [usize; 2] =
        [line, rest.split_once(':').unwrap().0].map(|number| number.parse().unwrap());
    let text = text.replace("\r\n", "\n");
    let length = text.split(['\n', '\r']).nth(line - 1).unwrap().chars().count();
    assert!((1..=length + 1).contains(&column), "{problem}");
}

fn check_comment_changes_nothing(query: &Query, text: &str, parameters: &Parameters) {
    let longer = format!("{text}\n/* RETURN */");
    if longer.len() <= limits::QUERY_BYTES {
        assert_eq!(&Query::parse(Some(&longer), parameters).unwrap(), query);
    }
}

/// Tests each condition on a vertex and on an edge whose properties are the parameters.
fn try_on_elements(query: &Query, parameters: &Parameters) {
    let pairs = parameters.iter().map(|(key, value)| (key.into(), value.0.clone()));
    let properties = Properties::new(pairs.collect()).unwrap();
    let vertex = Element { label: Some("p".into()), properties, ..Element::default() };
    let ends = Ends { edge_type: "t".into(), source: ElementId(0), target: ElementId(1) };
    let edge = Element { ends: Some(ends), ..vertex.clone() };
    assert!(query.bytes() > 0);
    for pattern in &query.patterns {
        let edges = pattern.links.iter().filter_map(|link| Some(&link.edge.as_ref()?.part));
        for part in pattern.vertices.iter().chain(edges) {
            part.selector.equalities().for_each(drop);
            for element in [&vertex, &edge] {
                std::hint::black_box(part.selector.selects(ElementId(1), element));
            }
        }
    }
}
