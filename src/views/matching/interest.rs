//! What a change must have to do with, for a plan to be told of it.

use graphfeed_actors::graph::ElementId;

use super::plan::{Plan, ROOT, Route, each_class};
use super::start::{Probe, distinct};
use crate::graph::index::{Class, Fingerprint};
use crate::graph::{Difference, Direction};

/// What an interest takes in the index of all interests.
pub const INTEREST_BYTES: usize = 48;
/// A step with more edge types than this is told of all edges, which takes less memory.
const FEW_CLASSES: usize = 2;
/// An element with more properties than this isn't searched for those that have changed.
const FEW_PROPERTIES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    Element(ElementId),
    /// A vertex's edges in one direction, of one class or of any.
    Edges(ElementId, Direction, Option<Class>),
    /// The elements that have these values, and that are of one class or of any.
    Values(Fingerprint, Option<Class>, Trigger),
}

/// Which changes of an element count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    Any,
    /// It has come or gone, or more than a few properties may have changed.
    Whole,
    /// A property with a key of this class has changed.
    Key(Class),
}

impl Trigger {
    /// Those that the difference sets off.
    pub fn all_of(Difference { old, new, .. }: &Difference) -> Vec<Self> {
        let mut triggers = vec![Self::Any];
        match old.zip(*new) {
            Some((old, new))
                if (&old.label, &old.ends) == (&new.label, &new.ends)
                    && old.properties.iter().len() + new.properties.iter().len()
                        <= 2 * FEW_PROPERTIES =>
            {
                for (own, other) in [(old, new), (new, old)] {
                    let changed = own
                        .properties
                        .iter()
                        .filter(|(key, value)| other.properties.get(key) != Some(value));
                    triggers.extend(changed.map(|(key, _)| Self::Key(Class::of(key))));
                }
            }
            _ => triggers.push(Self::Whole),
        }
        distinct(triggers.into_iter())
    }
}

/// The interests by which a plan learns of the elements that may belong at its root.
pub fn of_start(plan: &Plan) -> Vec<Interest> {
    match &plan.probe {
        Probe::Ids(ids) => ids.iter().copied().map(Interest::Element).collect(),
        Probe::Index { fingerprints, classes, .. } if watches_keys(plan) => {
            let keys = plan.position(ROOT).test.selector.keys().into_iter();
            let triggers =
                distinct(keys.map(|key| Trigger::Key(Class::of(key))).chain([Trigger::Whole]));
            let of = |class| {
                triggers.iter().map(move |it| Interest::Values(fingerprints[0], class, *it))
            };
            each_class(few(classes)).flat_map(of).collect()
        }
        Probe::Index { fingerprints, classes, .. } => {
            let of = |class| {
                fingerprints.iter().map(move |it| Interest::Values(*it, class, Trigger::Any))
            };
            each_class(few(classes)).flat_map(of).collect()
        }
    }
}

pub fn of_node(plan: &Plan, position: u8, id: ElementId) -> impl Iterator<Item = Interest> {
    let here = plan.position(position);
    let needs_own = match position {
        ROOT => watches_keys(plan) && here.test.returned.is_some(),
        _ => here.test.reads_element(),
    };
    let routes = here.steps.iter().filter_map(|step| match &plan.step(*step).route {
        Route::Over { directions, classes, .. } => Some((*directions, few(classes))),
        Route::Stay | Route::ToEnd(_) => None,
    });
    let edges = routes.flat_map(move |(directions, classes)| {
        directions.iter().flat_map(move |it| {
            each_class(classes).map(move |class| Interest::Edges(id, *it, class))
        })
    });
    needs_own.then_some(Interest::Element(id)).into_iter().chain(edges)
}

/// Whether the start hears only of changes to the keys that it tests. That pays if it tests more than
/// its probe does, since most of what the probe finds may then be outside the view.
fn watches_keys(plan: &Plan) -> bool {
    let terms = plan.position(ROOT).test.selector.term_count();
    matches!(&plan.probe, Probe::Index { keys, fingerprints, .. } if fingerprints.len() == 1 && terms > keys.len())
}

fn few(classes: &Option<Vec<Class>>) -> &Option<Vec<Class>> {
    if classes.as_ref().is_some_and(|classes| classes.len() <= FEW_CLASSES) {
        classes
    } else {
        &None
    }
}
