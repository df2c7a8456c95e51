//! The checks catch each kind of fault, given a small, fixed truth.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::names::Names;
use super::seen::Seen::{self, Commit, Connect};
use super::{Verdict, audit, commits, order, retries, views};
use crate::robustness::retrier::{Answer, KeyedWrite};
use crate::robustness::timeline::{History, Place, Tenure};
use crate::robustness::truth::{Event, Truth};
use crate::robustness::views::graph::{Element, Graph};
use crate::robustness::views::queries::WHOLE_GRAPH;
use crate::robustness::views::reader::ViewConnection;
use crate::robustness::views::replay::Versions;
use crate::support::*;

const FIRST: History = History { tenant: 2, era: 0 };
const RESTORED: History = History { tenant: 2, era: 1 };
const NEIGHBOUR: History = History { tenant: 3, era: 0 };

/// Seqs 1 and 2 are one transaction, 3 is a trim, and 4 came after a rename from `x` to `y`. The
/// backup was made after seq 2. All histories' events look alike.
fn truth() -> Truth {
    let events = |writes: [&str; 4]| {
        Vec::from_iter((1..).zip(writes).map(|(seq, write)| Event {
            seq,
            commit: seq.max(2),
            content: content(seq),
            name: if seq < 4 { "x" } else { "y" }.into(),
            credential: Some(write.into()),
        }))
    };
    let histories = [
        (FIRST, events(["a", "a", "b", "c"])),
        (RESTORED, events(["a", "a", "d", "e"])),
        (NEIGHBOUR, events(["f", "f", "g", "h"])),
    ];
    Truth { histories: histories.into(), ..Truth::default() }
}

fn content(seq: u64) -> Value {
    if seq == 3 { json!({ "reason": "trim" }) } else { json!({ "id": seq }) }
}

fn place(seq: u64) -> Place {
    Place { history: FIRST, seq }
}

fn event(seq: u64) -> Seen {
    event_of(FIRST, seq)
}

fn event_of(history: History, seq: u64) -> Seen {
    Seen::Event(Place { history, seq }, content(seq))
}

fn marker(seq: u64) -> Seen {
    Seen::Marker(place(seq))
}

fn gap(seq: u64) -> Seen {
    Seen::Gap { to: place(seq), ids_void: false }
}

fn void_gap(history: History, seq: u64) -> Seen {
    Seen::Gap { to: Place { history, seq }, ids_void: true }
}

/// An empty `fault` means that there must be none.
#[track_caller]
fn assert_verdict(verdict: Verdict, fault: &str) {
    let found = verdict.err().unwrap_or_default();
    assert!(
        found.starts_with(fault) && found.is_empty() == fault.is_empty(),
        "{found:?} is not {fault:?}"
    );
}

#[test]
fn faults_of_order_and_history_are_caught() {
    for (seen, fault) in [
        (vec![marker(0), event(1), event(2), Connect, marker(2), event(3), event(4)], ""),
        (vec![event(1), event(3), Commit(3), gap(4)], ""),
        (vec![event(1), event(2), Connect, event_of(RESTORED, 3)], ""),
        (vec![gap(2), event(3), Connect, void_gap(RESTORED, 3), event_of(RESTORED, 4)], ""),
        (vec![event(1), event(3), event(4)], "complete"),
        (vec![event(2), event(1)], "complete"),
        (vec![gap(2), event(3), Connect, event_of(RESTORED, 4)], "complete: another history"),
        (vec![event(1), Connect, event_of(NEIGHBOUR, 2)], "complete: another history"),
        (vec![event(1), Connect, void_gap(FIRST, 4)], "cursors stay valid"),
        (vec![event(1), event(2), event(2)], "ordered and unique"),
        (vec![event(1), gap(2), event(2)], "ordered and unique"),
        (vec![event(1), marker(2), event(2)], "truthful markers"),
        (vec![event(1), gap(4)], "a gap hides"),
        (vec![Seen::Event(place(1), json!({ "id": 9 }))], "the event is"),
        (vec![event(5)], "durable first"),
    ] {
        assert_verdict(order::check(&truth(), |_| true, place(0), &seen), fault);
    }
    let filtered = [event(1), marker(2), event(3), event(4)];
    assert_verdict(order::check(&truth(), |event| event["id"] != 2, place(0), &filtered), "");
}

#[test]
fn faults_of_transaction_bounds_are_caught() {
    for (seen, fault) in [
        (vec![event(1), Connect, event(2), Connect, Commit(2), event(3), Commit(3), marker(3)], ""),
        (vec![event(1), event(3), Commit(3), gap(4), Commit(4)], ""),
        (vec![event(1), event(2), event(3), Commit(3), event(4)], "a commit frame is missing"),
        (
            vec![event(1), event(2), Connect, event(3), Commit(3), event(4)],
            "a commit frame is missing",
        ),
        (vec![event(1), event(2), Connect, marker(2)], "a commit frame is missing"),
        (vec![event(1), event(2), gap(2)], "a commit frame is missing"),
        (vec![event(1), Commit(1)], "a commit frame that ends no"),
        (vec![event(1), event(2), Commit(2), Commit(2)], "a commit frame that ends no"),
        (vec![event(1), Commit(2), gap(2)], "a commit frame for half"),
        (vec![Connect, gap(1)], "a gap that ends inside"),
    ] {
        assert_verdict(commits::check(&truth(), |_| true, place(0), &seen), fault);
    }
    let filtered = [event(1), Commit(2), event(3)];
    assert_verdict(commits::check(&truth(), |event| event["id"] != 2, place(0), &filtered), "");
}

#[test]
fn leaks_between_names_are_caught() {
    let start = Instant::now();
    let time = |seconds| start + Duration::from_secs(seconds);
    let tenures = [
        Tenure { name: "x", head: place(0), from: time(0), until: Some(time(3)) },
        Tenure { name: "y", head: place(3), from: time(2), until: None },
    ];
    let names = Names::new(&tenures, &truth());
    for (name, second, place, fault) in [
        ("x", 1, place(3), ""),
        ("y", 4, place(4), ""),
        ("x", 1, place(4), "isolated"),
        ("x", 4, place(3), "isolated"),
        ("y", 1, place(1), "isolated"),
        ("x", 1, Place { history: NEIGHBOUR, seq: 1 }, "isolated"),
    ] {
        assert_verdict(names.check(name, &(time(second)..time(second)), place), fault);
    }
}

#[test]
fn faults_of_a_view_are_caught() {
    // Each letter is a vertex's label.
    let graph = |labels: &str| {
        let vertex = |label: char| Element { label: label.into(), ..Element::default() };
        Graph::from_iter((0u64..).zip(labels.chars().map(vertex)))
    };
    let versions =
        |labels: [&str; 4]| Versions::from_iter([0, 2, 3, 4].into_iter().zip(labels.map(graph)));
    let graphs = HashMap::from([
        (FIRST, versions(["", "ab", "b", "bc"])),
        (NEIGHBOUR, versions(["", "no", "o", "op"])),
    ]);
    let now = Instant::now();
    let names =
        Names::new(&[Tenure { name: "x", head: place(0), from: now, until: None }], &truth());
    for (updates, fault) in [
        (&[(0, ""), (2, "ab"), (3, "b")][..], ""),
        (&[(3, "b")], ""),
        (&[(2, "a")], "exact: at seq 2, element 1 is None"),
        (&[(2, "ab"), (3, "bb")], "exact: at seq 3, element 1 is Some"),
        (&[(2, "ax"), (3, "b")], "exact: at seq 2, element 1"),
        (&[(2, "b")], "exact"),
        (&[(2, "no")], "exact"),
        (&[(1, "a")], "whole"),
        (&[(3, "b"), (2, "ab")], "ordered"),
        (&[(4, "bc")], "isolated"),
    ] {
        let updates = updates.iter().map(|(seq, labels)| (*seq, graph(labels))).collect();
        let connection = ViewConnection { name: "x", opening: now..now, updates };
        assert_verdict(views::check(&graphs, &names, &WHOLE_GRAPH, &connection), fault);
    }
}

#[test]
fn faults_of_the_audit_feed_are_caught() {
    let entry = |seq: u64| json!({ "seq": seq, "log_id": seq.to_string() });
    let logs = [[1, 2, 3], [1, 100, 101]].map(|seqs| seqs.map(entry).to_vec());
    for (seqs, fault) in [
        (&[1, 2, 3, 100, 101][..], ""),
        (&[1, 100], ""),
        (&[1, 3], "complete"),
        (&[1, 2, 101], "complete"),
        (&[1, 1], "ordered and unique"),
        (&[1, 50], "the event is"),
        (&[1, 102], "durable first"),
    ] {
        let frames = Vec::from_iter(seqs.iter().map(|&seq| Frame {
            id: Some(seq.to_string()),
            data: Some(entry(seq).to_string()),
            ..Frame::default()
        }));
        assert_verdict(audit::check_stream(&logs, |_| true, &frames), fault);
    }
    assert_verdict(audit::check_restores(&logs, &[1]), "");
    assert_verdict(audit::check_restores(&logs, &[2]), "the backup lacks");
    let reused = [logs[0].clone(), vec![entry(1), entry(3)]];
    assert_verdict(audit::check_restores(&reused, &[1]), "a seq is used again");
    assert_verdict(audit::check_unique(&[entry(1), entry(1)]), "stored twice");
    assert_verdict(audit::check_receipts(&logs, &[entry(4)]), "durable first");
}

#[test]
fn faults_of_retried_writes_are_caught() {
    let graph = |ids: &[u64]| {
        let receipt = |id| json!({ "id": id, "label": "receipt", "properties": { "key": "k" } });
        json!({ "vertices": Vec::from_iter(ids.iter().map(receipt)) })
    };
    let answer = |era, status, id: u64| Answer {
        era,
        status,
        body: json!({ "id": id }),
        cursor: "c".into(),
    };
    for (receipts, answers, fault) in [
        ([&[1][..], &[]], vec![answer(0, 201, 1), answer(0, 201, 1)], ""),
        ([&[1], &[2]], vec![answer(0, 201, 1), answer(1, 201, 2)], ""),
        ([&[1], &[]], vec![answer(0, 201, 1), answer(1, 412, 0)], ""),
        ([&[1], &[1, 2]], vec![answer(1, 201, 2)], "applied twice"),
        ([&[1], &[]], vec![answer(0, 201, 1), answer(0, 412, 1)], "a repeat got"),
        ([&[1], &[]], vec![answer(0, 412, 0)], "a refused write"),
        ([&[1], &[]], vec![answer(1, 201, 1)], "never applied"),
        ([&[1], &[]], vec![answer(0, 201, 2)], "it has another id"),
    ] {
        let writes = [KeyedWrite { key: "k".into(), answers }];
        assert_verdict(retries::check_applied_once(&receipts.map(graph), &writes), fault);
    }
}

#[test]
fn faults_of_counters_are_caught() {
    let receipt = |n| json!({ "label": "receipt", "properties": { "counter": "c", "count": n } });
    let counter = |n| json!({ "label": "counter", "properties": { "name": "c", "count": n } });
    for (vertices, fault) in [
        (vec![receipt(1), counter(2), receipt(2)], ""),
        (vec![receipt(1), counter(2), receipt(2), receipt(2)], "an update was lost"),
        (vec![receipt(1), counter(1), counter(1)], "a merge made a twin"),
        (vec![receipt(1)], "a counter is missing"),
    ] {
        assert_verdict(retries::check_counters(&json!({ "vertices": vertices })), fault);
    }
}
