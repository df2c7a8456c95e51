//! A pattern as seen from its start: positions that elements take, and steps between them.
//!
//! `(a {name: 'Ada'})-[*1..2]->(b)` has three positions: `a`, `b`, and a vertex between them. One
//! step leads from `a` to `b`, and two more go by way of that vertex. A walk with no upper bound has
//! a step from a position to itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use graphfeed_actors::graph as feed;

use super::start::{Place, Probe, Start, distinct};
use crate::graph::Direction;
use crate::graph::index::Class;
use crate::views::query::{Edge, Length, Part, Pattern, Projection, Selector};

/// The position that the start's elements take.
pub const ROOT: u8 = 0;

pub struct Plan {
    pub probe: Probe,
    pub positions: Vec<Position>,
    pub steps: Vec<Step>,
    /// The different ways in which it returns elements.
    pub projections: Vec<Projection>,
    /// The most needs that one position has.
    pub most_needs: usize,
}

pub struct Position {
    pub test: Test,
    /// The steps that leave it.
    pub steps: Vec<u8>,
    /// How many links of the pattern an element here must go on by, to be part of a match.
    pub needs: u8,
}

pub struct Test {
    pub selector: Arc<Selector>,
    /// The index of the projection by which a matched element is returned.
    pub returned: Option<u8>,
}

pub struct Step {
    pub from: u8,
    pub to: u8,
    pub route: Route,
    /// Which need of its position it meets. A step into an `OPTIONAL MATCH` meets none.
    pub meets: Option<u8>,
    /// Whether its edge, or anything beyond that, is returned.
    pub leads_to_returned: bool,
}

pub enum Route {
    /// To the same vertex.
    Stay,
    /// From an edge to the vertex that has it in this direction.
    ToEnd(Direction),
    /// From a vertex over one of its edges, whose type must be of one of the classes if there are any.
    Over { edge: Test, directions: &'static [Direction], classes: Option<Vec<Class>> },
}

impl Plan {
    /// An edge that may point either way has a plan for each.
    pub fn all_of(pattern: &Pattern, start: &Start) -> Vec<Self> {
        let empty = || Self {
            probe: start.probe.clone(),
            positions: Vec::new(),
            steps: Vec::new(),
            projections: Vec::new(),
            most_needs: 0,
        };
        match start.place {
            Place::Vertex(vertex) => {
                let mut plan = empty();
                plan.add_vertex(pattern, vertex, None);
                vec![plan.finished()]
            }
            Place::Edge(link) => {
                let edge = pattern.links[link].edge.as_ref().expect("a start is in a MATCH");
                let plan =
                    |direction: &Direction| empty().rooted_at(pattern, link, edge, *direction);
                directions(edge.direction).iter().map(plan).collect()
            }
        }
    }

    pub fn position(&self, index: u8) -> &Position {
        &self.positions[usize::from(index)]
    }

    pub fn step(&self, index: u8) -> &Step {
        &self.steps[usize::from(index)]
    }

    fn rooted_at(mut self, pattern: &Pattern, link: usize, edge: &Edge, first: Direction) -> Self {
        let root = self.add_position(&edge.part);
        for (end, direction) in pattern.links[link].ends.into_iter().zip([first, first.reverse()]) {
            let Part { selector, returned } = &pattern.vertices[end];
            let is_leaf = pattern.links.iter().filter(|link| link.ends.contains(&end)).count() == 1;
            // Every edge has its ends, so one of which nothing is asked needs no position.
            if !(is_leaf && selector.selects_all() && returned.is_none()) {
                let (to, need) = (self.add_vertex(pattern, end, Some(link)), self.add_need(root));
                self.add_step(root, to, Route::ToEnd(direction), Some(need));
            }
        }
        self.finished()
    }

    /// Adds the vertex, and all that lies beyond it as seen from the link `came_by`.
    fn add_vertex(&mut self, pattern: &Pattern, vertex: usize, came_by: Option<usize>) -> u8 {
        let from = self.add_position(&pattern.vertices[vertex]);
        for (index, link) in pattern.links.iter().enumerate() {
            if Some(index) == came_by || !link.ends.contains(&vertex) {
                continue;
            }
            let is_forward = link.ends[0] == vertex;
            let to = self.add_vertex(pattern, link.ends[usize::from(is_forward)], Some(index));
            match &link.edge {
                None => self.add_step(from, to, Route::Stay, None),
                Some(edge) => {
                    let direction =
                        edge.direction.map(|it| if is_forward { it } else { it.reverse() });
                    self.add_walk([from, to], edge, directions(direction));
                }
            }
        }
        from
    }

    /// A single edge is a walk of length one.
    fn add_walk(&mut self, [from, to]: [u8; 2], edge: &Edge, directions: &'static [Direction]) {
        let Length { min, max } = edge.length.unwrap_or(Length { min: 1, max: Some(1) });
        let between = Part {
            selector: Arc::new(Selector::any(feed::Element::Vertex)),
            returned: edge.part.returned.as_ref().map(|_| Projection::Only(BTreeSet::new())),
        };
        let step_over = |plan: &mut Self, from, to, need| {
            let names = edge.part.selector.names.as_ref();
            let classes = names.map(|names| distinct(names.iter().map(|name| Class::of(name))));
            let route = Route::Over { edge: plan.test(&edge.part), directions, classes };
            plan.add_step(from, to, route, Some(need));
        };
        let (mut last, mut need) = (from, self.add_need(from));
        if min == 0 {
            self.add_step(from, to, Route::Stay, Some(need));
        }
        for length in 1..=max.unwrap_or(min.max(2)) {
            if length > 1 {
                let next = self.add_position(&between);
                step_over(self, last, next, need);
                (last, need) = (next, self.add_need(next));
            }
            if length >= min {
                step_over(self, last, to, need);
            }
        }
        if max.is_none() {
            step_over(self, last, last, need);
        }
    }

    fn add_position(&mut self, part: &Part) -> u8 {
        let test = self.test(part);
        self.positions.push(Position { test, steps: Vec::new(), needs: 0 });
        last_index(&self.positions)
    }

    fn add_need(&mut self, position: u8) -> u8 {
        let needs = &mut self.positions[usize::from(position)].needs;
        *needs += 1;
        self.most_needs = self.most_needs.max(usize::from(*needs));
        *needs - 1
    }

    fn add_step(&mut self, from: u8, to: u8, route: Route, meets: Option<u8>) {
        self.steps.push(Step { from, to, route, meets, leads_to_returned: false });
        self.positions[usize::from(from)].steps.push(last_index(&self.steps));
    }

    fn test(&mut self, Part { selector, returned }: &Part) -> Test {
        let returned = returned.as_ref().map(|wanted| {
            if !self.projections.contains(wanted) {
                self.projections.push(wanted.clone());
            }
            self.projections.iter().take_while(|known| *known != wanted).count() as u8
        });
        Test { selector: selector.clone(), returned }
    }

    fn finished(mut self) -> Self {
        while let Some(index) =
            self.steps.iter().position(|it| !it.leads_to_returned && self.returns_beyond(it))
        {
            self.steps[index].leads_to_returned = true;
        }
        // An optional part that returns nothing has no effect.
        let has_effect = |step: &Step| step.meets.is_some() || step.leads_to_returned;
        for position in &mut self.positions {
            position.steps.retain(|step| has_effect(&self.steps[usize::from(*step)]));
        }
        self
    }

    fn returns_beyond(&self, step: &Step) -> bool {
        let next = self.position(step.to);
        step.returned_edge().or(next.test.returned).is_some()
            || next.steps.iter().any(|step| self.step(*step).leads_to_returned)
    }
}

impl Test {
    /// If not, a vertex needs no look of its own: its edges tell whether it is there.
    pub fn reads_element(&self) -> bool {
        self.returned.is_some() || !self.selector.selects_all()
    }
}

impl Step {
    pub fn returned_edge(&self) -> Option<u8> {
        let Route::Over { edge, .. } = &self.route else { return None };
        edge.returned
    }
}

/// Each class by itself, or one `None` that stands for all.
pub fn each_class(classes: &Option<Vec<Class>>) -> impl Iterator<Item = Option<Class>> {
    classes.iter().flatten().copied().map(Some).chain(classes.is_none().then_some(None))
}

fn directions(direction: Option<Direction>) -> &'static [Direction] {
    match direction {
        Some(Direction::Out) => &[Direction::Out],
        Some(Direction::In) => &[Direction::In],
        None => &[Direction::Out, Direction::In],
    }
}

fn last_index<T>(items: &[T]) -> u8 {
    u8::try_from(items.len() - 1).expect("the limits on a query keep its plan small")
}
