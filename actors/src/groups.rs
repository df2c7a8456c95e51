//! A relay's subscribers, grouped by equal filter, and the events that each group is owed.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::run::Run;
use crate::segment::{Segment, Span};
use crate::{Epoch, Filter, Seq, Topic};

/// A member is *idle* in its group, or *due* in the shared queue. Its id lingers there after it
/// has left, so a subscriber that comes back needs a new one.
pub(crate) struct Groups<T: Topic> {
    groups: HashMap<GroupId, Group<T>>,
    by_filter: HashMap<Arc<T::Filter>, GroupId>,
    by_key: HashMap<u64, HashSet<GroupId>>,
    /// The groups whose filters have no index keys.
    unindexed: HashSet<GroupId>,
    /// Members with news, longest waiting first. Members that have left are skipped.
    due: VecDeque<MemberId>,
    last_id: u64,
}

type GroupId = u64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct MemberId(u64);

/// A member's group, and the first of the group's spans that it hasn't been sent.
#[derive(Clone, Copy)]
pub(crate) struct Membership {
    pub member: MemberId,
    group: GroupId,
    next_span: usize,
}

struct Group<T: Topic> {
    filter: Arc<T::Filter>,
    members: usize,
    /// How many members are due.
    owed: usize,
    idle: Vec<MemberId>,
    /// Matching events that some member is still owed. The front one is number `first_span`.
    spans: VecDeque<Span<T>>,
    first_span: usize,
    /// The latest match, since two index keys may lead one event here.
    last_match: Seq,
    /// The run from `first_span` to the end, for the next member that stands there.
    run: Option<Run<T>>,
}

impl<T: Topic> Groups<T> {
    pub fn new() -> Self {
        Self {
            groups: HashMap::default(),
            by_filter: HashMap::default(),
            by_key: HashMap::default(),
            unindexed: HashSet::default(),
            due: VecDeque::new(),
            last_id: 0,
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

    /// `is_member` tells which ids are still in use.
    pub fn leave(&mut self, membership: Membership, is_member: impl Fn(MemberId) -> bool) {
        let group = self.group(membership.group);
        group.members -= 1;
        group.owed -= usize::from(membership.next_span < group.end());
        if group.members == 0 {
            return self.remove(membership.group);
        }
        if group.owed == 0 {
            group.forget_all_spans();
        }
        if group.idle.len() > 2 * group.members {
            group.idle.retain(|member| is_member(*member));
        }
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

    pub fn is_owed_events(&self, membership: Membership) -> bool {
        membership.next_span < self.groups[&membership.group].end()
    }

    /// All that is new for a member from [`Groups::next_due`], which is idle again after this.
    pub fn take_run(&mut self, membership: &mut Membership, head: Seq, epoch: Epoch) -> Run<T> {
        let group = self.group(membership.group);
        // Members come due in the order in which they were served, so none stands further back.
        if membership.next_span > group.first_span {
            group.forget_spans_before(membership.next_span);
        }
        let mut run = group.run.take().unwrap_or_else(|| {
            let spans: Arc<[_]> = group.spans.iter().cloned().collect();
            Run::new(spans, head).prepare(&group.filter, epoch)
        });
        run.through = head;
        membership.next_span = group.end();
        group.idle.push(membership.member);
        group.owed -= 1;
        if group.owed == 0 {
            group.forget_all_spans();
        } else {
            group.run = Some(run.clone());
        }
        run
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
            owed: 0,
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

    fn offer(&mut self, segment: &Arc<Segment<T>>, index: usize, due: &mut VecDeque<MemberId>) {
        let entry = &segment.entries[index];
        if entry.seq == self.last_match || !self.filter.matches(&entry.event) {
            return;
        }
        self.last_match = entry.seq;
        // Nobody is served in the middle of a segment, so its span can still grow.
        if !self.spans.back_mut().is_some_and(|span| span.grow(segment, index)) {
            self.push(Span { segment: segment.clone(), range: index..index + 1 }, due);
        }
    }

    fn push(&mut self, span: Span<T>, due: &mut VecDeque<MemberId>) {
        self.spans.push_back(span);
        self.run = None;
        self.owed = self.members;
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
