//! A relay's subscribers, grouped by equal filter, so that each event is matched once for a group.
//!
//! A group keeps a list of spans of matching events, and each member has a place in that list. A
//! member is *idle* if it is at the end of the list, and *due* if there are spans after its place.
//!
//! The invariant is that a group's due members are queued in the order of their places. So when a
//! member is served, no other still needs the spans before its place, and they can be freed. For
//! example, A and B are both due for span 1, and A is served. Span 2 arrives, and A is queued
//! again, behind B. B gets spans 1 and 2, and then A gets span 2, at which point span 1 is freed.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::events::{Meter, Run, Segment, Span};
use crate::{Epoch, Filter, Seq, Topic};

pub(super) struct Groups<T: Topic> {
    groups: HashMap<GroupId, Group<T>>,
    by_filter: HashMap<Arc<T::Filter>, GroupId>,
    by_key: HashMap<u64, HashSet<GroupId>>,
    /// The groups whose filters have no index keys.
    unindexed: HashSet<GroupId>,
    /// The due members of all groups, longest waiting first.
    due: VecDeque<MemberId>,
    last_id: u64,
    meter: Arc<Meter>,
}

type GroupId = u64;

/// The id of a member that has left stays in the queues for a while, and the relay skips it. So
/// a subscriber that comes back gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct MemberId(u64);

/// A member's group, and the first of the group's spans that it hasn't been sent.
#[derive(Clone, Copy)]
pub(super) struct Membership {
    pub member: MemberId,
    group: GroupId,
    next_span: usize,
}

struct Group<T: Topic> {
    filter: Arc<T::Filter>,
    members: usize,
    due_members: usize,
    idle: Vec<MemberId>,
    /// Matching events that some member has yet to get. The front span is number `first_span`.
    spans: VecDeque<Span<T>>,
    first_span: usize,
    /// The latest matching event. Two index keys may lead an event here, and it must count once.
    last_match: Seq,
    /// The run from `first_span` to the end, kept for other members with the same place.
    run: Option<Run<T>>,
}

impl<T: Topic> Groups<T> {
    pub fn new(meter: Arc<Meter>) -> Self {
        Self {
            groups: HashMap::default(),
            by_filter: HashMap::default(),
            by_key: HashMap::default(),
            unindexed: HashSet::default(),
            due: VecDeque::new(),
            last_id: 0,
            meter,
        }
    }

    pub fn join(&mut self, filter: &Arc<T::Filter>) -> Membership {
        let member = MemberId(self.new_id());
        let id = self.by_filter.get(filter).copied().unwrap_or_else(|| self.create(filter));
        let group = self.group(id);
        group.members += 1;
        group.idle.push(member);
        Membership { member, group: id, next_span: group.end() }
    }

    /// `is_member` tells which ids are still in use, so that the others can be forgotten.
    pub fn leave(&mut self, membership: Membership, is_member: impl Fn(MemberId) -> bool) {
        let group = self.group(membership.group);
        group.members -= 1;
        group.due_members -= usize::from(membership.next_span < group.end());
        if group.members == 0 {
            return self.remove(membership.group);
        }
        if group.due_members == 0 {
            group.forget_all_spans();
        }
        if group.idle.len() > 2 * group.members {
            group.idle.retain(|member| is_member(*member));
        }
        group.check_counts();
    }

    /// Offers the segment's events to the groups that might want them.
    pub fn offer(&mut self, segment: &Arc<Segment<T>>) {
        let Self { groups, by_key, unindexed, due, .. } = self;
        let events = segment.entries.iter().map(|entry| &entry.event).enumerate();
        for id in unindexed.iter() {
            let group = groups.get_mut(id).expect("listed groups exist");
            if group.filter.matches_all() {
                group.push(Span::whole(segment.clone()), due);
            } else {
                events.clone().for_each(|(index, _)| group.offer(segment, index, due));
            }
        }
        if by_key.is_empty() {
            return;
        }
        for (index, event) in events {
            let mut offer = |id| {
                groups.get_mut(id).expect("listed groups exist").offer(segment, index, due);
            };
            match T::index_keys(event) {
                Some(keys) => keys.filter_map(|key| by_key.get(&key)).flatten().for_each(offer),
                None => by_key.values().flatten().for_each(&mut offer),
            }
        }
    }

    pub fn due_count(&self) -> usize {
        self.due.len()
    }

    pub fn next_due(&mut self) -> Option<MemberId> {
        self.due.pop_front()
    }

    pub fn is_due(&self, membership: Membership) -> bool {
        !self.due.is_empty() && membership.next_span < self.groups[&membership.group].end()
    }

    /// Takes all that is new for the member that [`Groups::next_due`] gave, which becomes idle.
    /// With `must_wait`, the run will be queued behind other events, perhaps for long.
    pub fn take_run(
        &mut self,
        membership: &mut Membership,
        must_wait: bool,
        head: Seq,
        epoch: Epoch,
    ) -> Run<T> {
        let group = self.groups.get_mut(&membership.group).expect("a member's group exists");
        assert!(membership.next_span < group.end(), "only a due member is served");
        assert!(membership.next_span >= group.first_span, "members are served in order");
        if membership.next_span > group.first_span {
            group.forget_spans_before(membership.next_span);
        }
        let mut run = group.run.take().unwrap_or_else(|| {
            Run::prepared(
                group.spans.make_contiguous(),
                head,
                &group.filter,
                epoch,
                group.due_members,
            )
        });
        if must_wait {
            run.settle(&self.meter);
        }
        run.through = head;
        membership.next_span = group.end();
        group.idle.push(membership.member);
        group.due_members -= 1;
        if group.due_members == 0 {
            group.forget_all_spans();
        } else {
            group.run = Some(run.clone());
        }
        group.check_counts();
        run
    }

    pub fn free_spare_capacity(&mut self) {
        self.groups.shrink_to_fit();
        self.by_filter.shrink_to_fit();
        self.by_key.shrink_to_fit();
        self.unindexed.shrink_to_fit();
        self.due.shrink_to_fit();
        for group in self.groups.values_mut() {
            group.idle.shrink_to_fit();
            group.spans.shrink_to_fit();
        }
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn group(&mut self, id: GroupId) -> &mut Group<T> {
        self.groups.get_mut(&id).expect("a member's group exists")
    }

    fn create(&mut self, filter: &Arc<T::Filter>) -> GroupId {
        let id = self.new_id();
        match filter.index_keys() {
            Some(keys) => keys.into_iter().for_each(|key| {
                self.by_key.entry(key).or_default().insert(id);
            }),
            None => drop(self.unindexed.insert(id)),
        }
        self.by_filter.insert(filter.clone(), id);
        self.groups.insert(id, Group::new(filter.clone()));
        id
    }

    fn remove(&mut self, id: GroupId) {
        let Some(Group { filter, .. }) = self.groups.remove(&id) else { return };
        self.by_filter.remove(&filter);
        self.unindexed.remove(&id);
        for key in filter.index_keys().into_iter().flatten() {
            let Some(groups) = self.by_key.get_mut(&key) else { continue };
            groups.remove(&id);
            if groups.is_empty() {
                self.by_key.remove(&key);
            }
        }
    }
}

impl<T: Topic> Group<T> {
    fn new(filter: Arc<T::Filter>) -> Self {
        Self {
            filter,
            members: 0,
            due_members: 0,
            idle: Vec::new(),
            spans: VecDeque::new(),
            first_span: 0,
            last_match: Seq(0),
            run: None,
        }
    }

    fn end(&self) -> usize {
        self.first_span + self.spans.len()
    }

    fn check_counts(&self) {
        assert_eq!(self.due_members == 0, self.spans.is_empty(), "spans are kept for due members");
        // `idle` may also hold members that have left.
        assert!(
            (self.due_members..=self.due_members + self.idle.len()).contains(&self.members),
            "every member is due or idle"
        );
    }

    fn offer(&mut self, segment: &Arc<Segment<T>>, index: usize, due: &mut VecDeque<MemberId>) {
        let entry = &segment.entries[index];
        if entry.seq == self.last_match || !self.filter.matches(&entry.event) {
            return;
        }
        self.last_match = entry.seq;
        // Nobody is served while a segment is being offered, so its last span can still grow.
        if !self.spans.back_mut().is_some_and(|span| span.grow(segment, index)) {
            self.push(Span { segment: segment.clone(), range: index..index + 1 }, due);
        }
    }

    fn push(&mut self, span: Span<T>, due: &mut VecDeque<MemberId>) {
        self.spans.push_back(span);
        self.run = None;
        self.due_members = self.members;
        due.extend(self.idle.drain(..));
    }

    fn forget_all_spans(&mut self) {
        self.forget_spans_before(self.end());
        self.spans.shrink_to(16);
    }

    fn forget_spans_before(&mut self, span: usize) {
        self.spans.drain(..span - self.first_span);
        self.first_span = span;
        self.run = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{LetterFilter, Letters, frames, segment};

    /// Plays the relay's part. Members are known by a name.
    struct Relay {
        groups: Groups<Letters>,
        members: HashMap<MemberId, (&'static str, Membership)>,
        head: Seq,
    }

    impl Relay {
        /// Each member is a name and the letters that it wants.
        fn with(members: &[(&'static str, &'static str)]) -> Self {
            let mut relay = Self {
                groups: Groups::new(Arc::default()),
                members: HashMap::default(),
                head: Seq(0),
            };
            members.iter().for_each(|(name, letters)| relay.join(name, letters));
            relay
        }

        fn join(&mut self, name: &'static str, letters: &'static str) {
            let membership = self.groups.join(&Arc::new(LetterFilter { letters, commits: false }));
            self.members.insert(membership.member, (name, membership));
        }

        fn membership(&self, name: &str) -> Membership {
            self.members.values().find(|(known, _)| *known == name).unwrap().1
        }

        fn leave(&mut self, name: &str) {
            let membership = self.membership(name);
            self.members.remove(&membership.member);
            self.groups.leave(membership, |id| self.members.contains_key(&id));
        }

        fn publish(&mut self, letters: &str) -> Arc<Segment<Letters>> {
            let segment = segment(self.head.0, letters);
            self.groups.offer(&segment);
            self.head = self.head.plus(letters.len());
            segment
        }

        fn serve_one(&mut self) -> Option<String> {
            let id = std::iter::from_fn(|| self.groups.next_due())
                .find(|id| self.members.contains_key(id))?;
            let (name, membership) = self.members.get_mut(&id)?;
            let mut run = self.groups.take_run(membership, false, self.head, Epoch::NONE);
            assert_eq!(run.through, self.head);
            let piece = run.next_piece(&LetterFilter::default(), Epoch::NONE)?;
            Some(format!("{name}: {}", frames(&piece.bytes)))
        }

        fn serve_all(&mut self) -> Vec<String> {
            std::iter::from_fn(|| self.serve_one()).collect()
        }
    }

    #[test]
    fn equal_filters_share_a_group() {
        let mut relay = Relay::with(&[("A", "a"), ("B", "a"), ("C", "c")]);
        assert_eq!(relay.groups.groups.len(), 2);
        relay.publish("aba");
        assert_eq!(relay.serve_all(), ["A: 1a 3a", "B: 1a 3a"]);
    }

    #[test]
    fn a_member_is_due_once_however_much_is_published() {
        let mut relay = Relay::with(&[("A", "")]);
        relay.publish("a");
        relay.publish("b");
        assert_eq!(relay.groups.due_count(), 1);
        assert_eq!(relay.serve_all(), ["A: 1a 2b"]);
        assert!(!relay.groups.is_due(relay.membership("A")));
    }

    #[test]
    fn an_event_that_several_keys_find_is_sent_once() {
        let mut relay = Relay::with(&[("A", "ab")]);
        // A `!` has no keys, so it is offered under each of the filter's.
        relay.publish("a!c");
        assert_eq!(relay.serve_all(), ["A: 1a 2!"]);
    }

    #[test]
    fn a_span_is_freed_once_no_member_needs_it() {
        let mut relay = Relay::with(&[("A", ""), ("B", "")]);
        let first = relay.publish("a");
        assert_eq!(relay.serve_one().unwrap(), "A: 1a");
        relay.publish("b");
        assert_eq!(relay.serve_one().unwrap(), "B: 1a 2b");
        assert_eq!(relay.serve_all(), ["A: 2b"]);
        assert_eq!(Arc::strong_count(&first), 1);
    }

    #[test]
    fn a_newcomer_gets_nothing_that_was_offered_before_it() {
        let mut relay = Relay::with(&[("A", "a")]);
        relay.publish("a");
        relay.join("B", "a");
        assert!(!relay.groups.is_due(relay.membership("B")));
        relay.publish("a");
        assert_eq!(relay.serve_all(), ["A: 1a 2a", "B: 2a"]);
    }

    #[test]
    fn a_shared_run_reaches_to_the_head_at_the_time_that_it_is_taken() {
        let mut relay = Relay::with(&[("A", "a"), ("B", "a")]);
        relay.publish("a");
        relay.serve_one();
        relay.publish("b");
        assert_eq!(relay.serve_all(), ["B: 1a"]);
    }

    #[test]
    fn the_last_due_member_to_leave_frees_the_spans() {
        let mut relay = Relay::with(&[("A", ""), ("B", "")]);
        let segment = relay.publish("a");
        relay.serve_one();
        relay.leave("B");
        assert_eq!(Arc::strong_count(&segment), 1);
        assert!(relay.serve_all().is_empty());
    }

    #[test]
    fn members_that_come_and_go_leave_nothing_behind() {
        let mut relay = Relay::with(&[("A", "ab"), ("B", "")]);
        for _ in 0..100 {
            relay.join("C", "ab");
            relay.leave("C");
        }
        assert!(relay.groups.groups.values().all(|group| group.idle.len() <= 2));
        relay.leave("A");
        relay.leave("B");
        let Groups { groups, by_filter, by_key, unindexed, .. } = relay.groups;
        assert_eq!(groups.len() + by_filter.len() + by_key.len() + unindexed.len(), 0);
    }

    #[test]
    #[should_panic = "served in order"]
    fn serving_out_of_order_is_caught() {
        let mut relay = Relay::with(&[("A", "")]);
        relay.publish("a");
        relay.join("B", "");
        relay.publish("b");
        for name in ["B", "A"] {
            relay.groups.take_run(&mut relay.membership(name), false, relay.head, Epoch::NONE);
        }
    }
}
