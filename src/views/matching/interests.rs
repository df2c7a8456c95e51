//! Finds the views that a change to the graph can concern, without looking at the others.

use std::collections::BTreeSet;
use std::mem::take;

use foldhash::HashMap;
use graphfeed_actors::graph::ElementId;

use super::plan::{Plan, ROOT, Route, each_class};
use super::selection::Selection;
use super::start::Probe;
use crate::graph::index::{Class, Fingerprint, Keys};
use crate::graph::{Difference, Direction, Element};

/// A step with more edge types than this is told of all edges, which takes less memory.
const FEW_CLASSES: usize = 2;

/// What the owner of the views knows one by.
pub type ViewSlot = u32;

/// What a change must have to do with, for a view to be told of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    Element(ElementId),
    /// A vertex's edges in one direction, of one class or of any.
    Edges(ElementId, Direction, Option<Class>),
    /// The elements that have these values, and that are of one class or of any.
    Values(Fingerprint, Option<Class>),
}

/// The view, the index of its matcher, and the position that has the interest.
type Holder = (ViewSlot, u8, u8);

#[derive(Default)]
pub struct Interests {
    all: BTreeSet<(Interest, Holder)>,
    /// The keys of the `Values` interests, each with the number of matchers that start from it.
    keys: HashMap<Keys, usize>,
}

impl Interests {
    pub fn add(&mut self, view: ViewSlot, selection: &mut Selection) {
        for (matcher, index) in selection.matchers.iter().zip(0..) {
            self.all.extend(of_start(&matcher.plan.probe).map(|it| (it, (view, index, ROOT))));
            if let Probe::Index { keys, .. } = &matcher.plan.probe {
                *self.keys.entry(keys.clone()).or_default() += 1;
            }
        }
        self.follow(view, selection);
    }

    /// Takes up the nodes that the view has gained and lost.
    pub fn follow(&mut self, view: ViewSlot, selection: &mut Selection) {
        for (matcher, index) in selection.matchers.iter_mut().zip(0..) {
            let of_nodes = |nodes: Vec<(u8, ElementId)>| {
                let plan = &matcher.plan;
                nodes.into_iter().flat_map(move |(position, id)| {
                    of_node(plan, position, id).map(move |it| (it, (view, index, position)))
                })
            };
            self.all.extend(of_nodes(take(&mut matcher.news.arrived)));
            of_nodes(take(&mut matcher.news.departed)).for_each(|it| _ = self.all.remove(&it));
        }
    }

    pub fn remove(&mut self, view: ViewSlot, mut selection: Selection) {
        for (matcher, index) in selection.matchers.iter_mut().zip(0..) {
            matcher.news.arrived.clear();
            matcher
                .news
                .departed
                .extend(matcher.network.nodes().map(|it| (it.position, it.element)));
            of_start(&matcher.plan.probe)
                .for_each(|it| _ = self.all.remove(&(it, (view, index, ROOT))));
            if let Probe::Index { keys, .. } = &matcher.plan.probe {
                let users = self.keys.get_mut(keys).expect("it was added");
                *users -= 1;
                if *users == 0 {
                    self.keys.remove(keys);
                }
            }
        }
        self.follow(view, &mut selection);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.keys.is_empty()
    }

    /// Replaces `views` with those that must take note of the difference.
    pub fn concerned_by(&self, difference: &Difference, views: &mut Vec<ViewSlot>) {
        let mut interests = vec![Interest::Element(difference.id)];
        difference
            .old
            .into_iter()
            .chain(difference.new)
            .for_each(|it| self.add_met_by(it, &mut interests));
        interests.sort_unstable();
        interests.dedup();
        views.clear();
        for interest in interests {
            let holders = self.all.range((interest, (0, 0, 0))..).take_while(|it| it.0 == interest);
            views.extend(holders.map(|(_, (view, ..))| *view));
        }
        views.sort_unstable();
        views.dedup();
    }

    fn add_met_by(&self, element: &Element, interests: &mut Vec<Interest>) {
        let classes = [None, Some(Class::of_element(element))];
        for fingerprint in
            self.keys.keys().filter_map(|keys| Fingerprint::of_element(element, keys))
        {
            interests.extend(classes.map(|class| Interest::Values(fingerprint, class)));
        }
        let Some(ends) = &element.ends else { return };
        for direction in [Direction::Out, Direction::In] {
            interests.extend(
                classes.map(|class| Interest::Edges(ends.having(direction), direction, class)),
            );
        }
    }
}

fn of_start(probe: &Probe) -> Box<dyn Iterator<Item = Interest> + '_> {
    match probe {
        Probe::Ids(ids) => Box::new(ids.iter().copied().map(Interest::Element)),
        Probe::Index { fingerprints, classes, .. } => match fingerprints[..] {
            [only] => Box::new(each_class(classes).map(move |it| Interest::Values(only, it))),
            // Values and classes would multiply.
            _ => Box::new(fingerprints.iter().map(|it| Interest::Values(*it, None))),
        },
    }
}

fn of_node(plan: &Plan, position: u8, id: ElementId) -> impl Iterator<Item = Interest> {
    let here = plan.position(position);
    // The start's interests cover the root's elements. And if a vertex goes, so do its edges.
    let is_read = here.test.returned.is_some() || !here.test.selector.selects_all();
    let own = (position != ROOT && is_read).then_some(Interest::Element(id));
    let routes = here.steps.iter().filter_map(|step| match &plan.step(*step).route {
        Route::Over { directions, classes, .. } => Some((*directions, classes)),
        Route::Stay | Route::ToEnd(_) => None,
    });
    own.into_iter().chain(routes.flat_map(move |(directions, classes)| {
        let is_few = classes.as_ref().is_some_and(|classes| classes.len() <= FEW_CLASSES);
        let classes = if is_few { classes } else { &None };
        directions.iter().flat_map(move |it| {
            each_class(classes).map(move |class| Interest::Edges(id, *it, class))
        })
    }))
}
