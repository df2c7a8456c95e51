//! Counts the steps of work, which must follow the change and not the graph.

use std::sync::Arc;

use graphfeed_actors::graph::ElementId;

use super::{Drawn, Harness};
use crate::graph::{Budget, Direction, Element, Ends, Graph, Properties, Transaction};
use crate::json::Value;

const SPOKES: i32 = 2000;
const HUB: ElementId = ElementId(0);
const FEW_STEPS: usize = 20;

fn vertex(label: &str, number: i32) -> Arc<Element> {
    let properties = Properties::from_sorted(vec![("n".into(), Value::of(&number))]);
    Arc::new(Element { label: Some(label.into()), properties, ..Element::default() })
}

fn edge(source: ElementId, edge_type: &str, target: ElementId) -> Arc<Element> {
    let ends = Some(Ends { edge_type: edge_type.into(), source, target });
    Arc::new(Element { ends, ..Element::default() })
}

/// A hub with id 0, and spokes whose ids are their `n`. Each has an edge to the hub and one from it.
fn star() -> Harness {
    let mut harness = Harness::new();
    harness.write(|it| {
        it.create(vertex("hub", 0)).unwrap();
        for spoke in Vec::from_iter((1..=SPOKES).map(|n| it.create(vertex("spoke", n)).unwrap())) {
            it.create(edge(spoke, "in", HUB)).unwrap();
            it.create(edge(HUB, "out", spoke)).unwrap();
        }
    });
    harness
}

impl Harness {
    fn write(&mut self, work: impl FnOnce(&mut Transaction)) -> (usize, usize) {
        let mut transaction = Transaction::new(self.graph.clone(), Budget::UNLIMITED);
        work(&mut transaction);
        self.advance(transaction.graph)
    }

    fn add(&mut self, text: &str) {
        self.watch(self.views.len(), Drawn { text: text.into(), ..Drawn::default() });
    }
}

#[test]
fn opening_from_an_equality_or_an_id_costs_what_it_reaches() {
    let mut harness = star();
    for (query, most_steps) in [
        ("MATCH (h)<-[r:in]-(s:spoke {n: 7}) RETURN *", FEW_STEPS),
        ("MATCH (s)-[r]->(h) WHERE id(r) = 2001 RETURN *", FEW_STEPS),
        ("MATCH (s)-[:in]->(h) WHERE s.n IN [1, 2] OR s.n = 3 RETURN h", FEW_STEPS),
        ("MATCH (h:hub {n: 0}) OPTIONAL MATCH (h)-[r:rare]-(x) RETURN *", FEW_STEPS),
        // The hub's id looks best, and is given up after its trial.
        ("MATCH (h)-[:out]->(s {n: 7}) WHERE id(h) = 0 RETURN s", 600),
    ] {
        let (mut selection, steps) = harness.select(query);
        assert!(steps <= most_steps, "{steps} steps for {query}");
        assert!(selection.take_changes(&harness.graph).count() > 0, "{query}");
    }
}

#[test]
fn a_change_at_a_hub_costs_what_enters_or_leaves() {
    for query in [
        "MATCH (a)-[r:in]->(h:hub)-[s:out]->(b) RETURN *",
        "MATCH (h)-[r*]->(b) WHERE id(h) = 0 RETURN *",
        "MATCH (a:spoke)-[r*1..3]-(b) RETURN *",
    ] {
        let mut harness = star();
        harness.add(query);
        let (size, mut new) = (harness.views[0].copy.len(), HUB);
        let (added, _) = harness.write(|it| {
            new = it.create(vertex("spoke", -1)).unwrap();
            it.create(edge(HUB, "out", new)).unwrap();
        });
        assert_eq!(harness.views[0].copy.len(), size + 2, "{query}");
        let (edited, _) =
            harness.write(|it| it.set_property(HUB, &"x".into(), Some(&Value::of(&1))).unwrap());
        let (removed, _) = harness.write(|it| it.remove(&[new]).unwrap());
        assert_eq!(harness.views[0].copy.len(), size, "{query}");
        assert!(
            added.max(edited).max(removed) <= 3 * FEW_STEPS,
            "{added}, {edited}, {removed}: {query}"
        );
    }
}

#[test]
fn a_change_reaches_only_the_views_that_it_can_concern() {
    let mut harness = star();
    for n in 1..=500 {
        harness.add(&format!("MATCH (s:spoke {{n: {n}}})-[r:in]->(h) RETURN s, r"));
    }
    let set = |id, key: &'static str| {
        move |it: &mut Transaction| it.set_property(id, &key.into(), Some(&Value::of(&9))).unwrap()
    };
    assert_eq!(harness.write(set(ElementId(7), "x")).1, 1);
    assert_eq!(harness.write(set(ElementId(7), "n")).1, 2);
    assert_eq!(harness.write(set(HUB, "x")).1, 0);
    assert_eq!(harness.write(|it| drop(it.create(edge(ElementId(3), "in", HUB)))).1, 1);
    assert_eq!(harness.write(|it| drop(it.create(edge(HUB, "out", ElementId(3))))).1, 0);
}

#[test]
fn a_hub_that_leaves_and_comes_back_is_not_expanded_again() {
    let mut harness = star();
    harness.add("MATCH (h:hub {n: 0})<-[:in]-(s) WHERE s.n < 2 RETURN s");
    harness.add("MATCH (:spoke {n: 1})-[:in]->(h)-[:out]->(:spoke) RETURN h");
    for round in 0..4 {
        let number = Value::of(&((round + 1) % 2));
        let (steps, _) = harness.write(|it| {
            it.set_property(HUB, &"n".into(), Some(&number)).unwrap();
            let own = it.graph.edges_along(ElementId(1), Direction::Out, None).next();
            match own {
                Some(own) => it.remove(&[own]).unwrap(),
                None => drop(it.create(edge(ElementId(1), "in", HUB))),
            }
        });
        assert!(steps <= FEW_STEPS, "{steps} steps");
        assert!(harness.views.iter().all(|view| view.copy.len() == round % 2));
    }
}

#[test]
fn a_view_with_a_range_hears_only_of_its_own_elements_and_of_the_key_that_it_tests() {
    let mut harness = star();
    (1..=20).for_each(|n| harness.add(&format!("MATCH (s:spoke) WHERE s.n <= {n} RETURN s")));
    for (id, key, told) in [(100, "x", 0), (18, "x", 3), (100, "n", 20)] {
        let set = |it: &mut Transaction| {
            it.set_property(ElementId(id), &key.into(), Some(&Value::of(&9))).unwrap()
        };
        assert_eq!(harness.write(set).1, told);
    }
}

#[test]
fn the_longest_walks_fit_in_a_plan() {
    let query = format!("MATCH (a){} RETURN a", "-[*32..]-()".repeat(7));
    assert_eq!(Harness::new().select(&query).0.take_changes(&Graph::default()).count(), 0);
}
