//! Draws graphs, queries and transactions, and holds each view against a naive evaluator.

mod cost;
mod naive;
mod random;

use std::collections::BTreeMap;
use std::sync::Arc;

use graphfeed_actors::graph::ElementId;

use self::random::{Dice, Drawn};
use super::{Effort, Interests, Selection, open};
use crate::config::Limits;
use crate::graph::index::Indexes;
use crate::graph::{Element, Graph};
use crate::tenants::{Capacity, Holding, Purpose, QuotaOverrides, Tenant};
use crate::views::{Parameters, Query};

const VIEWS: usize = 12;
const COMMITS: usize = 60;

type Copy = BTreeMap<ElementId, Arc<Element>>;

struct Watched {
    drawn: Drawn,
    selection: Selection,
    copy: Copy,
}

/// The views of one graph, with the index of interests that decides which of them hear of a change.
struct Harness {
    graph: Graph,
    indexes: Indexes,
    holding: Holding,
    interests: Interests,
    views: Vec<Watched>,
}

impl Harness {
    fn new() -> Self {
        let (capacity, limits) = (Arc::<Capacity>::default(), Limits::default());
        capacity.configure(&limits);
        let tenant = Tenant::new(capacity.clone());
        tenant.set_quota(QuotaOverrides::default().over(&limits, capacity.memory_limit()));
        Self {
            graph: Graph::default(),
            indexes: Indexes::new(tenant.clone()),
            holding: Holding::new(tenant, Purpose::View),
            interests: Interests::default(),
            views: Vec::new(),
        }
    }

    /// Also returns the steps that it took.
    fn select(&mut self, text: &str) -> (Selection, usize) {
        let query = Query::parse(Some(text), &Parameters::new())
            .unwrap_or_else(|it| panic!("{text}: {it}"));
        let mut effort = Effort::new(Effort::UNLIMITED, &mut self.holding, None);
        let selection = open(&query, &self.graph, &self.indexes, &mut effort).unwrap();
        (selection, Effort::UNLIMITED - effort.steps_left)
    }

    /// It takes the place of the view in that slot, if there is one.
    fn watch(&mut self, slot: usize, drawn: Drawn) {
        let mut view = Watched { selection: self.select(&drawn.text).0, drawn, copy: Copy::new() };
        if slot < self.views.len() {
            self.interests.remove(slot as u32, self.views.remove(slot).selection);
        }
        self.interests.add(slot as u32, &mut view.selection);
        view.take_changes(&self.graph);
        self.views.insert(slot, view);
    }

    /// Returns the steps that it took, and how often a view was told of a difference.
    fn advance(&mut self, graph: Graph) -> (usize, usize) {
        let mut effort = Effort::new(Effort::UNLIMITED, &mut self.holding, None);
        let (mut concerned, mut told) = (Vec::new(), 0);
        for difference in graph.differences_from(&self.graph) {
            self.interests.concerned_by(&difference, &mut concerned);
            told += concerned.len();
            for slot in &concerned {
                self.views[*slot as usize]
                    .selection
                    .note(&difference, &graph, &mut effort)
                    .unwrap();
            }
        }
        for (view, slot) in self.views.iter_mut().zip(0..) {
            view.selection.settle(&graph, &mut effort).unwrap();
            self.interests.follow(slot, &mut view.selection);
            view.take_changes(&graph);
        }
        self.graph = graph;
        (Effort::UNLIMITED - effort.steps_left, told)
    }
}

impl Watched {
    fn take_changes(&mut self, graph: &Graph) {
        for change in self.selection.take_changes(graph) {
            match change.element {
                Some(element) => self.copy.insert(change.id, element),
                None => self.copy.remove(&change.id),
            };
        }
    }
}

/// `GRAPHFEED_SEEDS` sets how many seeds it tries.
#[test]
fn every_view_equals_the_naive_result_after_every_commit() {
    let seeds = std::env::var("GRAPHFEED_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    let (mut checked, mut filled) = (0, 0);
    for seed in 0..seeds {
        let (mut dice, mut harness) = (Dice::new(seed), Harness::new());
        for commit in 0..COMMITS {
            let slot = harness.views.len().min(dice.below(4 * VIEWS));
            if slot < VIEWS {
                harness.watch(slot, dice.query());
            }
            harness.advance(dice.transaction(harness.graph.clone()));
            for Watched { drawn, copy, .. } in &harness.views {
                let expected = naive::evaluate(&drawn.sides, &harness.graph);
                assert_eq!(*copy, expected, "seed {seed}, commit {commit}: {}", drawn.text);
                (checked, filled) = (checked + 1, filled + usize::from(!copy.is_empty()));
            }
        }
        for (view, slot) in harness.views.into_iter().zip(0..) {
            harness.interests.remove(slot, view.selection);
        }
        assert!(harness.interests.is_empty(), "seed {seed} leaves interests behind");
    }
    assert!(filled > checked / 3, "only {filled} of {checked} views had elements");
}
