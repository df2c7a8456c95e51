//! Finds the views that a change to the graph can concern, without looking at the others.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::ops::Bound;

use either::Either;
use graphfeed_actors::graph::{ElementId, Text};

use super::interest::{Interest, Trigger, of_node, of_start};
use super::plan::ROOT;
use super::selection::Selection;
use super::start::Probe;
use crate::graph::index::{Class, Fingerprint, Keys};
use crate::graph::{Difference, Direction, Element};

/// What the owner of the views knows one by.
pub type ViewSlot = u32;

/// The view, the index of its matcher, and the position that has the interest.
type Holder = (ViewSlot, u8, u8);

#[derive(Default)]
pub struct Interests {
    all: BTreeSet<(Interest, Holder)>,
    /// The keys of the `Values` interests, each with the number of matchers that start from it.
    keys: BTreeMap<Keys, usize>,
}

impl Interests {
    pub fn add(&mut self, view: ViewSlot, selection: &mut Selection) {
        for (matcher, index) in selection.matchers.iter().zip(0..) {
            self.all
                .extend(of_start(&matcher.plan).into_iter().map(|it| (it, (view, index, ROOT))));
            if let Probe::Index { keys, .. } = &matcher.plan.probe {
                *self.keys.entry(keys.clone()).or_default() += 1;
            }
        }
        self.follow(view, selection);
    }

    /// Takes up the nodes that the view has gained and lost.
    pub fn follow(&mut self, view: ViewSlot, selection: &mut Selection) {
        for (matcher, index) in selection.matchers.iter_mut().zip(0..) {
            let of_nodes = |mut nodes: Vec<(u8, ElementId)>| {
                // A large tree takes them much faster in order.
                nodes.sort_unstable_by_key(|(_, id)| *id);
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
            of_start(&matcher.plan)
                .into_iter()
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
        let (mut interests, triggers) =
            (vec![Interest::Element(difference.id)], Trigger::all_of(difference));
        for element in difference.old.into_iter().chain(difference.new) {
            self.add_met_by(element, &triggers, &mut interests);
        }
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

    fn add_met_by(&self, element: &Element, triggers: &[Trigger], interests: &mut Vec<Interest>) {
        let classes = [None, Some(Class::of_element(element))];
        for values in
            self.keys_for(element).filter_map(|keys| Fingerprint::of_element(element, keys))
        {
            let of =
                |trigger: &Trigger| classes.map(|class| Interest::Values(values, class, *trigger));
            interests.extend(triggers.iter().flat_map(of));
        }
        let Some(ends) = &element.ends else { return };
        for direction in [Direction::Out, Direction::In] {
            interests.extend(
                classes.map(|class| Interest::Edges(ends.having(direction), direction, class)),
            );
        }
    }

    /// The sets of keys that the element may have values for.
    fn keys_for<'a>(&'a self, element: &'a Element) -> impl Iterator<Item = &'a Keys> {
        if self.keys.len() <= element.properties.iter().len() {
            return Either::Left(self.keys.keys());
        }
        let starting_with = |first: &'a [Text]| {
            let from = self.keys.range::<[Text], _>((Bound::Included(first), Bound::Unbounded));
            from.map(|(keys, _)| keys).take_while(move |keys| keys.first() == first.first())
        };
        let firsts = element.properties.iter().map(|(key, _)| std::slice::from_ref(key));
        Either::Right(firsts.chain([&[][..]]).flat_map(starting_with))
    }
}
